//! A list and a permutation that change a reducer's result.

use super::difference::{Difference, find_difference};
use super::reducer::{Reducer, Signature};

/// A message shows at most this many elements.
const MAX_DESCRIBED_ELEMENTS: usize = 16;

/// A list L and a permutation P with reduce(L) ≠ reduce(P(L)).
#[derive(Clone, Debug, PartialEq)]
pub struct Witness {
    pub(super) list: Vec<u8>,
    /// Element `i` of P(L) is element `permutation[i]` of L.
    pub(super) permutation: Vec<usize>,
    pub(super) difference: Difference,
}

impl Witness {
    /// L, P and both results, on one line.
    pub fn describe(&self, Signature { element, result }: &Signature) -> String {
        let length = self.permutation.len();
        let list = format_list(
            self.list.chunks(element.size).map(|bytes| element.format_element(bytes, 0)),
        );
        let permutation = format_list(self.permutation.iter().map(usize::to_string));
        let [original, permuted] = (self.difference.results.each_ref())
            .map(|bytes| result.format_element(bytes, self.difference.field_offset));
        format!(
            "reduce(L) = {original} but reduce(P(L)) = {permuted}, for the {length} elements \
             L = {list} and P = {permutation}"
        )
    }
}

fn format_list(items: impl ExactSizeIterator<Item = String>) -> String {
    let ellipsis = if items.len() > MAX_DESCRIBED_ELEMENTS { ", ..." } else { "" };
    format!("[{}{ellipsis}]", items.take(MAX_DESCRIBED_ELEMENTS).collect::<Vec<_>>().join(", "))
}

/// Runs a reducer on lists and their permutations.
pub struct PermutationTester<'a, R> {
    pub reducer: &'a mut R,
    pub signature: &'a Signature,
    /// Whether the reducer has ever returned for both a list and its permutation.
    pub has_result: bool,
}

impl<R: Reducer> PermutationTester<'_, R> {
    /// Returns `list` and `permutation` if they are a witness.
    pub fn test_permutation(&mut self, list: Vec<u8>, permutation: Vec<usize>) -> Option<Witness> {
        let Signature { element, result } = self.signature;
        let mut permuted_list = Vec::with_capacity(list.len());
        for &index in &permutation {
            permuted_list.extend_from_slice(&list[index * element.size..][..element.size]);
        }
        let max_magnitude = element.find_max_magnitude(list.chunks(element.size));
        let difference = find_difference(&result.fields, max_magnitude, |rounding| {
            let original = self.reducer.reduce(&list, rounding)?;
            let permuted = self.reducer.reduce(&permuted_list, rounding)?;
            self.has_result = true;
            Some([original, permuted])
        })?;
        Some(Witness { list, permutation, difference })
    }
}
