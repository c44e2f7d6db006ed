//! A failure under investigation.

use jitter_analysis::shrink::{Cause, ExecutionPair};
use jitter_config::FindingKind;

use super::evidence::Evidence;
use crate::storage::Launch;
use crate::termination::Termination;
use crate::verdict::FailureSignature;

pub fn pair_executions<'a>(failing: &'a Launch, passing: &'a Launch) -> ExecutionPair<'a> {
    ExecutionPair { failing: &failing.executions, passing: &passing.executions }
}

/// A failing launch, and what is known about its cause.
#[derive(Clone)]
pub struct FailureCase {
    pub signature: FailureSignature,
    pub failing: Launch,
    pub cause: Cause,
    /// Whether `cause` is minimal.
    pub is_shrunk: bool,
    pub evidence: Evidence,
}

impl FailureCase {
    /// The case whose cause is every deviation of `failing` from `passing`.
    pub fn new(signature: FailureSignature, failing: Launch, passing: Option<&Launch>) -> Self {
        let cause = passing
            .map(|passing| pair_executions(&failing, passing).compute_cause())
            .unwrap_or_default();
        Self { signature, failing, cause, is_shrunk: false, evidence: Evidence::default() }
    }

    /// Whether it is a failure of one of the layer's checks, which needs no statistical evidence.
    pub fn is_check(&self) -> bool {
        self.signature.kind == FindingKind::Check
    }

    pub fn is_timeout(&self) -> bool {
        matches!(self.failing.termination, Termination::TimedOut(_) | Termination::RankDied(_))
    }

    /// Whether the trials do not show that the schedule decides it.
    pub fn is_inconclusive(&self) -> bool {
        !self.is_check() && self.evidence.is_inconclusive()
    }
}
