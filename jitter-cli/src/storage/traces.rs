//! The traces of a launch: one directory for each MPI job, with one file for each rank.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jitter_analysis::execution::{CollectiveMismatch, Execution, RankExecution};
use jitter_config::Config;
use jitter_trace::journal::{self, Journal};
use jitter_trace::{
    CONFIG_FILE, CheckFailure, HEADER_BYTES, HeaderField, Rank, RankHeader,
    format_job_directory_name, format_trace_file_name,
};

use crate::error::FileError;

#[derive(Debug, thiserror::Error)]
enum TraceDirectoryError {
    #[error("{0} holds no trace")]
    NoTrace(PathBuf),
    #[error("the traces in {0} are not those of one job")]
    InconsistentRanks(PathBuf),
    /// Unlike an error in the user's own config, this is not a usage error.
    #[error("{0}")]
    InvalidConfig(jitter_config::ConfigError),
}

/// The job directories in `directory`, which may itself be one.
fn list_job_directories(directory: &Path) -> Vec<PathBuf> {
    if directory.join(format_trace_file_name(Rank(0))).exists() {
        return vec![directory.into()];
    }
    (0..)
        .map(|index| directory.join(format_job_directory_name(index)))
        .take_while(|path| path.exists())
        .collect()
}

/// One execution for each job in `directory`.
pub fn load_executions(directory: &Path) -> Result<Vec<Execution>> {
    list_job_directories(directory)
        .iter()
        .map(|job_directory| load_execution(job_directory))
        .collect()
}

fn load_execution(job_directory: &Path) -> Result<Execution> {
    let mut ranks: Vec<RankExecution> = Vec::new();
    while ranks
        .first()
        .is_none_or(|first| (ranks.len() as u64) < first.header.get(HeaderField::WorldSize))
    {
        let rank = Rank(ranks.len() as u32);
        let path = job_directory.join(format_trace_file_name(rank));
        let file = match File::open(&path) {
            // The launch terminated while this job was initializing.
            Err(_) if !has_events(job_directory)? => return Ok(Execution::default()),
            file => file.with_context(|| FileError::Read(path.clone()))?,
        };
        let mut trace = RankExecution::from_trace(file).context(FileError::Read(path))?;
        let journal_path = journal::get_path(job_directory, rank);
        let journal = Journal::from_file(&journal_path, trace.header.version())
            .context(FileError::Read(journal_path))?;
        trace.add_check_failures(journal.failures);
        ranks.push(trace);
    }
    let mut execution = Execution::new(ranks)
        .with_context(|| TraceDirectoryError::InconsistentRanks(job_directory.into()))?;
    add_mismatch_failures(&mut execution);
    Ok(execution)
}

/// Whether some file in `job_directory`, other than the config, holds more than a trace header.
fn has_events(job_directory: &Path) -> Result<bool> {
    let has_records = |entry: fs::DirEntry| {
        let header_size =
            read_header(&entry.path()).map_or(HEADER_BYTES, |header| header.to_bytes().len());
        entry.file_name() != CONFIG_FILE
            && entry.metadata().is_ok_and(|metadata| metadata.len() > header_size as u64)
    };
    Ok(fs::read_dir(job_directory)?.flatten().any(has_records))
}

/// Reports a collective mismatch as a check failure of both ranks.
fn add_mismatch_failures(execution: &mut Execution) {
    let Some(CollectiveMismatch { calls: [first, second] }) = &execution.collective_mismatch else {
        return;
    };
    for (own, other) in [(first, second), (second, first)] {
        execution.ranks[own.rank.as_usize()].check_failures.push(CheckFailure {
            name: CollectiveMismatch::CHECK_NAME.into(),
            message: format!(
                "it calls {} where rank {} calls {} on the same communicator",
                own.function, other.rank, other.function
            ),
            sites: vec![own.site],
        });
    }
}

fn read_header(path: &Path) -> Option<RankHeader> {
    RankHeader::read_from(File::open(path).ok()?).ok()
}

/// By job, the header of each rank that has started. The launch may still be running.
pub fn read_headers(directory: &Path) -> Vec<Vec<RankHeader>> {
    (0..)
        .map_while(|index| fs::read_dir(directory.join(format_job_directory_name(index))).ok())
        .map(|entries| entries.flatten().filter_map(|entry| read_header(&entry.path())).collect())
        .collect()
}

/// The config that the first job in `directory` ran with.
pub fn load_config(directory: &Path) -> Result<Config> {
    let job_directories = list_job_directories(directory);
    let job_directory =
        job_directories.first().with_context(|| TraceDirectoryError::NoTrace(directory.into()))?;
    Ok(Config::load(Some(&job_directory.join(CONFIG_FILE)))
        .map_err(TraceDirectoryError::InvalidConfig)?)
}

/// The seed that the first job in `directory` ran with.
pub fn load_seed(directory: &Path) -> Result<u64> {
    Ok(load_config(directory)?.seed.map_or(0, |seed| seed.0))
}
