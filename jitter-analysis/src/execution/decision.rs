//! The recorded outcomes that depended on order.

use std::ops::Range;

use jitter_trace::{DecisionKind, ForcedDecision, Picks, PollMisses, SiteId, Timing};

use super::ids::{OperationIndex, StepIndex};

/// An outcome that depended on order.
#[derive(Clone, Debug)]
pub struct Decision {
    /// The kind.
    pub kind: DecisionKind,
    /// Whether the config allowed perturbing it.
    pub in_scope: bool,
    /// The index among the rank's decisions of `kind`.
    pub index: u64,
    /// The call site on its rank.
    pub site: SiteId,
    /// The outcome. Never empty.
    pub picks: Picks,
    /// The polls that missed before it.
    pub misses: PollMisses,
    /// In a full trace, the receive or probe that it decided, or the first request reported.
    pub operation: Option<OperationIndex>,
    /// The first step of its rank after it.
    pub next_step: StepIndex,
    /// Its range of the rank's candidates.
    pub(super) candidates: Range<u32>,
}

impl Decision {
    /// Forces the same outcome after the same number of misses.
    pub fn to_exact_forced(&self) -> ForcedDecision {
        let timing =
            if self.kind.has_misses() { Timing::Exactly(self.misses.count) } else { Timing::Free };
        self.to_forced(timing)
    }

    /// Forces the same outcome with `timing`.
    pub fn to_forced(&self, timing: Timing) -> ForcedDecision {
        let picks = if self.kind.has_picks() { self.picks.clone() } else { Picks::new() };
        ForcedDecision { kind: self.kind, index: self.index, picks, timing }
    }

    /// The misses before it. If there were none, the site is the decision's own.
    pub fn to_miss_sequence(&self) -> MissSequence {
        let PollMisses { count, site, .. } = self.misses;
        let site = if count > 0 { site } else { self.site };
        MissSequence { kind: self.kind, index: self.index, count, site }
    }
}

/// A request in the array of an any or some call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Candidate {
    /// The request's operation.
    pub operation: OperationIndex,
    /// Its index in the array.
    pub array_index: u32,
}

/// The consecutive misses before one success of a poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MissSequence {
    /// The kind of the success.
    pub kind: DecisionKind,
    /// The index that the success has, or would have had.
    pub index: u64,
    /// The number of misses.
    pub count: u32,
    /// The site of the poll. A trace that reached its limit may not define it.
    pub site: SiteId,
}
