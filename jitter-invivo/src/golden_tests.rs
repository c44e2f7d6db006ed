//! Values that a stored finding does not contain, and that its replay recomputes from the seed.
//! A difference here breaks users' replays: restore the computation, not the golden file.

use std::fmt::Debug;

use jitter_trace::{Rank, hash_words};

use crate::policy::{Mark, NextAttempt, ReductionSampler, SamplingRate};
use crate::search::*;

const SEEDS: [u64; 6] = [0, 1, 7, 1000, 1 << 32, u64::MAX];

/// Compares the line that `compute` returns for each seed with the file at `path` in this crate.
#[track_caller]
fn assert_golden<T: Debug>(path: &str, compute: impl Fn(u64) -> T) {
    let actual = SEEDS.map(|seed| format!("{seed}: {:?}\n", compute(seed))).concat();
    let path = format!("{}/{path}", env!("CARGO_MANIFEST_DIR"));
    assert_eq!(actual, std::fs::read_to_string(path).unwrap());
}

fn hash_input(previous_hash: u64, input: &[u8], tag: u64) -> u64 {
    hash_words([previous_hash, tag].into_iter().chain(input.iter().map(|&byte| byte.into())))
}

#[test]
fn the_sampled_calls_are_stable() {
    assert_golden("../tests/stored/golden/sampling.txt", |seed| {
        [SamplingRate::Fixed(0.001), SamplingRate::Decaying(8)]
            .map(|rate| [8, 5000].map(|call_count| rate.draw_gap(call_count, seed)))
    });
}

#[test]
fn the_sampled_calls_of_a_mark_are_stable() {
    assert_golden("tests/golden/marks.txt", |seed| {
        [SamplingRate::Fixed(0.002), SamplingRate::Decaying(2)].map(|rate| {
            let (mark, mut call_numbers) = (Mark::default(), Vec::new());
            for _ in (0..10_000).filter(|_| mark.count_down()) {
                mark.sample(rate, [seed, 3, 11], |call_number| {
                    call_numbers.push(call_number);
                    if call_number % 3 == 0 { NextAttempt::Deferred } else { NextAttempt::Regular }
                });
            }
            call_numbers
        })
    });
}

#[test]
fn the_sampled_reductions_are_stable() {
    assert_golden("tests/golden/reductions.txt", |seed| {
        let mut sampler = ReductionSampler::new(seed);
        (0..10_000).filter_map(|_| sampler.sample_call("key")).collect::<Vec<_>>()
    });
}

/// Sums the first field of `"i d B 3s"` elements, but stops at one whose `guard` is 77.
struct RecordingReducer {
    guard: fn(i32) -> i32,
    is_instrumented: bool,
    /// Covers every list that the search has tried, and so every random draw.
    input_hash: u64,
}

const ELEMENT_SIZE: usize = 24;

fn read_keys(list: &[u8]) -> impl Iterator<Item = i32> {
    list.chunks(ELEMENT_SIZE).map(|element| i32::from_le_bytes(*element.first_chunk().unwrap()))
}

impl Reducer for RecordingReducer {
    fn reduce(&mut self, list: &[u8], rounding: Rounding) -> Option<Output> {
        self.input_hash = hash_input(self.input_hash, list, rounding as u64);
        let keys = read_keys(list).take_while(|&key| (self.guard)(key) != 77);
        let sum = keys.fold(0, i32::wrapping_add);
        Some(Output { bytes: sum.to_le_bytes().into(), is_inexact: false })
    }

    fn trace_comparisons(&mut self, list: &[u8]) -> Vec<Comparison> {
        self.input_hash = hash_input(self.input_hash, list, 9);
        let compare = |location, has_constant, operands: [i32; 2]| {
            let operands = operands.map(|operand| Number::Integer(operand.into()));
            Comparison { location, size: 4, operands, has_constant }
        };
        let keys: Vec<i32> = read_keys(list).filter(|_| self.is_instrumented).collect();
        let guards = keys.iter().map(|&key| compare(1, true, [77, (self.guard)(key)]));
        let pairs = keys.windows(2).map(|pair| compare(2, false, [pair[0] | 1, pair[1] & !1]));
        guards.chain(pairs).collect()
    }

