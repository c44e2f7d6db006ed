//! Counts the checks without a verdict, which must not be mistaken for checks that passed.

use std::collections::BTreeMap;
use std::fmt;

/// Why a sampled check has no verdict. A rank's summary lists the reasons in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum SkipReason {
    #[error("it was due before MPI_Init")]
    BeforeInit,
    #[error("the program has threads of its own (invivo.with_threads)")]
    ProgramThreads,
    #[error("this RDMA set-up makes a fork unsafe")]
    UnsafeRdma,
    #[error("the time for checks was spent (invivo.max_overhead)")]
    OverheadLimit,
    #[error("other checks were running (invivo.max_concurrent)")]
    ConcurrencyLimit,
    #[error("the system refused a sandbox")]
    SandboxUnavailable,
    #[error("it was stopped at its time limit (invivo.time_limit)")]
    Timeout,
    #[error("it tried to communicate through MPI")]
    MpiCommunication,
    #[error("it failed after the sandbox had kept it from a file or process")]
    AccessDenied,
    #[error("it needs memory that a fork does not copy")]
    MissingMemory,
    #[error("this node has no second operand, or an element is too large")]
    NoOperands,
    #[error("the function gave no result for any input")]
    NoResult,
}

impl SkipReason {
    /// Whether the user's settings ask for such skips, so that they need no warning.
    pub fn is_configured_limit(self) -> bool {
        matches!(self, Self::OverheadLimit | Self::ConcurrencyLimit)
    }

    /// Whether another attempt at the same check would only waste the job's time.
    pub fn is_permanent(self) -> bool {
        matches!(self, Self::Timeout | Self::SandboxUnavailable)
    }
}

/// The counts of one rank's checks.
pub struct CheckStatistics {
    /// The number of checks with a verdict.
    pub tested_count: u64,
    skip_counts: BTreeMap<SkipReason, u64>,
}

impl CheckStatistics {
    pub const fn new() -> Self {
        Self { tested_count: 0, skip_counts: BTreeMap::new() }
    }

    /// Counts a check without a verdict. Returns whether it is the first with this `reason`.
    pub fn record_skip(&mut self, reason: SkipReason) -> bool {
        let count = self.skip_counts.entry(reason).or_default();
        *count += 1;
        *count == 1
    }

    pub fn count_untested(&self) -> u64 {
        self.skip_counts.values().sum()
    }

    /// Whether the summary is printed even without `counters = true`.
    pub fn needs_warning(&self) -> bool {
        self.skip_counts
            .keys()
            .any(|reason| !reason.is_configured_limit() || self.tested_count == 0)
    }
}

impl fmt::Display for CheckStatistics {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let untested_count = self.count_untested();
        write!(formatter, "in vivo checks: {} done, {untested_count} not", self.tested_count)?;
        for (reason, count) in &self.skip_counts {
            write!(formatter, "; {count} because {reason}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_configured_limit_warns_only_if_no_check_ran() {
        let mut statistics = CheckStatistics::new();
        assert!(!statistics.needs_warning());
        assert!(statistics.record_skip(SkipReason::OverheadLimit));
        assert!(!statistics.record_skip(SkipReason::OverheadLimit));
        assert!(statistics.needs_warning());
        statistics.tested_count = 1;
        assert!(!statistics.needs_warning());
        statistics.record_skip(SkipReason::ProgramThreads);
        assert!(statistics.needs_warning());
        assert_eq!(statistics.count_untested(), 3);
    }
}
