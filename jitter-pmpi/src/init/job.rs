//! What rank 0 prepares for the whole job.

use std::io;
use std::path::{Path, PathBuf};

use jitter_config::{SEED_VAR, Seed};
use jitter_mpi_sys::{get_library, os};
use jitter_trace::{CONFIG_FILE, format_job_directory_name};
use serde::{Deserialize, Serialize};

use crate::diagnostics::{UNTESTED_STATUS, USAGE_STATUS};
use crate::pnmpi;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What rank 0 tells the others.
#[derive(Serialize, Deserialize)]
pub struct InitBroadcast {
    pub version: String,
    /// The settings as TOML, with their seed.
    pub config: String,
    /// Names the shared memory.
    pub job_id: u128,
    /// The index of the job among those of its launch.
    pub job_index: u32,
    pub has_stacked_tool: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error(transparent)]
    InvalidConfig(Box<dyn std::error::Error>),
    #[error("trace: {0}")]
    InvalidTracePath(io::Error),
    #[error(transparent)]
    NoRandomness(#[from] getrandom::Error),
    #[error("cannot record in {}: {source}", directory.display())]
    CannotRecord { directory: PathBuf, source: io::Error },
}

impl JobError {
    pub fn get_exit_status(&self) -> i32 {
        match self {
            Self::InvalidConfig(_) | Self::InvalidTracePath(_) => USAGE_STATUS,
            Self::NoRandomness(_) | Self::CannotRecord { .. } => UNTESTED_STATUS,
        }
    }
}

pub fn prepare_job() -> Result<InitBroadcast, JobError> {
    let mut config =
        pnmpi::resolve_config().map_err(|error| JobError::InvalidConfig(error.into()))?;
    if config.needs_seed() {
        let seed = Seed::from_random_bits(getrandom::u64()?);
        os::log_line(format_args!("seed {0} (set {SEED_VAR}={0} to repeat it)", seed.0));
        config.seed = Some(seed);
    }
    if let Some(directory) = &mut config.trace {
        *directory = std::path::absolute(&*directory).map_err(JobError::InvalidTracePath)?;
    }
    let config_text = config.to_toml().map_err(|error| JobError::InvalidConfig(error.into()))?;
    let job_index = match config.trace {
        Some(directory) => create_job_directory(&directory, &config_text)
            .map_err(|source| JobError::CannotRecord { directory, source })?,
        None => 0,
    };
    Ok(InitBroadcast {
        version: VERSION.into(),
        config: config_text,
        job_id: u128::from(getrandom::u64()?) << 64 | u128::from(getrandom::u64()?),
        job_index,
        has_stacked_tool: get_library().has_stacked_tool,
    })
}

/// Creates the first job directory that does not exist, so that no trace is ever overwritten.
fn create_job_directory(trace_directory: &Path, config_text: &str) -> io::Result<u32> {
    std::fs::create_dir_all(trace_directory)?;
    let mut job_index = 0;
    loop {
        let directory = trace_directory.join(format_job_directory_name(job_index));
        match std::fs::create_dir(&directory) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => job_index += 1,
            result => {
                result?;
                std::fs::write(directory.join(CONFIG_FILE), config_text)?;
                return Ok(job_index);
            }
        }
    }
}
