//! `jitter doctor`: which MPI is installed, and whether the layer reaches every rank.
//!
//! - `checks`: the sequence of checks. `probe`: what the launcher starts instead of the program.
//! - `launcher`, `program`, `mpi_library`: those files on this machine.

mod checks;
mod error;
mod launcher;
mod mpi_library;
mod probe;
mod program;
mod search_path;

pub use checks::run_checks;
pub use probe::run_probe;
