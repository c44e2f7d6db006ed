//! Which calls are checked. The gap to the next sample is drawn, so other calls only count down.

use std::hash::Hash;

use jitter_config::InvivoConfig;
use jitter_trace::hash_words;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rustc_hash::FxHashMap;

/// A gap that no program reaches the end of.
pub const INFINITE_GAP: i64 = 1 << 62;
/// A lower probability is treated as 0.
const MIN_PROBABILITY: f64 = 1e-18;
/// By default, a job runs a test at about this many first calls, divided among its ranks.
const INITIAL_TESTS_PER_JOB: u32 = 64;
const REDUCTION_RATE: SamplingRate = SamplingRate::Decaying(16);
/// At this many distinct reductions, all call counts are reset.
const MAX_TRACKED_REDUCTIONS: usize = 4096;

/// How often one rank samples a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SamplingRate {
    /// Each call, with this probability.
    Fixed(f64),
    /// The first `k` calls, and call `n` after them with probability `k / n`. The number of samples
    /// grows with the logarithm of the number of calls.
    Decaying(u32),
}

impl SamplingRate {
    /// One rank's rate for the test `name`.
    pub fn for_test(settings: &InvivoConfig, name: &str, world_size: u32) -> Self {
        Self::from_settings(settings, name, world_size)
            .unwrap_or(Self::Decaying(INITIAL_TESTS_PER_JOB.div_ceil(world_size)))
    }

    /// One rank's rate for the reducer `name`, of which one sample is a whole search.
    pub fn for_reducer(settings: &InvivoConfig, name: &str, world_size: u32) -> Self {
        Self::from_settings(settings, name, world_size).unwrap_or(Self::Decaying(1))
    }

    fn from_settings(settings: &InvivoConfig, name: &str, world_size: u32) -> Option<Self> {
        let probability = settings.tests.get(name).copied().or(settings.probability)?;
        Some(Self::Fixed(probability.0 / f64::from(world_size)))
    }

    /// The number of unsampled calls that follow the first `call_count`.
    ///
    /// The program may trap floating-point exceptions, so nothing here overflows or divides by 0.
    pub fn draw_gap(self, call_count: i64, seed: u64) -> i64 {
        let uniform = f64::from(Pcg64Mcg::seed_from_u64(seed).random_range(1..=u32::MAX));
        let exponential = -(uniform / f64::from(u32::MAX)).ln();
        let gap = match self {
            Self::Fixed(probability) if probability >= 1.0 => 0.0,
            Self::Fixed(probability) if probability < MIN_PROBABILITY => return INFINITE_GAP,
            Self::Fixed(probability) => exponential / -(-probability).ln_1p(),
            Self::Decaying(initial_count) if call_count < initial_count.into() => 0.0,
            Self::Decaying(initial_count) => {
                call_count as f64 * (exponential / f64::from(initial_count)).exp_m1()
            }
        };
        gap.min(INFINITE_GAP as f64) as i64
    }
}

struct CallCounter {
    call_count: i64,
    next_sampled_call: i64,
}

/// Samples the calls of each reduction, which a `Key` identifies. The draws do not depend on the
/// rank, so all ranks sample the same calls.
pub struct ReductionSampler<Key> {
    seed: u64,
    counters: FxHashMap<Key, CallCounter>,
}

impl<Key: Hash + Eq> ReductionSampler<Key> {
    pub fn new(seed: u64) -> Self {
        Self { seed, counters: FxHashMap::default() }
    }

    /// Counts a call. If it is sampled, returns its number, counted from 1.
    pub fn sample_call(&mut self, key: Key) -> Option<i64> {
        if self.counters.len() == MAX_TRACKED_REDUCTIONS {
            self.counters.clear();
        }
        let counter =
            self.counters.entry(key).or_insert(CallCounter { call_count: 0, next_sampled_call: 1 });
        counter.call_count += 1;
        if counter.call_count != counter.next_sampled_call {
            return None;
        }
        let gap_seed = hash_words([self.seed, counter.call_count as u64]);
        counter.next_sampled_call += 1 + REDUCTION_RATE.draw_gap(counter.call_count, gap_seed);
        Some(counter.call_count)
    }
}

#[cfg(test)]
mod tests {
    use jitter_config::Share;

    use super::*;

    fn count_samples(rate: SamplingRate, call_count: i64) -> usize {
        let draw_next = |&call: &i64| (call + 1).checked_add(rate.draw_gap(call, call as u64));
        let sampled_calls = std::iter::successors(Some(0), draw_next).skip(1);
        sampled_calls.take_while(|&call| call <= call_count).count()
    }

    #[test]
    fn the_probability_is_divided_among_the_ranks() {
        let mut settings =
            InvivoConfig { probability: Some(Share(0.2)), ..InvivoConfig::default() };
        settings.tests.extend([("all".into(), Share(1.0)), ("none".into(), Share(0.0))]);
        let count_tests = |name, world_size| {
            count_samples(SamplingRate::for_test(&settings, name, world_size), 100_000)
        };
        assert!((4700..5300).contains(&count_tests("other", 4)));
        assert_eq!(count_tests("all", 1), 100_000);
        assert_eq!(count_tests("none", 1), 0);
    }

    #[test]
    fn the_default_rate_samples_all_first_calls_and_then_decays() {
        let rate = SamplingRate::for_test(&InvivoConfig::default(), "any", 4);
        assert_eq!(count_samples(rate, 16), 16);
        assert!((230..380).contains(&count_samples(rate, 1_000_000_000)));
        assert_eq!(
            count_samples(SamplingRate::for_test(&InvivoConfig::default(), "any", 10_000), 1),
            1
        );
    }
}
