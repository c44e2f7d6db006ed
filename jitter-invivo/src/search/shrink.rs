//! Minimizes a witness: fewer elements, then a single swap, then smaller numbers.

use super::field::Number;
use super::reducer::Reducer;
use super::witness::{PermutationTester, Witness};

const MAX_PASSES: usize = 4;
const MAX_SWAP_TRIALS: usize = 4096;
/// The largest power of ten in an `int64_t`.
const MAX_DECIMAL_EXPONENT: u32 = 18;

struct Shrinker<'a, 'b, R, F> {
    tester: &'a mut PermutationTester<'b, R>,
    best: Witness,
    has_time_left: F,
}

/// The smallest witness that is found while `has_time_left`.
pub fn shrink_witness(
    tester: &mut PermutationTester<impl Reducer>,
    witness: Witness,
    has_time_left: impl Fn() -> bool,
) -> Witness {
    let mut shrinker = Shrinker { tester, best: witness, has_time_left };
    for _ in 0..MAX_PASSES {
        let previous = shrinker.best.clone();
        shrinker.remove_elements();
        shrinker.simplify_permutation();
        shrinker.simplify_numbers();
        if shrinker.best == previous {
            break;
        }
    }
    shrinker.best
}

impl<R: Reducer, F: Fn() -> bool> Shrinker<'_, '_, R, F> {
    /// Adopts `list` and `permutation` if they are a witness, and returns whether they are.
    fn try_candidate(&mut self, list: Vec<u8>, permutation: Vec<usize>) -> bool {
        let Some(witness) = self.tester.test_permutation(list, permutation) else { return false };
        self.best = witness;
        true
    }

    fn remove_elements(&mut self) {
        let element_size = self.tester.signature.element.size;
        let mut chunk_length = self.best.permutation.len() / 2;
        while chunk_length > 0 {
            let mut start = 0;
            while start + chunk_length <= self.best.permutation.len()
                && self.best.permutation.len() - chunk_length >= 2
                && (self.has_time_left)()
            {
                let removed = start..start + chunk_length;
                let mut list = self.best.list.clone();
                list.drain(removed.start * element_size..removed.end * element_size);
                let permutation: Vec<usize> = (self.best.permutation.iter())
                    .filter(|index| !removed.contains(index))
                    .map(|&index| if index < start { index } else { index - chunk_length })
                    .collect();
                let reversal = (0..permutation.len()).rev().collect();
                if !self.try_candidate(list.clone(), permutation)
                    && !self.try_candidate(list, reversal)
                {
                    start += chunk_length;
                }
            }
            chunk_length /= 2;
        }
    }

    /// Tries single swaps, of the closest elements first.
    fn simplify_permutation(&mut self) {
        let length = self.best.permutation.len();
        let swaps = (1..length)
            .flat_map(|distance| (distance..length).map(move |index| (index - distance, index)));
        for (first_index, second_index) in swaps.take(MAX_SWAP_TRIALS) {
            let mut permutation: Vec<usize> = (0..length).collect();
            permutation.swap(first_index, second_index);
            if !(self.has_time_left)() || self.try_candidate(self.best.list.clone(), permutation) {
                break;
            }
        }
    }

    fn simplify_numbers(&mut self) {
        let element = &self.tester.signature.element;
        for element_offset in (0..self.best.list.len()).step_by(element.size) {
            if !(self.has_time_left)() {
                break;
            }
            for field in element.fields.iter().map(|field| field.offset_by(element_offset)) {
                let Some(old_value) = field.read_number(&self.best.list).map(Number::to_integer)
                else {
                    continue;
                };
                for magnitude in
                    list_round_numbers().take_while(|&magnitude| magnitude <= old_value.abs())
                {
                    let new_value = Number::Integer(magnitude * old_value.signum());
                    let list = field.copy_with_number(&self.best.list, new_value);
                    if !(self.has_time_left)()
                        || self.try_candidate(list, self.best.permutation.clone())
                    {
                        break;
                    }
                }
            }
        }
    }
}

/// 0, 1, 2, 5, 10, 20, ..., which are the easiest numbers to read.
fn list_round_numbers() -> impl Iterator<Item = i128> {
    let powers = (0..=MAX_DECIMAL_EXPONENT).map(|exponent| 10_i128.pow(exponent));
    [0].into_iter().chain(powers.flat_map(|power| [power, 2 * power, 5 * power]))
}
