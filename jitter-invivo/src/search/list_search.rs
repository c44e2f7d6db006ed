//! Searches for a list L and a permutation P with reduce(L) ≠ reduce(P(L)), at doubling lengths.

use jitter_trace::{Clock, Nanos};
use rand::RngExt;
use rand::seq::SliceRandom;

use super::generator::ListGenerator;
use super::guidance::ComparisonCoverage;
use super::reducer::{Reducer, Signature};
use super::shrink::shrink_witness;
use super::verdict::Verdict;
use super::witness::{PermutationTester, Witness};

const LIST_LENGTHS: [usize; 6] = [2, 4, 8, 16, 32, 64];
/// Longer lists take longer to reduce, and get proportionally fewer trials.
const MAX_LENGTH_WITH_ALL_TRIALS: usize = 4;
/// The time has one slice for each length, one for the live list, and three for shrinking.
const TIME_SLICE_COUNT: u64 = LIST_LENGTHS.len() as u64 + 4;
const MAX_CORPUS_SIZE: usize = 256;
/// A timeout takes as long as thousands of trials, so this many end the trials of a length.
const MAX_TIMEOUTS_PER_LENGTH: u64 = 4;

#[derive(Clone, Copy)]
pub struct SearchOptions {
    pub seed: u64,
    /// The number of lists of length 2, and of length 4.
    pub trial_count: u32,
    /// A slow reducer gets fewer trials, so that the search reaches every length within this time.
    pub duration: Nanos,
    pub clock: Clock,
}

struct ListSearch<'a, R> {
    tester: PermutationTester<'a, R>,
    generator: ListGenerator<'a>,
    coverage: ComparisonCoverage,
    /// The lists that added coverage, oldest first.
    corpus: Vec<Vec<u8>>,
}

/// Tries lists of generated elements and elements of `live_list`, and finally `live_list` itself.
pub fn search_for_witness(
    reducer: &mut impl Reducer,
    signature: &Signature,
    live_list: &[u8],
    options: SearchOptions,
) -> Verdict<Witness> {
    let mut search = ListSearch {
        tester: PermutationTester { reducer, signature, has_result: false },
        generator: ListGenerator::new(&signature.element, live_list, options.seed),
        coverage: ComparisonCoverage::default(),
        corpus: Vec::new(),
    };
    let start_time = (options.clock)();
    let slice_duration = options.duration / TIME_SLICE_COUNT;
    let is_within_slices =
        |slice_count: u64| (options.clock)() < start_time + slice_count * slice_duration;
    let witness = (1..).zip(LIST_LENGTHS).find_map(|(slice_count, length)| {
        let trial_count = (options.trial_count as usize * MAX_LENGTH_WITH_ALL_TRIALS)
            .div_ceil(length.max(MAX_LENGTH_WITH_ALL_TRIALS));
        search.try_length(length, trial_count, || is_within_slices(slice_count))
    });
    let Some(witness) = witness.or_else(|| search.try_permutations(live_list)) else {
        return if search.tester.has_result { Verdict::Passed } else { Verdict::NoResult };
    };
    let witness =
        shrink_witness(&mut search.tester, witness, || is_within_slices(TIME_SLICE_COUNT));
    let confirmed = search.tester.test_permutation(witness.list, witness.permutation);
    confirmed.map_or(Verdict::Passed, Verdict::Failed)
}

