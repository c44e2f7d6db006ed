//! The order that MPI guarantees between the steps of an execution.
//!
//! `relation` is the only definition of its edges. Three queries are built on it:
//!
//! | Query | Answers | Cost |
//! |---|---|---|
//! | [`traverse`] | One legal order of all steps, or where the job stalls | Linear |
//! | [`traverse_with_clocks`] | For every step, a lower bound on what precedes it | Linear |
//! | [`DependentSet`] | For one step or decision, everything that follows it | Linear for each |

mod dependent_set;
mod relation;
mod traversal;
mod vector_clock;

pub use dependent_set::DependentSet;
pub use relation::{Prerequisite, Semantics, get_prerequisite, must_match_after};
pub use traversal::traverse;
pub use vector_clock::{VectorClock, traverse_with_clocks};
