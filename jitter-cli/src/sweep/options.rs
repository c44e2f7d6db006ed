//! The user's options for a sweep.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::shard::Shard;
use crate::compare::CompareRules;
use crate::executor::slurm::SlurmOptions;

/// The value of [`SweepOptions::max_launches`] when only `--time` limits the sweep.
pub const UNLIMITED_LAUNCHES: u64 = u64::MAX;
/// The subdirectory of a sweep that holds its launches.
pub const WORK_DIRECTORY: &str = "work";

/// Stored in `sweep.json`.
#[derive(Serialize, Deserialize)]
pub struct SweepOptions {
    #[serde(rename = "runs")]
    pub max_launches: u64,
    #[serde(rename = "time")]
    pub time_limit: Option<Duration>,
    #[serde(rename = "jobs")]
    pub concurrency: usize,
    pub timeout: Option<Duration>,
    pub keep_going: bool,
    #[serde(rename = "shrink")]
    pub should_shrink: bool,
    pub shrink_time: Option<Duration>,
    #[serde(rename = "compare")]
    pub compare_rules: Option<CompareRules>,
    pub seed: u64,
    pub slurm: Option<SlurmOptions>,
    pub shard: Option<Shard>,
    /// The sweep's own directory.
    #[serde(rename = "folder")]
    pub directory: PathBuf,
    /// Whether stdout is reserved for JSON.
    #[serde(rename = "quiet")]
    pub is_json: bool,
}

impl SweepOptions {
    pub fn get_work_directory(&self) -> PathBuf {
        self.directory.join(WORK_DIRECTORY)
    }
}
