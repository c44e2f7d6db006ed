//! Reads and writes one typed value in an element's bytes.

use std::ops::Range;

/// The exponent bias of the x87 and binary128 formats.
const EXTENDED_EXPONENT_BIAS: i32 = 16383;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    Signed,
    Unsigned,
    /// A binary floating-point number of 4, 8, 10 (x87) or 16 bytes.
    Float,
    /// Characters, which end at the first NUL.
    Text,
    /// Bytes for which no values can be generated, such as a pointer.
    Opaque,
    /// Occupies bytes of a layout, but creates no field.
    Padding,
}

/// The value of a numeric field.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub fn to_float(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    pub fn to_integer(self) -> i128 {
        match self {
            Self::Integer(value) => value,
            Self::Float(value) => (value as i64).into(),
        }
    }
}

/// The sum has the type of the left operand. Integers wrap.
impl std::ops::Add for Number {
    type Output = Self;

    fn add(self, addend: Self) -> Self {
        match self {
            Self::Integer(value) => Self::Integer(value.wrapping_add(addend.to_integer())),
            Self::Float(value) => Self::Float(value + addend.to_float()),
        }
    }
}

/// The type and position of one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub kind: FieldKind,
    pub offset: usize,
    pub size: usize,
}

impl Field {
    pub fn byte_range(self) -> Range<usize> {
        self.offset..self.offset + self.size
    }

    /// This field of the list element that starts at `element_offset`, as a field of the list.
    pub fn offset_by(self, element_offset: usize) -> Self {
        Self { offset: element_offset + self.offset, ..self }
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.offset < other.byte_range().end && other.offset < self.byte_range().end
    }

    pub fn is_numeric(self) -> bool {
        !matches!(self.kind, FieldKind::Text | FieldKind::Opaque)
    }

    fn get_significant_bytes(self, element: &[u8]) -> &[u8] {
        let bytes = &element[self.byte_range()];
        match self.kind {
            FieldKind::Text => bytes.split(|&byte| byte == 0).next().unwrap_or(bytes),
            _ => bytes,
        }
    }

    /// `None` if the field is not numeric.
    pub fn read_number(self, element: &[u8]) -> Option<Number> {
        let bytes = &element[self.byte_range()];
        let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u128::from(byte));
        let unused_bits = 128_usize.checked_sub(8 * self.size)?;
        // Both extended formats start with a sign bit and 15 exponent bits.
        let decode_extended = |significand: f64| {
            let top_bits = (bits << unused_bits >> 112) as i32;
            let sign = if top_bits >> 15 == 1 { -1.0 } else { 1.0 };
            significand * 2_f64.powi((top_bits & 0x7fff) - EXTENDED_EXPONENT_BIAS) * sign
        };
        Some(match (self.kind, self.size) {
            (FieldKind::Signed, _) => Number::Integer((bits << unused_bits) as i128 >> unused_bits),
            (FieldKind::Unsigned, _) => Number::Integer(bits as i128),
            (FieldKind::Float, 4) => Number::Float(f32::from_bits(bits as u32).into()),
            (FieldKind::Float, 8) => Number::Float(f64::from_bits(bits as u64)),
            (FieldKind::Float, 10) => {
                Number::Float(decode_extended(bits as u64 as f64 / 2_f64.powi(63)))
            }
            (FieldKind::Float, 16) => {
                Number::Float(decode_extended(1.0 + (bits << 16) as f64 / 2_f64.powi(128)))
            }
            _ => return None,
        })
    }

    /// Stores `value` as C would convert it. A field with no such conversion is left unchanged.
    pub fn write_number(self, element: &mut [u8], value: Number) {
        let bits = match (self.kind, self.size) {
            (FieldKind::Signed | FieldKind::Unsigned, _) => value.to_integer(),
            (FieldKind::Float, 4) if (value.to_float() as f32).is_finite() => {
                (value.to_float() as f32).to_bits().into()
            }
            (FieldKind::Float, 8) if value.to_float().is_finite() => {
                value.to_float().to_bits().into()
            }
            _ => return,
        };
        element[self.byte_range()].copy_from_slice(&bits.to_le_bytes()[..self.size]);
    }

    /// A copy of `element` in which this field is `value`.
    pub fn copy_with_number(self, element: &[u8], value: Number) -> Vec<u8> {
        let mut copy = element.to_vec();
        self.write_number(&mut copy, value);
        copy
    }

    /// Whether two elements agree in this field. Both zeroes are equal, and so are all NaNs.
    pub fn is_equal_in(self, first: &[u8], second: &[u8]) -> bool {
        if self.get_significant_bytes(first) == self.get_significant_bytes(second) {
            return true;
        }
        match (self.read_number(first), self.read_number(second)) {
            (Some(Number::Float(first)), Some(Number::Float(second))) => {
                first == second || (first.is_nan() && second.is_nan())
            }
            _ => false,
        }
    }

    /// The value in C syntax.
    pub fn format_value(self, element: &[u8]) -> String {
        match self.read_number(element) {
            Some(Number::Integer(value)) => value.to_string(),
            Some(Number::Float(value)) if self.size == 4 => format!("{:?}", value as f32),
            Some(Number::Float(value)) => format!("{value:?}"),
            None => {
                let escape_byte = |&byte: &u8| match byte {
                    b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
                    _ => format!("\\{byte:03o}"),
                };
                let text: String =
                    self.get_significant_bytes(element).iter().map(escape_byte).collect();
                format!("\"{text}\"")
            }
        }
    }
}
