//! The sampling state of one `JITTER_TEST` or `JITTER_REDUCER` in the program.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use jitter_trace::hash_words;

use super::sampling::{INFINITE_GAP, SamplingRate};

const MAX_BACKOFF_CALLS: i64 = 1 << 30;

/// When a mark next attempts its check.
pub enum NextAttempt {
    /// At the next sampled call.
    Regular,
    /// After an additional backoff, because a limit prevented this attempt.
    Deferred,
    Never,
}

/// `struct jitter_mark_` of `jitter.h`.
#[derive(Default)]
#[repr(C)]
pub struct Mark {
    /// The number of calls that the header skips before it enters the library again.
    skip_count: AtomicI64,
    /// The number of that next call, counted from 1, or 0 before the first draw.
    next_call_number: AtomicI64,
    /// The number of extra calls that were skipped because the last attempt was deferred.
    backoff_calls: AtomicI64,
}

impl Mark {
    /// Makes the header skip all further calls.
    pub fn disable(&self) {
        self.skip_count.store(INFINITE_GAP, Relaxed);
    }

    /// Calls `run_check` with this call's number if it is sampled, and sets the countdown to the
    /// next sample. `key` seeds the draws.
    pub fn sample(
        &self,
        rate: SamplingRate,
        key: [u64; 3],
        run_check: impl FnOnce(i64) -> NextAttempt,
    ) {
        let draw_gap = |call_count: i64| {
            rate.draw_gap(call_count, hash_words(key.into_iter().chain([call_count as u64])))
        };
        let stored_call_number = self.next_call_number.load(Relaxed);
        if stored_call_number == 0
            && let first_gap @ 1.. = draw_gap(0)
        {
            return self.set_countdown(1, first_gap - 1);
        }
        let call_number = stored_call_number.max(1);
        let backoff_calls = match run_check(call_number) {
            NextAttempt::Regular => 0,
            // An immediate retry would itself cost time in a hot loop.
            NextAttempt::Deferred => {
                (2 * self.backoff_calls.load(Relaxed) + 1).min(MAX_BACKOFF_CALLS)
            }
            NextAttempt::Never => return self.disable(),
        };
        self.backoff_calls.store(backoff_calls, Relaxed);
        self.set_countdown(call_number, backoff_calls + draw_gap(call_number + backoff_calls));
    }

    fn set_countdown(&self, call_number: i64, gap: i64) {
        self.next_call_number.store((call_number + 1).saturating_add(gap), Relaxed);
        self.skip_count.store(gap, Relaxed);
    }

    /// The header's `jitter_is_due_`: whether this call enters the library.
    #[cfg(test)]
    pub fn count_down(&self) -> bool {
        self.skip_count
            .try_update(Relaxed, Relaxed, |count| (count > 0).then(|| count - 1))
            .is_err()
    }
}
