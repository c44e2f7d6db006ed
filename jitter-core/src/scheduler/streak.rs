//! A thread's consecutive missed polls, divided into batches.
//!
//! `probability` is drawn once for each batch. So a hold that begins in one poll can continue in
//! the next, and the polls of a batch that is not admitted need no decision at all.

use jitter_trace::{CallPoint, CallSite, Nanos};

use super::policy::{Scheduler, ScopeQuery};
use crate::budget::BudgetClass;

/// Batches start at multiples of this, which is also when a polling rank reads the node's state.
const MIN_BATCH_SIZE: u64 = 64;
const MAX_BATCH_SIZE: u64 = 1024;
/// A rank counts as idle after this many misses.
const MIN_IDLE_MISSES: u64 = 8;
/// The approximate time that the layer adds to a poll that it may perturb.
const ADMITTED_POLL_COST: Nanos = 120;

/// The polls since the rank last made progress.
#[derive(Default)]
pub struct MissStreak {
    miss_count: u64,
    /// The number of the first poll after the batch that was last drawn for.
    batch_end: u64,
    is_batch_admitted: bool,
}

impl MissStreak {
    #[inline]
    pub fn clear(&mut self) {
        self.miss_count = 0;
        self.batch_end = 0;
    }

    #[inline]
    pub fn miss_count(&self) -> u64 {
        self.miss_count
    }

    #[inline]
    pub fn add_misses(&mut self, count: u32) {
        self.miss_count += u64::from(count);
    }

    /// Extends an admitted batch to the next poll, because a hold continues.
    #[inline]
    pub fn extend_batch(&mut self) {
        if self.is_batch_admitted && self.miss_count < self.batch_end {
            self.batch_end = self.batch_end.max(self.miss_count + 2);
        }
    }

    /// Whether the rank counts as idle and must read the node's state now. Unless a hold waits for
    /// that, it is rare, so that a program that computes between its polls is hardly disturbed.
    #[inline]
    pub fn should_report_idle(&self, is_hold_waiting: bool) -> bool {
        self.miss_count >= MIN_IDLE_MISSES
            && (is_hold_waiting || self.miss_count.is_multiple_of(MIN_BATCH_SIZE))
    }
}

/// The number of the first poll after the batch of `poll_number`. The first batches are short, so
/// that a rank that polls slowly is soon seen to be idle too.
#[inline]
fn get_batch_end(poll_number: u64, max_size: u64) -> u64 {
    let size = [MIN_BATCH_SIZE, 4 * MIN_BATCH_SIZE].into_iter().find(|&size| poll_number < size);
    (poll_number + 1).next_multiple_of(size.unwrap_or(MAX_BATCH_SIZE).min(max_size))
}

impl Scheduler {
    /// [`Scheduler::admit_call`] for a test or a nonblocking probe.
    #[inline]
    pub(crate) fn admit_poll(
        &mut self,
        streak: &mut MissStreak,
        site: CallSite,
        query: &ScopeQuery,
    ) -> Option<CallPoint> {
        let point = self.count_call(site, query)?;
        let poll_number = streak.miss_count + 1;
        if poll_number >= streak.batch_end {
            streak.batch_end = get_batch_end(poll_number, MAX_BATCH_SIZE);
            streak.is_batch_admitted =
                self.is_sampled(point) && self.try_charge_batch(poll_number..streak.batch_end);
        }
        streak.is_batch_admitted.then_some(point)
    }

    /// In a loop that does little but poll, the layer's own work in a batch lasts as long as a
    /// delay. So where the user has asked for a share of calls, the budget is charged for it.
    fn try_charge_batch(&self, poll_numbers: std::ops::Range<u64>) -> bool {
        if poll_numbers.start < MIN_BATCH_SIZE || !self.is_sampling() {
            return true;
        }
        let cost = (poll_numbers.end - poll_numbers.start) * ADMITTED_POLL_COST;
        let is_affordable = self.budget.get_available_time(BudgetClass::Delay, self.clock) >= cost;
        if is_affordable {
            let now = (self.clock)();
            self.budget.charge_interval(now, now + cost);
        }
        is_affordable
    }

