//! The errors of launching through Slurm.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum SlurmError {
    #[error("cannot start Slurm's {0}")]
    Spawn(&'static str),
    #[error("{program} failed: {stderr}")]
    CommandFailed { program: &'static str, stderr: String },
    #[error("scontrol does not know job {0}")]
    UnknownJob(String),
    #[error(
        "Slurm ended {job_name} {attempt_count} times before a launch was over. Its time limit \
         must outlast a launch, and the compute nodes must see this jitter and \
         {spool_directory}.\n{log_tail}"
    )]
    TooManyAttempts {
        job_name: String,
        attempt_count: u32,
        spool_directory: PathBuf,
        log_tail: String,
    },
    #[error("cannot write the journal")]
    WriteJournal,
    #[error("the response to request {0} holds no launch")]
    EmptyResponse(u64),
    /// An error on the compute node, with its message.
    #[error("{0}")]
    Remote(String),
    #[error("this is no task of the array")]
    NotAnArrayTask,
    #[error("Slurm ended or suspended the job during the launch")]
    Preempted,
}
