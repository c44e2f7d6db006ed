//! Synthetic operands, derived from real ones and kept close to what the program could produce.

use super::field::{Field, FieldKind, Number};
use super::layout::Layout;
use super::operand::Operand;

/// The number of fields that are tried at each end of a long operand.
const MAX_FIELDS_PER_END: usize = 16;
/// The assumed maximum distance, in fields, within one record or between consecutive records.
const MAX_RELATED_FIELD_DISTANCE: usize = 6;

/// `field`, and its halves if it is an inferred `double`, which may really be two smaller fields.
fn expand_field(layout: &Layout, field: Field) -> impl Iterator<Item = Field> + use<> {
    let get_half =
        |offset| Field { kind: FieldKind::Signed, offset: field.offset + offset, size: 4 };
    let halves = (layout.is_inferred && field.size == 8).then(|| [get_half(0), get_half(4)]);
    [field].into_iter().chain(halves.into_iter().flatten())
}

/// The fields in which ties are made.
pub fn list_tie_fields(layout: &Layout) -> impl Iterator<Item = Field> {
    let field_count = layout.fields.len();
    (0..field_count)
        .filter(move |&index| {
            index < MAX_FIELDS_PER_END || field_count - index <= MAX_FIELDS_PER_END
        })
        .flat_map(|index| expand_field(layout, layout.fields[index]))
}

fn list_fields_within(
    layout: &Layout,
    field: Field,
    distance: usize,
) -> impl Iterator<Item = Field> {
    let index = layout.fields.partition_point(|other| other.byte_range().end <= field.offset);
    layout.fields.iter().take(index + distance + 1).skip(index.saturating_sub(distance)).copied()
}

/// The other fields that may belong to the same record as `field`, or to an adjacent one.
pub fn list_related_fields(layout: &Layout, field: Field) -> impl Iterator<Item = Field> {
    list_fields_within(layout, field, MAX_RELATED_FIELD_DISTANCE)
        .flat_map(|other| expand_field(layout, other))
        .filter(move |other| !other.overlaps(field))
}

/// Two copies of `operand`, with `field` one step lower and one step higher.
pub fn perturb_field(field: Field, operand: &[u8]) -> [Vec<u8>; 2] {
    [-1_i8, 1].map(|sign| match field.read_number(operand) {
        Some(Number::Float(value)) => {
            let step = (value.abs() / 2.0).max(1.0);
            field.copy_with_number(operand, Number::Float(value + f64::from(sign) * step))
        }
        Some(integer) => field.copy_with_number(operand, integer + Number::Integer(sign.into())),
        None => {
            let mut copy = operand.to_vec();
            copy[field.offset] = copy[field.offset].wrapping_add_signed(sign);
            copy
        }
    })
}

/// `right` with the value of `left` in `field`. `None` if they already tie there, or if the result
/// would violate an invariant of the real `operands`.
pub fn make_tie(
    layout: &Layout,
    operands: &[Operand],
    field: Field,
    left: &[u8],
    right: &[u8],
) -> Option<Vec<u8>> {
    let mut tied = right.to_vec();
    tied[field.byte_range()].copy_from_slice(&left[field.byte_range()]);
    // Two ranks never tie in their rank number. Next to a second such field, it is just sample data.
    let is_unique_key = holds_rank_number(field, operands)
        && !list_fields_within(layout, field, 1)
            .any(|other| other != field && holds_rank_number(other, operands));
    let preserves_all_orders = list_related_fields(layout, field)
        .filter(|other| other.kind == field.kind && other.size == field.size)
        .filter(|&other| !holds_rank_number(other, operands))
        .all(|other| preserves_order(field, other, operands, &tied));
    (!field.is_equal_in(left, right) && !is_unique_key && preserves_all_orders).then_some(tied)
}

fn holds_rank_number(field: Field, operands: &[Operand]) -> bool {
    operands.iter().all(|operand| {
        let value = field.read_number(&operand.bytes);
        [operand.rank.0, operand.local_rank]
            .iter()
            .any(|&rank| value == Some(Number::Integer(rank.into())))
    })
}

/// Whether two fields of `candidate` are ordered as in some real operand, or are equal in all of
/// those. So a sorted list stays sorted, and a lower bound stays below its upper bound.
fn preserves_order(first: Field, second: Field, operands: &[Operand], candidate: &[u8]) -> bool {
    let compare_fields = |bytes: &[u8]| {
        first.read_number(bytes)?.to_float().partial_cmp(&second.read_number(bytes)?.to_float())
    };
    let mut real_orders = operands.iter().map(|operand| compare_fields(&operand.bytes));
    real_orders.clone().any(|order| order == compare_fields(candidate))
        || real_orders.all(|order| order == Some(std::cmp::Ordering::Equal))
}
