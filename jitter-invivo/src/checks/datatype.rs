//! The fields in a datatype's packed form (MPI 4.1, 5.1.13).
//!
//! Packing drops the gaps, so only the sequence of basic types matters, and the same code serves
//! every constructor. It runs in a sandbox, which need not free the handles that it gets.
#![allow(unsafe_code)]

use jitter_mpi_sys::{Buffer, Datatype, HandleArray, functions};

use crate::sandbox;
use crate::search::{FieldKind, Layout};

const MAX_BASIC_FIELD_BYTES: usize = 16;
const INT_BYTES: usize = 4;
const X87_FLOAT_BYTES: usize = 10;

/// The layout of `buffer` when packed. If it cannot be decoded, it is one opaque field.
pub fn decode_layout(buffer: &Buffer) -> Layout {
    let byte_count = buffer.get_byte_count() as usize;
    let mut layout = Layout::default();
    let decoded =
        sandbox::call_guarded(|| append_fields(&mut layout, buffer.datatype(), byte_count));
    if !matches!(decoded, Ok(Some(()))) || layout.size != byte_count {
        layout = Layout::default();
        layout.push_field(FieldKind::Opaque, byte_count);
    }
    layout
}

/// Appends the fields in `byte_count` bytes of elements of `datatype`.
fn append_fields(layout: &mut Layout, datatype: Datatype, byte_count: usize) -> Option<()> {
    let element_size = datatype.get_size() as usize;
    let Some(element_count) = byte_count.checked_div(element_size) else { return Some(()) };
    let (integers, components) = get_contents(datatype)?;
    match components[..] {
        [] => {
            let fields =
                list_predefined_fields(datatype.get_name().strip_prefix("MPI_")?, element_size)?;
            for &(kind, size) in (0..element_count).flat_map(|_| &fields) {
                layout.push_field(kind, size);
            }
        }
        [component] => append_fields(layout, component, byte_count)?,
        // Only a struct has several components. Its integers are their number and block lengths.
        _ => {
            let blocks = components.iter().zip(&integers[1..]);
            for (&component, &length) in (0..element_count).flat_map(|_| blocks.clone()) {
                append_fields(layout, component, length as usize * component.get_size() as usize)?;
            }
        }
    }
    Some(())
}

/// The integer and datatype arguments of the constructor. A predefined datatype has none.
fn get_contents(datatype: Datatype) -> Option<(Vec<i32>, Vec<Datatype>)> {
    let [mut integer_count, mut address_count, mut datatype_count, mut combiner] = [0; 4];
    // SAFETY: the outputs are locals.
    unsafe {
        functions::Type_get_envelope(
            datatype,
            &mut integer_count,
            &mut address_count,
            &mut datatype_count,
            &mut combiner,
        )
        .ok()?;
    }
    if datatype_count == 0 {
        return Some((Vec::new(), Vec::new()));
    }
    let mut integers = vec![0; integer_count as usize];
    let mut addresses = vec![0; address_count as usize];
    let mut handle_storage = vec![0; datatype_count as usize];
    let components = HandleArray::from_storage(&mut handle_storage);
    // SAFETY: each array has the length that the envelope gave.
    unsafe {
        functions::Type_get_contents(
            datatype,
            integer_count,
            address_count,
            datatype_count,
            integers.as_mut_ptr(),
            addresses.as_mut_ptr(),
            components.as_ptr(),
        )
        .ok()?;
    }
    Some((integers, (0..components.len()).map(|index| components.get(index)).collect()))
}

/// The kind and size of each field of a predefined datatype, whose `name` lacks the `MPI_` prefix.
fn list_predefined_fields(name: &str, element_size: usize) -> Option<Vec<(FieldKind, usize)>> {
    // The value-index pairs of MPI_MINLOC, such as MPI_DOUBLE_INT.
    if let Some(value_name) = name.strip_suffix("_INT")
        && value_name != "LONG_LONG"
    {
        let mut fields = list_predefined_fields(value_name, element_size.checked_sub(INT_BYTES)?)?;
        fields.push((FieldKind::Signed, INT_BYTES));
        return Some(fields);
    }
    let contains_any = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let value_count = if name.starts_with('2') || name.contains("COMPLEX") { 2 } else { 1 };
    let size = element_size / value_count;
    let value_fields = match name {
        "CHAR" | "CHARACTER" => vec![(FieldKind::Text, size)],
        "BYTE" | "PACKED" | "UNSIGNED_CHAR" | "UINT8_T" => vec![(FieldKind::Opaque, size)],
        _ if name.contains("LONG_DOUBLE") && cfg!(target_arch = "x86_64") => {
            vec![
                (FieldKind::Float, X87_FLOAT_BYTES),
                (FieldKind::Padding, size.checked_sub(X87_FLOAT_BYTES)?),
            ]
        }
        _ if contains_any(&["FLOAT", "DOUBLE", "REAL", "COMPLEX"]) => {
            vec![(FieldKind::Float, size)]
        }
        _ if contains_any(&["UNSIGNED", "UINT"]) => vec![(FieldKind::Unsigned, size)],
        _ => vec![(FieldKind::Signed, size)],
    };
    (size <= MAX_BASIC_FIELD_BYTES).then(|| value_fields.repeat(value_count))
}

#[cfg(test)]
mod tests {
    use FieldKind::*;

    use super::*;

    #[test]
    fn predefined_datatypes_are_decoded_by_name() {
        let cases: [(_, _, &[_]); _] = [
            ("DOUBLE_INT", 12, &[(Float, 8), (Signed, 4)]),
            ("LONG_LONG_INT", 8, &[(Signed, 8)]),
            ("2INT", 8, &[(Signed, 4), (Signed, 4)]),
            ("C_FLOAT_COMPLEX", 8, &[(Float, 4), (Float, 4)]),
            ("UINT32_T", 4, &[(Unsigned, 4)]),
            ("UNSIGNED_CHAR", 1, &[(Opaque, 1)]),
        ];
        for (name, size, expected) in cases {
            assert_eq!(list_predefined_fields(name, size).unwrap(), expected, "{name}");
        }
    }
}
