//! A forked copy of the rank that cannot affect the job.
//!
//! - `process`: forks a sandbox, isolates it, and reaps it.
//! - `memory`: makes shared mappings private. `files`: replaces open files.
//!   `seccomp`: denies the system calls that could act outside the process. `mpi_stubs`: replaces
//!   the MPI functions that communicate.
//! - `guarded_call`: calls the program's code, and recovers from a crash in it. `rounding`: does so
//!   under a rounding mode.
//! - `report`, `outcome`: the sandbox's result. `fork_counter`: wakes the collector thread.
#![allow(unsafe_code)]

mod files;
mod fork_counter;
mod guarded_call;
mod memory;
mod mpi_stubs;
mod outcome;
mod process;
mod report;
mod rounding;
mod seccomp;
mod system;

pub use fork_counter::ForkCounter;
pub use guarded_call::{call_guarded, fail_assertion, get_timeout_count};
pub use outcome::{CheckResult, Interruption, Outcome};
pub use process::{Sandbox, wait_for_any_exit};
pub use report::{Report, is_inside};
pub use rounding::{call_with_rounding, prepare_for_search};
pub use system::with_signals_blocked;