    /// How many polls after this miss will be neither perturbed nor forced, whatever their
    /// arguments. A rank on an oversubscribed node has to yield its processor more often.
    #[inline]
    pub(crate) fn count_skippable_polls(
        &self,
        streak: &MissStreak,
        is_oversubscribed: bool,
    ) -> u32 {
        let is_batch_skipped = streak.miss_count < streak.batch_end && !streak.is_batch_admitted;
        if !(is_batch_skipped || self.is_rank_excluded()) || !self.schedule.is_empty() {
            return 0;
        }
        let max_size = if is_oversubscribed { MIN_BATCH_SIZE } else { MAX_BATCH_SIZE };
        (get_batch_end(streak.miss_count, max_size) - streak.miss_count - 1) as u32
    }
}

#[cfg(test)]
mod tests {
    use jitter_trace::{DecisionKind, ForcedDecision, Timing};

    use super::*;
    use crate::test_support::{ANY_CALL, advance_clock, create_scheduler};

    struct Poller {
        scheduler: Scheduler,
        streak: MissStreak,
        is_oversubscribed: bool,
    }

    impl Poller {
        fn new(settings: &str, forced: &[ForcedDecision]) -> Self {
            let scheduler = create_scheduler(settings, 3, forced).0;
            Self { scheduler, streak: MissStreak::default(), is_oversubscribed: false }
        }

        /// Returns whether the poll was admitted, and how many polls after it can be skipped.
        fn miss_once(&mut self) -> (bool, u32) {
            let point = self.scheduler.admit_poll(&mut self.streak, CallSite::default(), &ANY_CALL);
            self.streak.add_misses(1);
            let skipped =
                self.scheduler.count_skippable_polls(&self.streak, self.is_oversubscribed);
            self.streak.add_misses(skipped);
            (point.is_some(), skipped)
        }
    }

    #[test]
    fn the_share_of_admitted_polls_is_the_probability() {
        for length in [1, 100, 5000] {
            let mut poller = Poller::new("probability = 0.1\nbudget.base = '1h'", &[]);
            let mut admitted_count = 0;
            for _ in 0..5000 {
                poller.streak.clear();
                while poller.streak.miss_count < length {
                    admitted_count += u64::from(poller.miss_once().0);
                }
            }
            assert!(
                (430..570).contains(&(admitted_count / length)),
                "{admitted_count} at {length}"
            );
        }
    }

    #[test]
    fn a_hold_outlasts_its_batch() {
        let mut poller = Poller::new("probability = 0.01", &[]);
        while !poller.miss_once().0 {
            poller.streak.clear();
        }
        for _ in 0..5000 {
            poller.streak.extend_batch();
            assert_eq!(poller.miss_once(), (true, 0));
        }
    }

    #[test]
    fn long_streaks_are_admitted_only_within_the_budget() {
        let mut poller = Poller::new("probability = 0.5\nbudget.base = '5ms'", &[]);
        let mut admitted_count = 0;
        while poller.streak.miss_count < 1_000_000 {
            admitted_count += u64::from(poller.miss_once().0);
            advance_clock(ADMITTED_POLL_COST);
        }
        // A fifth of the base, and 15% of the time that the admitted polls themselves took.
        assert!((8_000..11_000).contains(&admitted_count), "{admitted_count}");
    }

    #[test]
    fn a_rank_whose_polls_are_skipped_still_reads_the_node_state() {
        let list_unskipped_polls = |is_oversubscribed| {
            let mut poller = Poller { is_oversubscribed, ..Poller::new("probability = 0", &[]) };
            [(); 7].map(|()| {
                poller.miss_once();
                poller.streak.miss_count + 1
            })
        };
        assert_eq!(list_unskipped_polls(false), [64, 256, 1024, 2048, 3072, 4096, 5120]);
        assert_eq!(list_unskipped_polls(true), [64, 128, 192, 256, 320, 384, 448]);
    }

    #[test]
    fn no_poll_is_skipped_that_may_be_perturbed_or_forced() {
        let (kind, timing) = (DecisionKind::Poll, Timing::Exactly(3));
        let forced = [ForcedDecision { kind, index: 5, picks: Default::default(), timing }];
        for (settings, forced) in
            [("", &[][..]), ("scope.calls = ['MPI_Iprobe']", &[]), ("probability = 0", &forced)]
        {
            let mut poller = Poller::new(settings, forced);
            assert!((0..3000).all(|_| poller.miss_once().1 == 0), "{settings}");
        }
    }
}
