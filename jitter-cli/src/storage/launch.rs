//! A launch, loaded from its directory.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use jitter_analysis::execution::{Execution, RankExecution, collect_perturbations};
use jitter_trace::{HeaderField, HeaderFlag, PerturbationSet, Rank, RankHeader};

use super::directory::copy_recursively;
use super::markers::describe_uninstrumented_jobs;
use super::output::{OutputStream, read_stream_tail};
use super::record::LaunchRecord;
use super::traces::load_executions;
use crate::error::FileError;
use crate::termination::Termination;

/// No rank of a launch initialized the layer.
#[derive(Debug, thiserror::Error)]
pub struct NoRanksError {
    pub termination: Termination,
    uninstrumented_jobs: BTreeSet<String>,
    pub stderr_tail: String,
}

impl fmt::Display for NoRanksError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "no rank started the layer, so nothing was tested (the command {}).\n\
             The program must call MPI_Init from a shared MPI library, not be linked statically or \
             use sessions alone, and the launcher must pass on LD_PRELOAD and JITTER_CONFIG.",
            self.termination
        )?;
        for job in &self.uninstrumented_jobs {
            write!(formatter, "\nHere {job}.")?;
        }
        if !self.stderr_tail.is_empty() {
            write!(formatter, "\nThe end of its stderr:\n{}", self.stderr_tail)?;
        }
        Ok(())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("a trace in {0} is cut short because the disk is full; make room, or record elsewhere")]
struct DiskFullError(PathBuf);

#[derive(Clone)]
pub struct Launch {
    pub directory: PathBuf,
    pub termination: Termination,
    pub seconds: f64,
    /// One for each MPI job of the command.
    pub executions: Rc<[Execution]>,
    /// As in [`LaunchRecord`].
    pub append_offsets: Vec<u64>,
}

impl Launch {
    /// Loads only the traces in `directory`. The launch counts as having exited with status 0.
    pub fn from_traces(directory: &Path) -> Result<Self> {
        Ok(Self {
            directory: directory.into(),
            termination: Termination::SUCCESS,
            seconds: 0.0,
            executions: load_executions(directory)?.into(),
            append_offsets: Vec::new(),
        })
    }

    /// Loads the launch that `record` describes. Fails if that launch tested nothing.
    pub fn from_record(directory: &Path, record: &LaunchRecord) -> Result<Self> {
        let launch = Self {
            termination: record.termination,
            seconds: record.seconds,
            append_offsets: record.append_offsets.clone(),
            ..Self::from_traces(directory)?
        };
        ensure!(
            launch.iter_headers().next().is_some(),
            NoRanksError {
                termination: record.termination,
                uninstrumented_jobs: launch.list_uninstrumented_jobs(),
                stderr_tail: read_stream_tail(directory, OutputStream::Stderr),
            }
        );
        ensure!(!launch.has_flag(HeaderFlag::DiskFull), DiskFullError(directory.into()));
        Ok(launch)
    }

    /// Loads a launch that has its `launch.json`.
    pub fn load(directory: &Path) -> Result<Self> {
        Self::from_record(directory, &LaunchRecord::load(directory)?)
    }

    /// Each rank of each job.
    pub fn enumerate_ranks(&self) -> impl Iterator<Item = (Rank, &RankExecution)> {
        self.executions.iter().flat_map(Execution::enumerate_ranks)
    }

    pub fn iter_headers(&self) -> impl Iterator<Item = &RankHeader> {
        self.enumerate_ranks().map(|(_, trace)| &trace.header)
    }

    /// Whether some rank has `flag`.
    pub fn has_flag(&self, flag: HeaderFlag) -> bool {
        self.iter_headers().any(|header| header.has_flag(flag))
    }

    /// The sum of the counter `field` over all ranks.
    pub fn sum_counter(&self, field: HeaderField) -> u64 {
        self.iter_headers().map(|header| header.get(field)).fold(0, u64::saturating_add)
    }

    /// The perturbations that changed some call.
    pub fn get_applied_perturbations(&self) -> PerturbationSet {
        collect_perturbations(&self.executions, HeaderField::AppliedPerturbations)
    }

    /// Describes each MPI job of the launch that ran without the layer.
    pub fn list_uninstrumented_jobs(&self) -> BTreeSet<String> {
        describe_uninstrumented_jobs(&self.directory)
    }

    pub fn move_to(&mut self, directory: PathBuf) -> Result<()> {
        fs::rename(&self.directory, &directory)
            .with_context(|| FileError::Write(directory.clone()))?;
        self.directory = directory;
        Ok(())
    }

    pub fn copy_to(&self, directory: &Path) -> Result<()> {
        copy_recursively(&self.directory, directory)
            .with_context(|| FileError::Write(directory.into()))
    }

    /// Removes the launch's directory. The loaded traces remain usable.
    pub fn remove_files(&self) {
        let _ = fs::remove_dir_all(&self.directory);
    }
}
