//! The laws that MPI assumes of a user operation (MPI 4.1, 6.9.5): it is associative, and
//! commutative if it was declared so.

use super::difference::{Difference, Output, Rounding, find_difference};
use super::field::Field;
use super::layout::Layout;
use super::operand::Operand;
use super::ties::{list_related_fields, list_tie_fields, make_tie, perturb_field};
use super::verdict::Verdict;

/// A user operation on packed operands.
pub trait BinaryOperation {
    /// `left` op `right`, where `right` is MPI's `inoutvec`. `None` if the call did not return.
    fn apply(&mut self, left: &[u8], right: &[u8], rounding: Rounding) -> Option<Output>;
}

/// The laws that an operation was declared to satisfy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Laws {
    Associative,
    AssociativeAndCommutative,
}

struct LawChecker<'a, O> {
    operation: &'a mut O,
    layout: Layout,
    operands: &'a [Operand],
    /// The bytes that differ between operands but that the operation never writes.
    padding_offsets: Vec<usize>,
    max_magnitude: f64,
}

/// Checks `operation` on the `operands` of one reduction, which are sorted by local rank. A
/// violation is described by the predicate of a sentence whose subject is the operation.
pub fn check_laws(
    operation: &mut impl BinaryOperation,
    layout: Layout,
    operands: &[Operand],
    laws: Laws,
) -> Verdict<String> {
    let samples: Vec<&[u8]> = operands.iter().map(|operand| &operand.bytes[..]).collect();
    let layout = if layout.is_untyped() {
        Layout::infer_from_samples(layout.size, &samples)
    } else {
        layout
    };
    let Some(padding_offsets) = find_padding_offsets(operation, &layout, operands) else {
        return Verdict::NoResult;
    };
    let max_magnitude = layout.find_max_magnitude(samples);
    let mut checker = LawChecker { operation, layout, operands, padding_offsets, max_magnitude };
    if laws == Laws::AssociativeAndCommutative
        && let Some(violation) = checker.check_real_pairs().or_else(|| checker.check_tied_pairs())
    {
        return Verdict::Failed(violation);
    }
    checker.check_triples(laws).map_or(Verdict::Passed, Verdict::Failed)
}

/// Each operand with its cyclic successor, in both orders.
fn list_adjacent_pairs(operands: &[Operand]) -> impl Iterator<Item = (&Operand, &Operand)> {
    let successors = operands.iter().cycle().skip(1);
    operands
        .iter()
        .zip(successors)
        .flat_map(|(operand, successor)| [(operand, successor), (successor, operand)])
}

/// The bytes that differ between `operands` but that `operation` never writes. `None` if it never
/// returns a result.
fn find_padding_offsets(
    operation: &mut impl BinaryOperation,
    layout: &Layout,
    operands: &[Operand],
) -> Option<Vec<usize>> {
    let mut offsets: Vec<usize> = (0..layout.size)
        .filter(|&offset| {
            operands.array_windows().any(|[left, right]| left.bytes[offset] != right.bytes[offset])
        })
        .collect();
    let mut has_result = false;
    let mut has_written = false;
    for (left, right) in list_adjacent_pairs(operands) {
        // The real operands may all tie, so that none of them ever replaces another.
        let variants = list_tie_fields(layout).flat_map(|field| perturb_field(field, &left.bytes));
        for left_bytes in [left.bytes.clone()].into_iter().chain(variants) {
            let Some(result) = operation.apply(&left_bytes, &right.bytes, Rounding::Nearest) else {
                continue;
            };
            has_result = true;
            has_written |= result.bytes != right.bytes;
            offsets.retain(|&offset| result.bytes[offset] == right.bytes[offset]);
            if offsets.is_empty() {
                return Some(offsets);
            }
        }
    }
    // An operation that writes nothing gives no evidence of padding.
    if !has_written {
        offsets.clear();
    }
    has_result.then_some(offsets)
}

