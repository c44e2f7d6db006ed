//! Checks that run in a forked sandbox of a live rank: the macros of `jitter.h`, and the laws of
//! user operations. Each module uses only those listed after it.
//!
//! - `entry`: the one export behind `jitter.h`. `lifecycle`: `MPI_Init` and `MPI_Finalize`.
//! - `host_access`: when a macro may use the rank's state.
//! - `checks`: each kind of check, from sampling to the code that runs in the sandbox.
//! - `runner`: admits checks, and collects their results. `findings`: reports failures.
//! - `sandbox`: the isolated child process.
//! - `context`, `host`: what the host library supplies. `mailbox`: gathers operands on a node.
//! - `policy`: when to check. `search`: finds an order that changes a result. Neither uses MPI.
//!
//! `jitter.h` may be used on any thread, so this crate has its own locks. The order is the host's
//! state, then the runner, then the findings.
#![cfg(target_os = "linux")]
#![deny(unsafe_code)]

mod checks;
mod context;
mod entry;
mod findings;
#[cfg(test)]
mod golden_tests;
mod host;
mod host_access;
mod lifecycle;
mod mailbox;
mod policy;
mod runner;
mod sandbox;
mod search;

pub use checks::{is_checking_operations, sample_reduction};
pub use host::{CheckLocation, HostCallbacks, Reduction, ReductionHost};
pub use lifecycle::{Setup, finalize, initialize};
pub use mailbox::Mailbox;
pub use runner::list_other_program_threads;
