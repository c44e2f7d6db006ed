//! The trait of a strategy, and what priority-based strategies share.

use jitter_trace::{CallPoint, DecisionKind};

/// A decision, as a strategy sees it.
pub struct DecisionPoint<'a> {
    /// What is decided.
    pub kind: DecisionKind,
    /// The call.
    pub point: CallPoint,
    /// The sources or array indices that are ready, in order of arrival. Never empty.
    pub candidates: &'a [u32],
}

/// Picks among legal candidates. The caller is responsible for legality and fairness.
pub trait Strategy: Send {
    /// The index of the pick in `decision.candidates`. Called once for each decision.
    fn pick_candidate(&mut self, decision: &DecisionPoint) -> usize;

    /// Whether the pick would be the same if `absent_candidate` became ready. A hold ends as soon
    /// as this is true of every candidate that is absent.
    fn has_higher_priority_than(&self, _decision: &DecisionPoint, _absent_candidate: u32) -> bool {
        false
    }

    /// Whether this rank's sends should be delayed more than the other ranks'.
    fn slows_own_sends(&self) -> bool {
        false
    }
}

impl DecisionPoint<'_> {
    /// The index of the candidate with the highest priority.
    pub(super) fn find_highest(&self, get_priority: impl Fn(u32) -> u64) -> usize {
        let indices = 0..self.candidates.len();
        indices.max_by_key(|&index| get_priority(self.candidates[index])).unwrap_or(0)
    }

    /// Whether some candidate has a higher priority than `other`.
    pub(super) fn has_higher_than(&self, other: u32, get_priority: impl Fn(u32) -> u64) -> bool {
        let threshold = get_priority(other);
        self.candidates.iter().any(|&candidate| get_priority(candidate) > threshold)
    }
}
