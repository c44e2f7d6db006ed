//! The fields of an element. Bytes in no field are padding, and are never compared.

use std::ops::Range;

use super::field::{Field, FieldKind, Number};

const MAX_ELEMENT_BYTES: usize = 1 << 16;
/// A message shows at most this many fields of an element.
const MAX_FORMATTED_FIELDS: usize = 8;
/// A word of unknown type is inferred to be a float if all its nonzero magnitudes are in this range.
const PLAUSIBLE_FLOAT_MAGNITUDES: Range<f64> = 1e-30..1e30;
/// If the low half of such a word has its maximum in this range, it is an `int` before a `float`.
const PLAUSIBLE_COUNTS: Range<i128> = 1..1 << 16;

/// Why a format string is invalid.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("{0:?} is none of the letters bBhHiIlLqQfdpsx")]
    UnknownLetter(char),
    #[error("{0:?} has a count of 0, or ends past 64 KiB")]
    InvalidCount(String),
    #[error("it has no field")]
    NoFields,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    /// In order of offset.
    pub(super) fields: Vec<Field>,
    /// The element's size, including padding.
    pub size: usize,
    /// Whether the fields were inferred from values.
    pub(super) is_inferred: bool,
}

impl Layout {
    /// Appends a field. Consecutive single characters, or single opaque bytes, form one field.
    pub fn push_field(&mut self, kind: FieldKind, size: usize) {
        match self.fields.last_mut() {
            _ if kind == FieldKind::Padding => {}
            Some(last) if size == 1 && !last.is_numeric() && last.kind == kind => last.size += 1,
            _ => self.fields.push(Field { kind, offset: self.size, size }),
        }
        self.size += size;
    }

    /// Parses the description of a C struct that `jitter.h` specifies, such as `"i 2d 16s"`.
    pub fn parse(format: &str) -> Result<Self, FormatError> {
        let mut layout = Self::default();
        let mut alignment = 1;
        let ends_item = |character: char| !character.is_ascii_digit() && character != ' ';
        for item in format.split_inclusive(ends_item).map(str::trim) {
            let Some(letter) = item.chars().last() else { continue };
            let (kind, size) = parse_type_letter(letter)?;
            let count = match item.trim_end_matches(letter).trim() {
                "" => 1,
                digits => digits.parse().unwrap_or(0),
            };
            if !(1..=MAX_ELEMENT_BYTES.saturating_sub(layout.size) / size).contains(&count) {
                return Err(FormatError::InvalidCount(item.into()));
            }
            layout.size = layout.size.next_multiple_of(size);
            alignment = alignment.max(size);
            match kind {
                FieldKind::Text => layout.push_field(kind, count),
                _ => (0..count).for_each(|_| layout.push_field(kind, size)),
            }
        }
        layout.size = layout.size.next_multiple_of(alignment);
        if layout.fields.is_empty() { Err(FormatError::NoFields) } else { Ok(layout) }
    }

    /// Whether the datatype specifies only a number of bytes.
    pub(super) fn is_untyped(&self) -> bool {
        matches!(self.fields[..], [field] if !field.is_numeric())
    }

    /// The most likely fields of `samples`, each of which has `size` bytes.
    pub(super) fn infer_from_samples(size: usize, samples: &[&[u8]]) -> Self {
        let mut layout = Self { is_inferred: true, ..Self::default() };
        while layout.size < size {
            let offset = layout.size;
            let fits = |width: usize| offset.is_multiple_of(width) && offset + width <= size;
            if fits(8)
                && !is_plausible_count(samples, offset)
                && is_plausible_float(samples, offset, 8)
            {
                layout.push_field(FieldKind::Float, 8);
            } else if fits(4) && is_plausible_float(samples, offset, 4) {
                layout.push_field(FieldKind::Float, 4);
            } else {
                layout.push_field(FieldKind::Signed, if fits(4) { 4 } else { 1 });
            }
        }
        layout
    }

