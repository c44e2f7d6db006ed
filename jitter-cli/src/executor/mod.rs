//! Runs the user's command under a plan, on this machine or through Slurm.
//!
//! - `interface`: the [`LaunchRunner`] and [`Executor`] traits, which `local` and `slurm`
//!   implement.
//! - `options`: what the launches of one command share. `timeout`: their time limits.

mod interface;
pub mod local;
mod options;
pub mod slurm;
mod timeout;

pub use interface::{Executor, FinishedLaunch, LaunchRequest, LaunchRunner};
pub use options::LaunchOptions;
pub use timeout::{Deadline, MAX_INACTIVITY_TIMEOUT, StallObserver, Timeout};
