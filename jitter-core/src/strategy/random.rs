//! Each decision is uniform among its candidates, and independent of the others.

use jitter_trace::{CallPoint, Rank, RngDomain, SeededRng};
use rand::Rng;

use super::interface::{DecisionPoint, Strategy};

pub struct Random {
    pub rng: SeededRng,
    pub rank: Rank,
}

impl Random {
    /// Drawing a priority for each candidate, and not one index, lets a hold end early.
    pub fn get_priority(&self, point: CallPoint, candidate: u32) -> u64 {
        let key = [self.rank.0.into(), point.site.key, point.occurrence, candidate.into()];
        self.rng.derive_generator(RngDomain::Pick, &key).next_u64()
    }
}

impl Strategy for Random {
    fn pick_candidate(&mut self, decision: &DecisionPoint) -> usize {
        decision.find_highest(|candidate| self.get_priority(decision.point, candidate))
    }

    fn has_higher_priority_than(&self, decision: &DecisionPoint, absent_candidate: u32) -> bool {
        let get_priority = |candidate| self.get_priority(decision.point, candidate);
        decision.has_higher_than(absent_candidate, get_priority)
    }
}