    fn get_timeout_count(&self) -> u64 {
        0
    }
}

#[test]
fn the_reducer_search_is_stable() {
    let element = Layout::parse("i d B 3s").unwrap();
    let signature = Signature { element, result: Layout::parse("i").unwrap() };
    let live_list: Vec<u8> = (0..5 * ELEMENT_SIZE).map(|index| (index * 37 % 61) as u8).collect();
    let guards: [fn(i32) -> i32; 4] = [
        |key| key & !1,
        |key| if key > 100_000 { 77 } else { 0 },
        |key| key.wrapping_mul(-1_640_531_535),
        |key| (key / 7).wrapping_sub(200_000_000),
    ];
    assert_golden("tests/golden/reducer-search.txt", |seed| {
        let run_search = |guard, is_instrumented, live_list: &[u8]| {
            let mut reducer = RecordingReducer { guard, is_instrumented, input_hash: 0 };
            let options = SearchOptions { seed, trial_count: 100, duration: 1000, clock: || 0 };
            let finding = match search_for_witness(&mut reducer, &signature, live_list, options) {
                Verdict::Failed(witness) => {
                    let test_case = format_test_case(&witness, &signature, "&sum");
                    Some((witness.describe(&signature), hash_input(0, test_case.as_bytes(), 0)))
                }
                _ => None,
            };
            (reducer.input_hash, finding)
        };
        guards.map(|guard| {
            [
                run_search(guard, true, &[]),
                run_search(guard, true, &live_list),
                run_search(guard, false, &live_list),
            ]
        })
    });
}

type Pair = (f64, i64);

/// An operation on `"d l"` operands.
struct RecordingOperation {
    combine: fn(Pair, Pair) -> Pair,
    input_hash: u64,
}

fn pack_pair((value, index): Pair) -> Vec<u8> {
    [value.to_le_bytes(), index.to_le_bytes()].concat()
}

impl BinaryOperation for RecordingOperation {
    fn apply(&mut self, left: &[u8], right: &[u8], rounding: Rounding) -> Option<Output> {
        self.input_hash = hash_input(self.input_hash, &[left, right].concat(), rounding as u64);
        let [left, right] = [left, right].map(|bytes| {
            let words = bytes.as_chunks().0;
            (f64::from_le_bytes(words[0]), i64::from_le_bytes(words[1]))
        });
        Some(Output { bytes: pack_pair((self.combine)(left, right)), is_inexact: true })
    }
}

#[test]
fn the_operation_check_is_stable() {
    let functions: [fn(Pair, Pair) -> Pair; 4] = [
        |left, right| (left.0 + right.0, left.1 + right.1),
        |left, right| if left.0 > right.0 { left } else { right },
        |left, right| (left.0 - right.0, right.1),
        |left, right| ((left.0 + right.0) / 2.0, 0),
    ];
    assert_golden("tests/golden/operation-check.txt", |seed| {
        let operands = [0, 1, 2, 4].map(|local_rank: u32| {
            let value = (hash_words([seed, local_rank.into()]) % 1000) as f64 / 8.0;
            let bytes = pack_pair((value, local_rank.into()));
            Operand { rank: Rank(local_rank + 8), local_rank, site_key: 0, bytes }
        });
        let run_check = |combine, format, laws| {
            let mut operation = RecordingOperation { combine, input_hash: 0 };
            let verdict =
                check_laws(&mut operation, Layout::parse(format).unwrap(), &operands, laws);
            let finding = if let Verdict::Failed(message) = verdict { Some(message) } else { None };
            (operation.input_hash, finding)
        };
        functions.map(|combine| {
            [
                ("d l", Laws::AssociativeAndCommutative),
                ("16s", Laws::AssociativeAndCommutative),
                ("d l", Laws::Associative),
            ]
            .map(|(format, laws)| run_check(combine, format, laws))
        })
    });
}
