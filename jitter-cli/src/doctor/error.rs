//! What `jitter doctor` can find wrong.

use std::path::PathBuf;

use crate::termination::Termination;
use crate::text::format_count;

#[derive(Debug, thiserror::Error)]
pub enum DoctorError {
    #[error("cannot find {0}")]
    LauncherNotFound(String),
    #[error("no MPI launcher is on PATH")]
    NoLauncher,
    #[error("this MPI has an ABI that jitter does not know")]
    UnknownAbi,
    #[error(
        "{0} is linked statically, or has its MPI linked in statically, so no preload can \
         reach its MPI calls; link it against a shared MPI library"
    )]
    StaticProgram(PathBuf),
    #[error(
        "{0} is set-user-ID or set-group-ID, so the loader may ignore LD_PRELOAD; \
         test a copy without those bits"
    )]
    PrivilegedProgram(PathBuf),
    #[error("{command} {termination}; every node must see {executable}\n{stderr_tail}")]
    ProbeFailed {
        command: String,
        termination: Termination,
        executable: PathBuf,
        stderr_tail: String,
    },
    #[error("the launcher started no rank; give it without a program")]
    NoRanks,
    /// One line for each problem that some ranks reported.
    #[error("{}", .0.join("\n"))]
    RankProblems(Vec<String>),
    #[error(
        "the {rank_count} ranks started as {}, so the launcher does not belong to this MPI; \
         use the MPI's own, or give srun the right --mpi",
        format_count(*job_count, "separate job")
    )]
    LauncherMismatch { rank_count: usize, job_count: usize },
    #[error("{0} did not start")]
    InitFailed(PathBuf),
}
