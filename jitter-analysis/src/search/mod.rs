//! Plans each launch of a sweep from the traces of the earlier ones.
//!
//! The first launch is unperturbed. If its trace shows that it relied on buffering, the second
//! removes the buffering; the next reverses every order at once. Then the `explorer` reverses
//! single races. Where the matchings are too many, or are not the only nondeterminism, it
//! alternates with random launches that vary the strategy, the perturbations and the delay scale.

mod coverage;
mod decision_table;
mod explorer;
mod plan;
mod planner;
mod random_launch;
mod sources;
mod stall;

pub use coverage::{Coverage, IncompleteReason};
pub use plan::{Divergence, Plan, Schedule, build_schedule};
pub use planner::{LaunchOutcome, NextAction, Search};
pub use sources::{NondeterminismSource, SourceCoverage, find_uncontrolled_sources};
