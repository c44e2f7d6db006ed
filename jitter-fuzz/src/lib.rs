//! Checks that jitter, and the MPI beneath it, produce only runs that the MPI standard allows.
//!
//! The method is SparkFuzz's: weighted random programs, random settings, and a reference oracle.
//! Each group of modules depends only on those below it.
//!
//! - `campaign`, `reach`: the two modes of `jitter fuzz`, configured by `options`.
//! - `failure`, `shrink`: minimizing, storing and replaying an illegal run.
//! - `runner`, `settings`, `mpi`: launching programs on an installed MPI.
//! - `oracle`, `log`: what the ranks observed, and whether that was legal.
//! - `codegen`, with `c/`: a program as input to a C interpreter, or as a standalone C file.
//! - `generate`, `profile`: programs that are correct by construction, and the feature weights.
//! - `program`, `datatype`, `feature`, `id`: the representation of a program.

#![forbid(unsafe_code)]

mod campaign;
mod codegen;
mod datatype;
mod failure;
mod feature;
mod generate;
#[cfg(test)]
mod golden_tests;
mod id;
mod log;
mod mpi;
mod options;
mod oracle;
mod profile;
mod program;
mod reach;
mod runner;
mod settings;
mod shrink;

pub use campaign::{CampaignReport, run_campaign};
pub use failure::{Failure, replay_failure};
pub use feature::FeatureCounts;
pub use mpi::{MpiInstallation, MpiNotFoundError};
pub use options::FuzzOptions;
pub use oracle::{Rule, Violation};
pub use profile::{DEFAULT_PROFILE, Profile, ProfileError};
pub use reach::{ReachReport, SweepResult, measure_reach};
pub use runner::LaunchLimits;
