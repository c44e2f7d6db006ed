//! Why a sweep without a finding is not a pass.

use crate::termination::Termination;
use crate::text::format_count;

#[derive(Debug, thiserror::Error)]
pub enum SweepError {
    #[error("interrupted after {}", format_count(*.0, "launch"))]
    Interrupted(u64),
    /// One explanation for each part of the command that has no verdict.
    #[error("{}", .0.join("\n").trim_end())]
    Untested(Vec<String>),
    #[error("--time ran out before any perturbed launch, so nothing was tested")]
    NoPerturbedLaunch,
    #[error(
        "launch {launch_number} started no MPI job, and the command \
         {termination}. {advice}\n{stderr_tail}"
    )]
    NoJobInLaterLaunch {
        launch_number: u64,
        termination: Termination,
        advice: String,
        stderr_tail: String,
    },
    #[error("these directories hold no finished shard")]
    NoShards,
    #[error("shard {index}/{count} is missing, or has not finished")]
    ShardMissing { index: u64, count: u64 },
    #[error("shard {index}/{count}: {message}")]
    ShardFailed { index: u64, count: u64, message: String },
}
