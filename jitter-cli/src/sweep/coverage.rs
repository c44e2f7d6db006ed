//! Describes what a search has and has not covered.

use jitter_analysis::search::{IncompleteReason, NondeterminismSource, Plan};
use jitter_config::Strategy;

use crate::storage::Launch;
use crate::symbolize::Symbolizer;
use crate::text::format_count;

/// The launches of a search that did not follow their forced schedule.
#[derive(Default)]
pub struct DivergenceLog {
    launch_count: u64,
    /// The first call that made a forced decision with another outcome.
    first_location: Option<String>,
}

impl DivergenceLog {
    /// `launch` must have passed, since a failure leaves later decisions unmade.
    pub fn record_launch(&mut self, plan: &Plan, launch: &Launch) {
        // As in the search, only a launch that forces one particular order can diverge.
        if plan.strategy != Strategy::Native {
            return;
        }
        let mut divergences = plan.list_divergences(&launch.executions).peekable();
        self.launch_count += u64::from(divergences.peek().is_some());
        if self.first_location.is_none() {
            self.first_location = divergences.find_map(|divergence| {
                let site = divergence.actual?.site;
                let trace = &launch.executions[divergence.job.as_usize()][divergence.rank];
                Some(Symbolizer::default().resolve_call(trace, site).format_location())
            });
        }
    }

    fn format_reason(&self) -> String {
        let subject = match self.launch_count {
            0 => "some launches".into(),
            count => format_count(count, "launch"),
        };
        let pronoun = if self.launch_count == 1 { "its" } else { "their" };
        let location = self
            .first_location
            .as_ref()
            .map_or(String::new(), |location| format!(", first at {location}"));
        format!("{subject} diverged from {pronoun} forced schedule{location}")
    }
}

/// A clause that says why not every order is covered.
pub fn describe_incomplete_reason(reason: IncompleteReason, divergences: &DivergenceLog) -> String {
    use IncompleteReason::*;
    let text = match reason {
        Threads => "several threads call MPI",
        OneSided => "it uses one-sided atomics or locks",
        SharedFilePointers => "it uses shared file pointers",
        ExternalCommunicators => "it uses communicators from outside MPI_COMM_WORLD",
        UnknownFunction => "it imports an MPI function that jitter does not know",
        Cancellation => "it cancels requests",
        TraceLimit => "a trace reached trace_limit_mib",
        UnanalyzedRecords => "a trace has records that this jitter does not analyse",
        LongRequestArray => "an array of requests is too long to enumerate",
        WaitsomeSubsets => "MPI_Waitsome can report any subset",
        Polling => "it polls, and a poll can miss any number of times",
        UncontrolledCalls => "some calls had to be left to the MPI",
        TooManyRaces => "the races are too many to list",
        SeveralRacingJobs => "the command's jobs are searched side by side",
        FailedLaunches => "some launches failed before their end",
        RacesOutOfScope => "the settings leave some races alone",
        DivergedLaunches => return divergences.format_reason(),
        SourceNotCovered(source) => return format!("no launch varies {}", describe_source(source)),
    };
    text.into()
}

/// A noun phrase for `source`.
pub fn describe_source(source: NondeterminismSource) -> &'static str {
    use NondeterminismSource::*;
    match source {
        WildcardMatching => "which message a wildcard takes",
        CompletionOrder => "which request completes first",
        PollTiming => "when a poll succeeds",
        SendBuffering => "whether sends are buffered",
        CollectiveSynchronization => "whether collectives synchronise",
        UserReductionOrder => "the operand order of user operations",
        FloatReductionOrder => "the operand order of MPI_SUM and MPI_PROD",
        PendingBuffers => "when pending operations access their buffers",
        SharedFiles => "the order of accesses to files that ranks share",
        Cancellation => "whether MPI_Cancel succeeds",
        OneSidedTransfers => "when MPI_Put and MPI_Get take effect",
        OneSidedAtomics => "the order of one-sided atomics and locks",
        SharedWindows => "the order of loads and stores in shared windows",
        WindowTests => "when MPI_Win_test succeeds",
        PartitionArrival => "when partitions arrive (MPI_Pready, MPI_Parrived)",
        SharedFilePointers => "the order of accesses through shared file pointers",
        Threads => "the order between threads that call MPI",
        ForeignCommunicators => "communicators from outside MPI_COMM_WORLD",
        UnknownCalls => "nonblocking operations beside an unknown MPI function",
        NativeCalls => "calls that had to be left to the MPI",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_divergence_is_reported_with_its_count_and_location() {
        let log = DivergenceLog { launch_count: 3, first_location: Some("solver.c:166".into()) };
        assert_eq!(
            describe_incomplete_reason(IncompleteReason::DivergedLaunches, &log),
            "3 launches diverged from their forced schedule, first at solver.c:166"
        );
    }
}