    /// The largest finite floating-point magnitude in `elements`.
    pub(super) fn find_max_magnitude<'a>(
        &self,
        elements: impl IntoIterator<Item = &'a [u8]>,
    ) -> f64 {
        let float_fields = self.fields.iter().filter(|field| field.kind == FieldKind::Float);
        (elements.into_iter())
            .flat_map(|element| float_fields.clone().filter_map(|field| field.read_number(element)))
            .map(|value| value.to_float().abs())
            .filter(|magnitude| magnitude.is_finite())
            .fold(0.0, f64::max)
    }

    /// Formats `element`, or only the fields around `focus_offset` if it has many.
    pub(super) fn format_element(&self, element: &[u8], focus_offset: usize) -> String {
        if let [field] = self.fields[..] {
            return field.format_value(element);
        }
        let field_count = self.fields.len();
        let focus_index = self.fields.partition_point(|field| field.offset < focus_offset);
        let start = (focus_index.saturating_sub(MAX_FORMATTED_FIELDS / 2))
            .min(field_count.saturating_sub(MAX_FORMATTED_FIELDS));
        let end = field_count.min(start + MAX_FORMATTED_FIELDS);
        let values: Vec<String> =
            self.fields[start..end].iter().map(|field| field.format_value(element)).collect();
        let prefix = if start > 0 { "..., " } else { "" };
        let suffix = if end < field_count { ", ..." } else { "" };
        format!("{{{prefix}{}{suffix}}}", values.join(", "))
    }
}

fn parse_type_letter(letter: char) -> Result<(FieldKind, usize), FormatError> {
    let integer = if letter.is_uppercase() { FieldKind::Unsigned } else { FieldKind::Signed };
    Ok(match letter.to_ascii_lowercase() {
        'b' => (integer, 1),
        'h' => (integer, 2),
        'i' => (integer, 4),
        'l' | 'q' => (integer, 8),
        'f' => (FieldKind::Float, 4),
        'd' => (FieldKind::Float, 8),
        'p' => (FieldKind::Opaque, 8),
        's' => (FieldKind::Text, 1),
        'x' => (FieldKind::Padding, 1),
        _ => return Err(FormatError::UnknownLetter(letter)),
    })
}

fn is_plausible_float(samples: &[&[u8]], offset: usize, size: usize) -> bool {
    let field = Field { kind: FieldKind::Float, offset, size };
    let mut magnitudes = (samples.iter().filter_map(|sample| field.read_number(sample)))
        .map(|value| value.to_float().abs())
        .filter(|&magnitude| magnitude != 0.0)
        .peekable();
    magnitudes.peek().is_some()
        && magnitudes.all(|magnitude| PLAUSIBLE_FLOAT_MAGNITUDES.contains(&magnitude))
}

fn is_plausible_count(samples: &[&[u8]], offset: usize) -> bool {
    let field = Field { kind: FieldKind::Unsigned, offset, size: 4 };
    let values = samples.iter().filter_map(|sample| field.read_number(sample));
    values.map(Number::to_integer).max().is_some_and(|maximum| PLAUSIBLE_COUNTS.contains(&maximum))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_has_the_offsets_of_a_c_struct() {
        let list_offsets = |format| {
            let layout = Layout::parse(format).unwrap();
            (layout.fields.iter().map(|field| field.offset).collect::<Vec<_>>(), layout.size)
        };
        assert_eq!(list_offsets("b d h"), (vec![0, 8, 16], 24));
        assert_eq!(list_offsets("2I3x 5s p"), (vec![0, 4, 11, 16], 24));
        for invalid_format in ["", "4x", "z", "3", "0i", "é", "99999999999999999999d", "9000d"] {
            assert!(Layout::parse(invalid_format).is_err(), "{invalid_format}");
        }
    }

    #[test]
    fn the_fields_of_untyped_bytes_are_inferred() {
        let sample =
            [&0.1_f64.to_le_bytes()[..], &7_i32.to_le_bytes(), &2.5_f32.to_le_bytes()].concat();
        let layout = Layout::infer_from_samples(16, &[&sample]);
        assert_eq!(layout.format_element(&sample, 0), "{0.1, 7, 2.5}");
    }

    #[test]
    fn a_long_element_is_formatted_around_the_focus() {
        let layout = Layout::parse("20b").unwrap();
        let element: Vec<u8> = (0..20).collect();
        assert_eq!(layout.format_element(&element, 0), "{0, 1, 2, 3, 4, 5, 6, 7, ...}");
        assert_eq!(layout.format_element(&element, 6), "{..., 2, 3, 4, 5, 6, 7, 8, 9, ...}");
        assert_eq!(layout.format_element(&element, 19), "{..., 12, 13, 14, 15, 16, 17, 18, 19}");
    }
}
