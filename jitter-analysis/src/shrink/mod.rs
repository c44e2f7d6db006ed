//! Reduces a failing launch to the few decisions and perturbations that the failure needs.
//!
//! A *deviation* is a decision that departs from a passing launch. After one, the rank continues in
//! the passing order, minus the message that it took early. So taking the third message first is
//! one deviation, not three, and a launch with any subset of them is still fully determined.

mod cause;
mod delta_debugging;
mod execution_pair;

pub use cause::{Cause, Deviation, DeviationAspect};
pub use delta_debugging::{TrialResult, shrink_cause};
pub use execution_pair::ExecutionPair;
