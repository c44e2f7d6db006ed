//! The only memory that a running check shares with the rank.

use std::cell::UnsafeCell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::outcome::{CheckResult, Outcome, SandboxExit};
use super::system::allocate_shared;

const MAX_OUTCOME_BYTES: usize = 1 << 20;

#[repr(C)]
pub struct Report {
    has_started: AtomicBool,
    has_denied_access: AtomicBool,
    outcome_length: AtomicUsize,
    encoded_outcome: UnsafeCell<[u8; MAX_OUTCOME_BYTES]>,
}

// SAFETY: only a sandbox writes `encoded_outcome`, and the rank reads it after that has exited.
unsafe impl Sync for Report {}

/// Set only in a sandbox.
static CURRENT_REPORT: OnceLock<&'static Report> = OnceLock::new();

/// Whether this process is a sandbox.
pub fn is_inside() -> bool {
    CURRENT_REPORT.get().is_some()
}

/// Records that this sandbox has denied its check an access. It is async-signal-safe.
pub fn record_denied_access() {
    if let Some(report) = CURRENT_REPORT.get() {
        report.has_denied_access.store(true, Relaxed);
    }
}

impl Report {
    pub fn allocate() -> Option<&'static Self> {
        // SAFETY: zeroes are an empty report.
        unsafe { allocate_shared() }
    }

    pub(super) fn clear(&self) {
        self.has_started.store(false, Relaxed);
        self.has_denied_access.store(false, Relaxed);
        self.outcome_length.store(0, Relaxed);
    }

    /// Marks this process as the sandbox that writes this report.
    pub(super) fn make_current(&'static self) {
        CURRENT_REPORT.get_or_init(|| self);
    }

    pub(super) fn mark_started(&self) {
        self.has_started.store(true, Relaxed);
    }

    /// Stores `outcome`, without its test case if that does not fit. It does not allocate.
    pub(super) fn write_outcome(&self, outcome: &Outcome) {
        // SAFETY: this is the sandbox, which has one thread.
        let buffer = unsafe { &mut *self.encoded_outcome.get() };
        if let Ok(bytes) = postcard::to_slice(outcome, buffer) {
            self.outcome_length.store(bytes.len(), Release);
        } else if let Outcome::Failed { description, test_case: Some(_) } = *outcome {
            self.write_outcome(&Outcome::Failed { description, test_case: None });
        }
    }

    /// The result of the sandbox that has exited with `wait_status`.
    pub(super) fn read_result(&self, wait_status: i32) -> CheckResult {
        // SAFETY: the sandbox has exited.
        let bytes =
            unsafe { &*self.encoded_outcome.get() }.get(..self.outcome_length.load(Acquire));
        let exit = SandboxExit {
            outcome: bytes.and_then(|bytes| postcard::from_bytes(bytes).ok()),
            wait_status,
            has_started: self.has_started.load(Relaxed),
            has_denied_access: self.has_denied_access.load(Relaxed),
        };
        exit.classify()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_oversized_test_case_is_dropped_and_the_failure_is_kept() {
        let report = Report::allocate().unwrap();
        for (source, is_kept) in
            [("int main;".to_owned(), true), ("x".repeat(MAX_OUTCOME_BYTES), false)]
        {
            report.clear();
            report.write_outcome(&Outcome::Failed {
                description: "differs",
                test_case: Some(&source),
            });
            let expected = CheckResult::Failed {
                description: "differs".into(),
                test_case: is_kept.then_some(source),
            };
            assert_eq!(report.read_result(0), expected);
        }
    }
}
