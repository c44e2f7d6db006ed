//! Error types that several modules share.

use std::path::PathBuf;

/// An invalid command line or config. The command exits with status 2.
#[derive(Debug, thiserror::Error)]
pub enum UsageError {
    #[error("{0} is not a directory")]
    NotADirectory(PathBuf),
    #[error("{0} exists and is left as it is; `jitter init -` prints the defaults")]
    ConfigExists(PathBuf),
    #[error("{0} holds no finding; `jitter sweep` makes them")]
    NoFinding(PathBuf),
    #[error("{0} holds no finding and no trace; `jitter sweep` and `jitter run --trace` make them")]
    NoFindingOrTrace(PathBuf),
    #[error(
        "this trace does not hold its command; give it after --, as in: \
         jitter replay DIR -- mpirun -n 4 ./app"
    )]
    NoRecordedCommand,
    #[error("the trace is of {recorded} ranks, and the command started {started}")]
    RankCountMismatch { recorded: usize, started: usize },
    #[error("--tolerance must be at least 0 and below 1")]
    ToleranceOutOfRange,
    #[error("--compare FILE needs --jobs 1, because launches would overwrite each other's file")]
    ConcurrentFileComparison,
    #[error("--compare {0}: the command wrote no such file")]
    ComparedFileMissing(PathBuf),
    #[error("--ignore {pattern:?}: {error}")]
    InvalidIgnorePattern { pattern: String, error: regex::Error },
    #[error("the settings turn every perturbation off, so a sweep would test nothing")]
    NoPerturbations,
    #[error("[scope] leaves out every call that this program makes, so nothing was perturbed")]
    EmptyScope,
    #[error("over 256 MiB of input is piped in; give it as a file, with <")]
    PipedInputTooLarge,
    #[error("--sbatch {0:?} has an unclosed quote")]
    UnclosedSbatchQuote(String),
    #[error("name the cluster in SLURM_CLUSTERS, which squeue and scancel follow too")]
    SbatchClusterOption,
    #[error("{0} holds no unfinished Slurm sweep")]
    NoUnfinishedSweep(PathBuf),
    #[error("the sweep in {0} is still running")]
    SweepLocked(PathBuf),
    #[error("{0} and {1} are from different sweeps; name only one sweep's directories")]
    MixedSweeps(PathBuf, PathBuf),
    /// An option that another crate has rejected.
    #[error("{0:#}")]
    InvalidOption(anyhow::Error),
}

/// The context of a failed file operation.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("cannot read {0}")]
    Read(PathBuf),
    #[error("cannot write {0}")]
    Write(PathBuf),
    #[error("cannot write in {0}")]
    WriteInDirectory(PathBuf),
}

/// A signal ended the command's only launch.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct InterruptedError;
