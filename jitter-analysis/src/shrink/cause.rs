//! The differences between a failing and a passing launch.

use jitter_trace::{DecisionKind, PerturbationSet, Rank};

use crate::execution::JobIndex;

/// The part of a decision that deviates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DeviationAspect {
    /// The outcome.
    Pick,
    /// The number of misses before a poll's success.
    Timing,
}

/// A decision of the failing launch that departs from the passing one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Deviation {
    /// The job.
    pub job: JobIndex,
    /// The rank.
    pub rank: Rank,
    /// The decision's kind.
    pub kind: DecisionKind,
    /// The decision's index.
    pub index: u64,
    /// The part of the decision that deviates.
    pub aspect: DeviationAspect,
    /// The key of the call site.
    pub site_key: u64,
    /// A pick, or number of misses, to force in place of the failing launch's.
    pub replacement: Option<u32>,
}

/// A set of differences that may suffice for a failure.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cause {
    /// The deviations, sorted.
    pub deviations: Vec<Deviation>,
    /// The perturbations.
    pub perturbations: PerturbationSet,
}

impl Cause {
    /// Whether it has no deviation and no perturbation.
    pub fn is_empty(&self) -> bool {
        self.deviations.is_empty() && self.perturbations.is_empty()
    }

    /// This cause without the perturbations of `other`, and without the deviations at its sites.
    pub fn difference(&self, other: &Self) -> Self {
        let is_at_other_site = |deviation: &&Deviation| {
            other.deviations.iter().all(|excluded| excluded.site_key != deviation.site_key)
        };
        Self {
            deviations: self.deviations.iter().filter(is_at_other_site).copied().collect(),
            perturbations: self.perturbations.difference(other.perturbations),
        }
    }
}
