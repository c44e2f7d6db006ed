//! The reference oracle: decides whether the MPI standard allows what the ranks observed.
//!
//! Its only inputs are the program and the logs; it knows nothing of jitter or of the generator.
//! [`check`] runs three stages. [`requests`] tracks each rank's requests. [`matching`] determines
//! which message each receive matched, and compares the buffers with [`data`]. [`model`] executes
//! the program abstractly, to decide whether that matching is feasible; it can also enumerate all
//! feasible matchings.

mod check;
mod data;
mod matching;
mod model;
mod requests;
#[cfg(test)]
mod tests;
mod violation;

pub(crate) use check::{RunResult, check_launch};
pub(crate) use model::{Matching, Model};
pub use violation::{Rule, Violation};
