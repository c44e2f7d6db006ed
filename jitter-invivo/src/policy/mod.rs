//! When a rank forks a check of its live state, after Murphy, Kaiser, Vo and Chu's Invite.
#![forbid(unsafe_code)]

mod budget;
mod fork_safety;
mod mark;
mod sampling;
mod statistics;

pub use budget::TimeBudget;
pub use fork_safety::is_fork_unsafe_for_rdma;
pub use mark::{Mark, NextAttempt};
pub use sampling::{ReductionSampler, SamplingRate};
pub use statistics::{CheckStatistics, SkipReason};
