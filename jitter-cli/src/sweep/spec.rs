//! Starts or resumes a sweep, and cleans up after it.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jitter_config::Config;
use serde::{Deserialize, Serialize};

use super::driver::SweepOutcome;
use super::merge::save_shard;
use super::options::{SweepOptions, WORK_DIRECTORY};
use super::state::Sweep;
use super::summary::Summary;
use super::triage::INCONCLUSIVE_PREFIX;
use crate::console::log;
use crate::error::{FileError, UsageError};
use crate::executor::LaunchOptions;
use crate::finding::layout::{FINDING_PREFIX, list_sweep_candidates};
use crate::process::{CtrlCAction, install_signal_handlers};
use crate::storage::{create_numbered_directory, list_numbered_directories, read_json, write_json};
use crate::text::format_subcommand;

/// Starts the name of a directory that keeps the findings of an interrupted attempt.
const STOPPED_PREFIX: &str = "stopped";

fn get_spec_path(sweep_directory: &Path) -> PathBuf {
    sweep_directory.join(WORK_DIRECTORY).join("sweep.json")
}

/// What is needed to start a sweep, or to restart it.
#[derive(Serialize, Deserialize)]
pub struct SweepSpec {
    pub options: SweepOptions,
    #[serde(rename = "launcher")]
    pub launch_options: LaunchOptions,
    /// The user's config when the sweep first started.
    #[serde(rename = "settings")]
    pub config_toml: String,
}

impl SweepSpec {
    /// Loads the unfinished sweep in `directory`, or else the latest one below it.
    pub fn load_unfinished(directory: &Path) -> Result<Self> {
        let sweep_directory = list_sweep_candidates(directory)
            .rfind(|candidate| get_spec_path(candidate).exists())
            .with_context(|| UsageError::NoUnfinishedSweep(directory.into()))?;
        let mut spec: Self = read_json(&get_spec_path(&sweep_directory))?;
        spec.options.directory = sweep_directory;
        spec.launch_options.locate_library()?;
        Ok(spec)
    }

    /// Runs the sweep, and removes the files that are no longer needed.
    pub fn run_sweep(self) -> Result<Summary> {
        let _lock = self.options.slurm.is_some().then(|| self.make_resumable()).transpose()?;
        let directory = self.options.directory.clone();
        let shard = self.options.shard;
        let argv = self.launch_options.command.argv.clone();
        let config = Config::parse("the sweep's settings", &self.config_toml)?;
        install_signal_handlers(CtrlCAction::Interrupt)?;
        let SweepOutcome { summary, is_resumable } =
            Sweep::new(self.options, self.launch_options, config)?.run_to_completion();
        if let Some(shard) = shard {
            save_shard(&directory, shard, argv, &summary)?;
        } else if is_resumable {
            log!("stopped; go on with: {}", format_subcommand("resume", &directory));
        } else {
            let has_results = !summary.groups.is_empty()
                || [STOPPED_PREFIX, INCONCLUSIVE_PREFIX]
                    .iter()
                    .any(|prefix| !list_numbered_directories(&directory, prefix).is_empty());
            let _ = fs::remove_dir_all(if has_results {
                directory.join(WORK_DIRECTORY)
            } else {
                directory
            });
        }
        Ok(summary)
    }

    /// Stores the spec, and returns a lock that excludes other processes from the sweep.
    fn make_resumable(&self) -> Result<File> {
        let directory = &self.options.directory;
        let work_directory = self.options.get_work_directory();
        let lock = fs::create_dir_all(&work_directory)
            .and_then(|()| File::create(work_directory.join("lock")))
            .context(FileError::WriteInDirectory(work_directory))?;
        // Any other error is ignored, because some cluster file systems have no locks.
        let is_locked = matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
        ensure!(!is_locked, UsageError::SweepLocked(directory.clone()));
        write_json(&get_spec_path(directory), self)?;

        // The stored launches will produce these findings again, and one may be half shrunk.
        let findings = list_numbered_directories(directory, FINDING_PREFIX);
        if !findings.is_empty() {
            let archive_directory = create_numbered_directory(directory, STOPPED_PREFIX)?;
            for (number, finding) in findings {
                fs::rename(finding, archive_directory.join(format!("{FINDING_PREFIX}-{number}")))?;
            }
        }
        log!("if this session is lost, go on with: {}", format_subcommand("resume", directory));
        Ok(lock)
    }
}
