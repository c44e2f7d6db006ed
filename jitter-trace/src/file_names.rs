//! The names of the files that the library and the command exchange.

use crate::ids::Rank;

/// The file in a job directory that holds the config that the job ran with.
pub const CONFIG_FILE: &str = "config.toml";
/// The file in a trace directory that holds the reason why the library stopped a job.
pub const STOP_FILE: &str = "stopped";
/// The content of [`STOP_FILE`] after a proven deadlock.
pub const STOP_DEADLOCK: &str = "deadlock";
/// The prefix of the files in a trace directory that each describe a process which used MPI
/// without initializing the library.
pub const UNINSTRUMENTED_PREFIX: &str = "uninstrumented-";
/// The file whose content [`HeaderField::HostHash`](crate::HeaderField::HostHash) is a hash of.
pub const HOST_NAME_FILE: &str = "/proc/sys/kernel/hostname";

/// The name of the directory of a launch's MPI job with `job_index`.
pub fn format_job_directory_name(job_index: u32) -> String {
    format!("job-{job_index}")
}

/// The name of the trace of `rank` in a job directory.
pub fn format_trace_file_name(rank: Rank) -> String {
    format!("rank-{rank}.trace")
}

/// The name of the journal of `rank` in a job directory. The file exists only if a check failed.
pub fn format_journal_file_name(rank: Rank) -> String {
    format!("rank-{rank}.checks")
}

/// The name of the replay schedule of `rank` in a plan directory.
pub fn format_schedule_file_name(job_index: u32, rank: Rank) -> String {
    format!("{job_index}-{rank}.forced")
}
