//! Runs the program of one thread, and checks every answer that it gets.
//!
//! - `context`: its open requests, and its link to the oracle.
//! - `completion`: the calls that complete requests.
//! - `transfer`: sends, receives and probes.
//! - `steps`: the rest, and the loop over the steps.

mod completion;
mod context;
mod steps;
mod transfer;

pub use steps::run_thread;
