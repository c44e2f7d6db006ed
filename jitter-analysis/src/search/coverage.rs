//! What a sweep has covered, and why it cannot claim to have covered everything.

use jitter_trace::{DecisionKind, HeaderField, HeaderFlag, MAX_CANDIDATES};
use serde::Serialize;

use super::sources::{NondeterminismSource, SourceCoverage};
use crate::execution::{Decision, Execution, RankExecution};

/// What a sweep has covered. The serialized names are the documented JSON keys.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Coverage {
    /// Launches with a combination of decisions and perturbations that no earlier one had.
    #[serde(rename = "schedules")]
    pub schedule_count: u64,
    /// Call sites with a decision that had an alternative.
    #[serde(rename = "racing_sites")]
    pub racing_site_count: u64,
    /// Alternatives that some launch took.
    pub alternatives_tried: u64,
    /// Alternatives that the traces showed.
    pub alternatives_seen: u64,
    /// Whether every matching and order of completion was under control and has been launched.
    pub matchings_complete: bool,
    /// Whether, in addition, every source of nondeterminism in the program is covered.
    pub complete: bool,
    /// Why no number of launches makes the sweep complete. The command words it as the key `gap`.
    #[serde(skip)]
    pub incomplete_reason: Option<IncompleteReason>,
    /// The program's sources of nondeterminism.
    #[serde(flatten)]
    pub sources: SourceCoverage,
}

/// Why a sweep cannot claim to cover every order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IncompleteReason {
    /// Several threads call MPI.
    Threads,
    /// The program uses one-sided atomics or locks.
    OneSided,
    /// The program uses shared file pointers.
    SharedFilePointers,
    /// The program uses communicators from outside `MPI_COMM_WORLD`.
    ExternalCommunicators,
    /// The program imports an MPI function that the library does not know.
    UnknownFunction,
    /// The program cancels requests.
    Cancellation,
    /// A trace reached `trace_limit_mib`.
    TraceLimit,
    /// A trace has records that this release does not analyze.
    UnanalyzedRecords,
    /// An array of requests is longer than a trace records.
    LongRequestArray,
    /// `MPI_Waitsome` can report any subset of its requests.
    WaitsomeSubsets,
    /// The program polls, and a poll can miss any number of times.
    Polling,
    /// The order of some calls had to be left to the MPI.
    UncontrolledCalls,
    /// Races were dropped to bound memory.
    TooManyRaces,
    /// Several jobs have races, and their combinations are not searched.
    SeveralRacingJobs,
    /// Some launches failed before their end, which may have hidden races.
    FailedLaunches,
    /// Some launches diverged from their forced schedule.
    DivergedLaunches,
    /// The config excludes some races.
    RacesOutOfScope,
    /// No launch varies this source.
    SourceNotCovered(NondeterminismSource),
}

/// In order of precedence.
const REASONS_BY_FLAG: [(HeaderFlag, IncompleteReason); 7] = [
    (HeaderFlag::Threads, IncompleteReason::Threads),
    (HeaderFlag::OneSided, IncompleteReason::OneSided),
    (HeaderFlag::SharedFilePointer, IncompleteReason::SharedFilePointers),
    (HeaderFlag::ExternalCommunicator, IncompleteReason::ExternalCommunicators),
    (HeaderFlag::UnknownCall, IncompleteReason::UnknownFunction),
    (HeaderFlag::Cancel, IncompleteReason::Cancellation),
    (HeaderFlag::LimitReached, IncompleteReason::TraceLimit),
];

impl IncompleteReason {
    /// Why launching every matching would not cover every order of `execution`.
    pub(super) fn from_execution(execution: &Execution) -> Option<Self> {
        execution.ranks.iter().find_map(Self::from_rank)
    }

    fn from_rank(rank: &RankExecution) -> Option<Self> {
        if let Some(&(_, reason)) =
            REASONS_BY_FLAG.iter().find(|(flag, _)| rank.header.has_flag(*flag))
        {
            Some(reason)
        } else if rank.unanalyzed_record_count > 0 {
            Some(Self::UnanalyzedRecords)
        } else if let Some(reason) =
            rank.decisions.iter().find_map(|decision| Self::from_decision(rank, decision))
        {
            Some(reason)
        } else if rank.list_trailing_misses().next().is_some() {
            Some(Self::Polling)
        } else if rank.header.get(HeaderField::UncontrolledCount) > 0 {
            Some(Self::UncontrolledCalls)
        } else {
            None
        }
    }

    fn from_decision(rank: &RankExecution, decision: &Decision) -> Option<Self> {
        match decision.kind {
            DecisionKind::Match => None,
            DecisionKind::Probe | DecisionKind::Poll => Some(Self::Polling),
            DecisionKind::Any => {
                match (rank[decision.site].call.as_str(), rank.get_candidates(decision).len()) {
                    (_, MAX_CANDIDATES..) => Some(Self::LongRequestArray),
                    ("MPI_Waitsome", 2..) => Some(Self::WaitsomeSubsets),
                    ("MPI_Waitsome" | "MPI_Waitany", _) => None,
                    _ => Some(Self::Polling),
                }
            }
        }
    }
}
