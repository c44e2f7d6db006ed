//! What jitter computes between launches. Each module uses only those listed before it.
//!
//! - [`execution`]: one MPI job, rebuilt from the traces of its ranks.
//! - [`happens_before`]: the order that MPI guarantees between the steps of an execution.
//! - [`races`]: the other messages and requests that each decision could have taken.
//! - [`search`]: the plan for the next launch, and what the launches have covered.
//! - [`shrink`]: the few decisions that a failure needs.
//!
//! Results are typed values. The command turns them into messages.
#![forbid(unsafe_code)]

pub mod execution;
pub mod happens_before;
pub mod races;
pub mod search;
pub mod shrink;
