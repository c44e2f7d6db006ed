//! Admits checks within the configured limits, and collects their results.

mod check;
mod overhead;
mod state;
mod supervisor;
mod threads;

pub use check::Check;
pub use supervisor::{finalize_runner, initialize_runner, record_skip, run_check};
pub use threads::list_other_program_threads;
