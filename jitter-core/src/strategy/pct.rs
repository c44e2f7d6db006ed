//! Priorities with change points, after Burckhardt, Kothari, Musuvathi and Nagarakatte,
//! "A Randomized Scheduler with Probabilistic Guarantees of Finding Bugs" (ASPLOS 2010).
//!
//! It departs from the paper in two ways. There is no central scheduler, so all ranks share the
//! initial priorities but each counts its own decisions. And the length of the run is unknown, so
//! a change point is drawn below a power of two that is drawn first.

use jitter_trace::{Rank, RngDomain, SeededRng};
use rand::Rng;

use super::interface::{DecisionPoint, Strategy};

const CHANGE_POINT_COUNT: usize = 3;
const MAX_RUN_LENGTH_LOG2: u64 = 14;

pub struct Pct {
    rng: SeededRng,
    decision_count: u64,
    change_points: [u64; CHANGE_POINT_COUNT],
    /// The sources that were picked at a change point. The last has the lowest priority of all.
    demoted: Vec<u32>,
}

impl Pct {
    pub fn new(rng: SeededRng, rank: Rank) -> Self {
        let change_points = std::array::from_fn(|index| {
            let draw_below = |bound, step| {
                rng.draw_below(bound, RngDomain::ChangePoint, &[rank.0.into(), index as u64, step])
            };
            draw_below(2 << draw_below(MAX_RUN_LENGTH_LOG2, 0), 1)
        });
        let demoted = Vec::with_capacity(CHANGE_POINT_COUNT);
        Self { rng, decision_count: 0, change_points, demoted }
    }

    fn get_priority(&self, source: u32) -> u64 {
        if let Some(age) = self.demoted.iter().rev().position(|&demoted| demoted == source) {
            return age as u64;
        }
        self.rng.derive_generator(RngDomain::Priority, &[source.into()]).next_u64() | 1 << 63
    }
}

impl Strategy for Pct {
    fn pick_candidate(&mut self, decision: &DecisionPoint) -> usize {
        let index = decision.find_highest(|source| self.get_priority(source));
        if self.change_points.contains(&self.decision_count) {
            self.demoted.push(decision.candidates[index]);
        }
        self.decision_count += 1;
        index
    }

    fn has_higher_priority_than(&self, decision: &DecisionPoint, absent_candidate: u32) -> bool {
        decision.has_higher_than(absent_candidate, |source| self.get_priority(source))
    }
}
