//! One source is picked only when there is no other, which lets the rest run whole phases ahead
//! of it. Consecutive seeds starve consecutive ranks.

use jitter_trace::{Rank, SeededRng};

use super::interface::{DecisionPoint, Strategy};
use super::random::Random;

pub struct Starve {
    starved: u32,
    slows_own_sends: bool,
    /// Orders the other candidates.
    random: Random,
}

impl Starve {
    pub fn new(seed: u64, rank: Rank, world_size: u32) -> Self {
        let starved = (seed % u64::from(world_size)) as u32;
        Self { starved, slows_own_sends: false, random: Random { rng: SeededRng(seed), rank } }
    }

    /// Also has the starved rank delay its sends.
    pub fn with_slow_sends(self) -> Self {
        Self { slows_own_sends: self.random.rank.0 == self.starved, ..self }
    }
}

impl Strategy for Starve {
    fn pick_candidate(&mut self, decision: &DecisionPoint) -> usize {
        decision.find_highest(|candidate| match candidate == self.starved {
            true => 0,
            false => self.random.get_priority(decision.point, candidate),
        })
    }

    fn has_higher_priority_than(&self, decision: &DecisionPoint, _absent_candidate: u32) -> bool {
        decision.candidates.iter().any(|&candidate| candidate != self.starved)
    }

    fn slows_own_sends(&self) -> bool {
        self.slows_own_sends
    }
}
