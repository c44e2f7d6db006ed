//! The options that both modes of `jitter fuzz` share.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use crate::mpi::MpiInstallation;
use crate::profile::Profile;
use crate::runner::{LaunchLimits, Runner};

/// Which programs to generate, and where to run them.
#[derive(Clone, Debug)]
pub struct FuzzOptions {
    /// Determines the programs and the launch settings.
    pub seed: u64,
    /// The number of programs for each MPI.
    pub program_count: usize,
    /// The weights of the features.
    pub profile: Profile,
    /// Each MPI runs the same programs.
    pub mpis: Vec<MpiInstallation>,
    /// The path of `libjitter.so`, or `None` to test the MPIs alone.
    pub library: Option<PathBuf>,
    /// Whether each program also runs natively, for comparison.
    pub compare_with_native: bool,
    /// When to abort a launch.
    pub limits: LaunchLimits,
    /// The time limit for shrinking a failure.
    pub shrink_time: Duration,
    /// Holds failures and scratch files. It must be accessible to all ranks.
    pub output_directory: PathBuf,
}

impl FuzzOptions {
    pub(crate) fn create_runners(&self) -> Result<Vec<Runner>> {
        self.mpis
            .iter()
            .map(|mpi| Runner::new(mpi.clone(), &self.output_directory, self.limits))
            .collect()
    }
}
