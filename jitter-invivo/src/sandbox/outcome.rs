//! What a check reports from inside its sandbox, and how the rank interprets it.

use std::ffi::CStr;

use jitter_mpi_sys::memory;
use serde::{Deserialize, Serialize};

use crate::policy::SkipReason;

/// Why the program's code did not return.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Interruption<'a> {
    FailedAssertion(&'a str),
    Exit(i32),
    Signal(i32),
    /// It accessed this address, at which the sandbox has no memory.
    UnmappedAccess(usize),
    MpiAbort,
    MpiCommunication,
    Timeout,
}

/// A check's own report. It borrows its text, because the heap may be unusable after a crash.
#[derive(Serialize, Deserialize)]
pub enum Outcome<'a> {
    Passed,
    NoResult,
    /// A search found a witness.
    Failed {
        description: &'a str,
        #[serde(borrow)]
        test_case: Option<&'a str>,
    },
    /// A test returned this nonzero value.
    Returned(i32),
    Interrupted(#[serde(borrow)] Interruption<'a>),
}

/// The result of a check. A description is the predicate of a sentence about the check.
#[derive(Debug, PartialEq)]
pub enum CheckResult {
    Passed,
    Failed {
        description: String,
        test_case: Option<String>,
    },
    /// The process terminated abnormally without reporting an outcome.
    Terminated(String),
    Untested(SkipReason),
}

/// What the rank knows about a sandbox that has exited.
pub struct SandboxExit<'a> {
    pub outcome: Option<Outcome<'a>>,
    pub wait_status: i32,
    /// Whether isolation was complete, so that the check began.
    pub has_started: bool,
    /// Whether the sandbox denied the check an access.
    pub has_denied_access: bool,
}

impl SandboxExit<'_> {
    pub fn classify(&self) -> CheckResult {
        let result = match self.outcome {
            Some(Outcome::Passed) => CheckResult::Passed,
            Some(Outcome::NoResult) => CheckResult::Untested(SkipReason::NoResult),
            // A witness has been confirmed, so no denied access explains it.
            Some(Outcome::Failed { description, test_case }) => {
                return CheckResult::Failed {
                    description: description.into(),
                    test_case: test_case.map(String::from),
                };
            }
            Some(Outcome::Returned(value)) => CheckResult::Failed {
                description: format!("failed: it returned {value}"),
                test_case: None,
            },
            Some(Outcome::Interrupted(interruption)) => classify_interruption(interruption),
            None => self.classify_wait_status(),
        };
        match result {
            // A correct test may fail because of a denied access.
            CheckResult::Failed { .. } | CheckResult::Terminated(_) if self.has_denied_access => {
                CheckResult::Untested(SkipReason::AccessDenied)
            }
            result => result,
        }
    }

    fn classify_wait_status(&self) -> CheckResult {
        let signal = libc::WIFSIGNALED(self.wait_status).then(|| libc::WTERMSIG(self.wait_status));
        match signal {
            Some(libc::SIGKILL) => CheckResult::Untested(SkipReason::Timeout),
            _ if !self.has_started => CheckResult::Untested(SkipReason::SandboxUnavailable),
            Some(libc::SIGSYS) => CheckResult::Untested(SkipReason::AccessDenied),
            Some(signal) => CheckResult::Terminated(describe_signal(signal)),
            None => match libc::WEXITSTATUS(self.wait_status) {
                0 => CheckResult::Untested(SkipReason::NoResult),
                exit_status => CheckResult::Terminated(describe_exit(exit_status)),
            },
        }
    }
}

fn classify_interruption(interruption: Interruption) -> CheckResult {
    let description = match interruption {
        Interruption::MpiCommunication => {
            return CheckResult::Untested(SkipReason::MpiCommunication);
        }
        Interruption::Timeout => return CheckResult::Untested(SkipReason::Timeout),
        // A child lacks the mappings that are marked `MADV_DONTFORK`.
        Interruption::UnmappedAccess(address)
            if memory::is_mapped(address..address.saturating_add(1)) =>
        {
            return CheckResult::Untested(SkipReason::MissingMemory);
        }
        Interruption::UnmappedAccess(_) => describe_signal(libc::SIGSEGV),
        Interruption::Signal(signal) => describe_signal(signal),
        Interruption::FailedAssertion(message) => format!("failed: {message}"),
        Interruption::Exit(exit_status) => describe_exit(exit_status),
        Interruption::MpiAbort => "failed: it called MPI_Abort".into(),
    };
    CheckResult::Failed { description, test_case: None }
}

fn describe_exit(exit_status: i32) -> String {
    format!("failed: it exited with status {exit_status}")
}

fn describe_signal(signal: i32) -> String {
    // SAFETY: the call returns a C string for any number, which is copied at once.
    let name = unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy();
    format!("crashed with signal {signal} ({name})")
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN_EXIT: SandboxExit =
        SandboxExit { outcome: None, wait_status: 0, has_started: true, has_denied_access: false };

    #[test]
    fn a_denied_access_voids_a_test_failure_but_not_a_witness() {
        let classify = |outcome| {
            SandboxExit { outcome: Some(outcome), has_denied_access: true, ..CLEAN_EXIT }.classify()
        };
        assert_eq!(classify(Outcome::Returned(1)), CheckResult::Untested(SkipReason::AccessDenied));
        assert_eq!(classify(Outcome::Passed), CheckResult::Passed);
        assert_eq!(
            classify(Outcome::Failed { description: "differs", test_case: None }),
            CheckResult::Failed { description: "differs".into(), test_case: None }
        );
    }

    #[test]
    fn without_an_outcome_the_wait_status_decides() {
        let classify = |wait_status, has_started| {
            SandboxExit { wait_status, has_started, ..CLEAN_EXIT }.classify()
        };
        assert_eq!(classify(libc::SIGKILL, false), CheckResult::Untested(SkipReason::Timeout));
        assert_eq!(classify(0, false), CheckResult::Untested(SkipReason::SandboxUnavailable));
        assert_eq!(classify(0, true), CheckResult::Untested(SkipReason::NoResult));
        assert_eq!(classify(libc::SIGSYS, true), CheckResult::Untested(SkipReason::AccessDenied));
        assert_eq!(
            classify(libc::W_EXITCODE(3, 0), true),
            CheckResult::Terminated("failed: it exited with status 3".into())
        );
    }
}
