//! How each rank terminated, according to its own trace. A launcher, a shell or a pipeline may hide
//! that from the command's exit status.

use std::fmt;

use jitter_analysis::execution::{Execution, RankExecution};
use jitter_trace::{HeaderField, HeaderFlag, Rank, hash_words};

use super::signature::NO_KEY;

/// The signature key of a job that died before `MPI_Finalize`.
const EARLY_DEATH_KEY: u64 = 1;
/// Hashed with a rank's exit status after `MPI_Finalize`.
const EXIT_STATUS_KEY: u64 = 2;
/// The signature key of any other failure after `MPI_Finalize`.
pub const COMMAND_FAILURE_KEY: u64 = 3;

/// Of the failures in a job, the smallest is the most likely cause of the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum RankFailure {
    Aborted,
    Signal(u64),
    /// It called `exit` before `MPI_Finalize`.
    EarlyExit(u64),
    /// It terminated before `MPI_Finalize`, and recorded no reason.
    Died,
    /// It exited with this status after `MPI_Finalize`.
    Exit(u64),
}

impl RankFailure {
    fn from_trace(trace: &RankExecution) -> Option<Self> {
        let header = &trace.header;
        let exit_status = header.get(HeaderField::ExitStatus).checked_sub(1);
        match (exit_status, header.get(HeaderField::FatalSignal), is_finalized(trace)) {
            _ if header.has_flag(HeaderFlag::Aborted) => Some(Self::Aborted),
            (None, signal @ 1.., _) => Some(Self::Signal(signal)),
            (Some(status), _, false) => Some(Self::EarlyExit(status)),
            (None, _, false) => Some(Self::Died),
            (Some(status @ 1..), _, true) => Some(Self::Exit(status)),
            // Without a status, it has called `_exit` or executed another file.
            (_, _, true) => None,
        }
    }
}

fn is_finalized(trace: &RankExecution) -> bool {
    trace.header.has_flag(HeaderFlag::Finalized)
}

/// The rank failure that most likely caused the others in its job.
pub struct JobFailure<'a> {
    failure: RankFailure,
    rank: Rank,
    trace: &'a RankExecution,
}

impl<'a> JobFailure<'a> {
    pub fn from_execution(execution: &'a Execution) -> Option<Self> {
        execution
            .enumerate_ranks()
            .filter_map(|(rank, trace)| {
                Some(Self { failure: RankFailure::from_trace(trace)?, rank, trace })
            })
            .min_by_key(|candidate| candidate.failure)
    }

    pub fn get_signature_key(&self) -> u64 {
        match self.failure {
            RankFailure::Aborted => {
                let site = self
                    .trace
                    .header
                    .get_blocked_call()
                    .and_then(|call| self.trace.get_site(call.site));
                site.map_or(NO_KEY, |site| site.key)
            }
            RankFailure::Signal(_) if is_finalized(self.trace) => COMMAND_FAILURE_KEY,
            RankFailure::Signal(_) | RankFailure::EarlyExit(_) | RankFailure::Died => {
                EARLY_DEATH_KEY
            }
            RankFailure::Exit(status) => hash_words([EXIT_STATUS_KEY, status]),
        }
    }
}

impl fmt::Display for JobFailure<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        const EARLY_DEATH: &str = "the job died before MPI_Finalize";
        let rank = self.rank;
        match self.failure {
            RankFailure::Aborted => write!(formatter, "rank {rank} called MPI_Abort"),
            RankFailure::Signal(signal) if is_finalized(self.trace) => {
                write!(formatter, "rank {rank} got signal {signal} after MPI_Finalize")
            }
            RankFailure::Signal(signal) => {
                write!(formatter, "{EARLY_DEATH}: rank {rank} got signal {signal}")
            }
            RankFailure::EarlyExit(status) => {
                write!(formatter, "{EARLY_DEATH}: rank {rank} called exit({status})")
            }
            RankFailure::Died => formatter.write_str(EARLY_DEATH),
            RankFailure::Exit(status) => {
                write!(formatter, "rank {rank} exited with status {status}")
            }
        }
    }
}

/// A job without ranks terminated during its initialization.
pub fn has_job_failed(execution: &Execution) -> bool {
    execution.ranks.is_empty() || JobFailure::from_execution(execution).is_some()
}

/// Whether `replayed` failed as `recorded` did. The program may have been rebuilt in between, so no
/// address must match. With `is_wrapped`, a debugger may have intercepted the signal.
pub fn is_same_failure(recorded: &Execution, replayed: &Execution, is_wrapped: bool) -> bool {
    use RankFailure::{Died, EarlyExit, Signal};
    let (Some(expected), Some(actual)) =
        (JobFailure::from_execution(recorded), JobFailure::from_execution(replayed))
    else {
        return has_job_failed(recorded) == has_job_failed(replayed);
    };
    let Some(replayed_trace) = replayed.get_rank(expected.rank) else { return false };
    let is_same_point = has_stopped_at_same_point(expected.trace, replayed_trace);
    match (expected.failure, actual.failure) {
        // After a fatal error, the launcher's kill races with the rank's own exit.
        (Died | EarlyExit(_), Died | EarlyExit(_)) => true,
        (Died, Signal(_)) => !expected.trace.header.has_flag(HeaderFlag::RecordsSignals),
        (Signal(_), Died) => is_wrapped && is_same_point,
        _ => RankFailure::from_trace(replayed_trace) == Some(expected.failure) && is_same_point,
    }
}

fn has_stopped_at_same_point(recorded: &RankExecution, replayed: &RankExecution) -> bool {
    let get_last_site_key = |trace: &RankExecution| {
        trace.operations.last().map(|operation| trace.sites[operation.site.as_usize()].key)
    };
    is_finalized(recorded) == is_finalized(replayed)
        && (recorded.operations.len() == replayed.operations.len()
            || get_last_site_key(recorded) == get_last_site_key(replayed))
}
