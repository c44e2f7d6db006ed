//! The candidate that arrived last goes first. An order and its reverse cover every pair, so this
//! is the launch to try right after the native one.

use super::interface::{DecisionPoint, Strategy};

pub struct Reverse;

impl Strategy for Reverse {
    fn pick_candidate(&mut self, decision: &DecisionPoint) -> usize {
        decision.candidates.len() - 1
    }
}