impl<R: Reducer> ListSearch<'_, R> {
    fn try_length(
        &mut self,
        length: usize,
        trial_count: usize,
        has_time_left: impl Fn() -> bool,
    ) -> Option<Witness> {
        // The lists that passed a guard at a shorter length are tried first.
        let mut pending_lists = self.corpus.clone();
        let timeout_limit = self.tester.reducer.get_timeout_count() + MAX_TIMEOUTS_PER_LENGTH;
        for _ in 0..trial_count + pending_lists.len() {
            if !has_time_left() || self.tester.reducer.get_timeout_count() >= timeout_limit {
                break;
            }
            if pending_lists.is_empty() {
                pending_lists = self.propose_lists();
            }
            let list = self.generator.extend_list(pending_lists.pop().unwrap_or_default(), length);
            let comparisons = self.tester.reducer.trace_comparisons(&list);
            if self.coverage.record_call(&list, &comparisons, &mut self.generator) {
                if self.corpus.len() == MAX_CORPUS_SIZE {
                    self.corpus.remove(0);
                }
                self.corpus.push(list.clone());
            }
            if let Some(witness) = self.try_permutations(&list) {
                return Some(witness);
            }
        }
        None
    }

    /// The next lists to try. If there is none, the caller generates a new one.
    fn propose_lists(&mut self) -> Vec<Vec<u8>> {
        let rng = &mut self.generator.rng;
        match rng.random_range(0..3) {
            0 => self.coverage.propose_lists(&mut self.generator, self.tester.reducer),
            1 if !self.corpus.is_empty() => {
                // The maximum of two draws favours later lists, which passed more guards.
                let corpus_size = self.corpus.len();
                let index = rng.random_range(0..corpus_size).max(rng.random_range(0..corpus_size));
                let mut list = self.corpus[index].clone();
                self.generator.mutate_list(&mut list);
                vec![list]
            }
            _ => Vec::new(),
        }
    }

    /// The reversal inverts every pair, and a shuffle exposes a function that is symmetric under it.
    fn try_permutations(&mut self, list: &[u8]) -> Option<Witness> {
        let length = list.len() / self.generator.element.size;
        if length < 2 {
            return None;
        }
        let mut permutation: Vec<usize> = (0..length).rev().collect();
        if let Some(witness) = self.tester.test_permutation(list.to_vec(), permutation.clone()) {
            return Some(witness);
        }
        // Two elements have no other permutation, but stored seeds depend on this draw.
        permutation.shuffle(&mut self.generator.rng);
        if length == 2 { None } else { self.tester.test_permutation(list.to_vec(), permutation) }
    }
}

#[cfg(test)]
mod tests {
    use super::super::difference::{Output, Rounding};
    use super::super::field::Number;
    use super::super::reducer::Comparison;
    use super::*;

    const SENTINEL: i32 = 77;

    /// Sums its list, but stops at a value that `guard` maps to `SENTINEL`.
    struct GuardedSum {
        guard: fn(i32) -> i32,
    }

    fn read_values(list: &[u8]) -> impl Iterator<Item = i32> {
        list.as_chunks().0.iter().map(|&bytes| i32::from_le_bytes(bytes))
    }

    impl Reducer for GuardedSum {
        fn reduce(&mut self, list: &[u8], _: Rounding) -> Option<Output> {
            let values = read_values(list).take_while(|&value| (self.guard)(value) != SENTINEL);
            let sum = values.fold(0, i32::wrapping_add);
            Some(Output { bytes: sum.to_le_bytes().into(), is_inexact: false })
        }

        fn trace_comparisons(&mut self, list: &[u8]) -> Vec<Comparison> {
            let compare_value = |value| {
                let operands =
                    [SENTINEL, (self.guard)(value)].map(|operand| Number::Integer(operand.into()));
                Comparison { location: 1, size: 4, operands, has_constant: true }
            };
            read_values(list).map(compare_value).collect()
        }

        fn get_timeout_count(&self) -> u64 {
            0
        }
    }

    #[test]
    fn guidance_passes_guards_on_one_value_with_every_seed() {
        let signature = Signature::parse("i", "i", None).unwrap();
        let run_search = |guard, seed| {
            let options = SearchOptions { seed, trial_count: 200, duration: 1000, clock: || 0 };
            search_for_witness(&mut GuardedSum { guard }, &signature, &[], options)
        };
        let guards: [fn(i32) -> i32; 4] = [
            |value| value.wrapping_sub(1_900_000_123),
            |value| value ^ 0x5bd1_e995,
            |value| value.wrapping_mul(-1_640_531_535),
            |value| (value / 7).wrapping_sub(200_000_000),
        ];
        for guard in guards {
            for seed in 0..25 {
                let Verdict::Failed(witness) = run_search(guard, seed) else {
                    panic!("no witness with seed {seed}")
                };
                assert_eq!(witness.permutation, [1, 0]);
            }
        }
        assert_eq!(run_search(|value| value & !1, 0), Verdict::Passed);
    }
}