impl<O: BinaryOperation> LawChecker<'_, O> {
    fn compare_both_orders(&mut self, left: &[u8], right: &[u8]) -> Option<Difference> {
        find_difference(&self.layout.fields, self.max_magnitude, |rounding| {
            let forward = self.operation.apply(left, right, rounding)?;
            let mut swapped = self.operation.apply(right, left, rounding)?;
            for &offset in &self.padding_offsets {
                if forward.bytes[offset] == right[offset] && swapped.bytes[offset] == left[offset] {
                    swapped.bytes[offset] = forward.bytes[offset];
                }
            }
            Some([forward, swapped])
        })
    }

    fn describe_noncommutative(
        &self,
        [left, right]: [&[u8]; 2],
        origin: &str,
        difference: &Difference,
    ) -> String {
        let [left, right, forward, swapped] =
            [left, right, &difference.results[0], &difference.results[1]]
                .map(|bytes| self.layout.format_element(bytes, difference.field_offset));
        format!(
            "is declared commutative, but a op b = {forward} and b op a = {swapped}, for \
             a = {left} and b = {right} ({origin})"
        )
    }

    fn check_real_pairs(&mut self) -> Option<String> {
        for (index, left) in self.operands.iter().enumerate() {
            for right in &self.operands[index + 1..] {
                if let Some(difference) = self.compare_both_orders(&left.bytes, &right.bytes) {
                    let origin = format!("the operands of ranks {} and {}", left.rank, right.rank);
                    return Some(self.describe_noncommutative(
                        [&left.bytes, &right.bytes],
                        &origin,
                        &difference,
                    ));
                }
            }
        }
        None
    }

    fn check_tied_pairs(&mut self) -> Option<String> {
        let fields: Vec<Field> = list_tie_fields(&self.layout).collect();
        for (left, right) in list_adjacent_pairs(self.operands) {
            for &field in &fields {
                if let Some(tied) =
                    make_tie(&self.layout, self.operands, field, &left.bytes, &right.bytes)
                    && let Some(difference) = self.compare_both_orders(&left.bytes, &tied)
                    && !self.is_tied_in_another_key(field, &left.bytes, &tied)
                {
                    let origin = format!(
                        "a tie made from the operands of ranks {} and {}",
                        left.rank, right.rank
                    );
                    return Some(self.describe_noncommutative(
                        [&left.bytes, &tied],
                        &origin,
                        &difference,
                    ));
                }
            }
        }
        None
    }

    /// Whether the operands already tied in another field by which the operation decides. Then
    /// `field` may be its tie-break, which the program keeps unique.
    fn is_tied_in_another_key(&mut self, field: Field, left: &[u8], tied: &[u8]) -> bool {
        let tied_fields: Vec<Field> = list_related_fields(&self.layout, field)
            .filter(|other| other.is_equal_in(left, tied))
            .collect();
        tied_fields.into_iter().any(|other| {
            perturb_field(other, tied)
                .iter()
                .all(|untied| self.compare_both_orders(left, untied).is_none())
        })
    }

    /// Uses only real operands, because many operations are associative only on values that keep the
    /// program's invariants. Without commutativity, MPI combines only adjacent ranks, in order.
    fn check_triples(&mut self, laws: Laws) -> Option<String> {
        let operands = self.operands;
        let count = operands.len();
        let may_combine = |left: usize, right: usize| {
            laws == Laws::AssociativeAndCommutative
                || left == right
                || operands[left].local_rank + 1 == operands[right].local_rank
        };
        let mut triples: Vec<[usize; 3]> = (0..count.pow(3))
            .map(|number| [number / count / count, number / count % count, number % count])
            .filter(|&[left, middle, right]| {
                may_combine(left, middle) && may_combine(middle, right)
            })
            .collect();
        // Triples of distinct operands come first.
        triples.sort_by_key(|&[left, middle, right]| {
            left == middle || middle == right || left == right
        });
        triples
            .into_iter()
            .find_map(|indices| self.check_associativity(indices.map(|index| &operands[index])))
    }

    fn check_associativity(&mut self, triple: [&Operand; 3]) -> Option<String> {
        let [left, middle, right] = triple.map(|operand| &operand.bytes[..]);
        let difference = find_difference(&self.layout.fields, self.max_magnitude, |rounding| {
            let left_pair = self.operation.apply(left, middle, rounding)?;
            let right_pair = self.operation.apply(middle, right, rounding)?;
            let mut left_first = self.operation.apply(&left_pair.bytes, right, rounding)?;
            let mut right_first = self.operation.apply(left, &right_pair.bytes, rounding)?;
            left_first.is_inexact |= left_pair.is_inexact;
            right_first.is_inexact |= right_pair.is_inexact;
            Some([left_first, right_first])
        })?;
        let [left, middle, right, left_first, right_first] =
            [left, middle, right, &difference.results[0], &difference.results[1]]
                .map(|bytes| self.layout.format_element(bytes, difference.field_offset));
        let [left_rank, middle_rank, right_rank] = triple.map(|operand| operand.rank);
        Some(format!(
            "is not associative: (a op b) op c = {left_first} and a op (b op c) = {right_first}, \
             for a = {left}, b = {middle} and c = {right} (the operands of ranks {left_rank}, \
             {middle_rank} and {right_rank})"
        ))
    }
}
