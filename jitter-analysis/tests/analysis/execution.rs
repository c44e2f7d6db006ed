use std::assert_matches;

use jitter_analysis::execution::{Execution, OperationIndex};
use jitter_trace::*;

use crate::trace_builder::*;

#[test]
fn reference_to_an_undefined_id_is_corrupt() {
    let send = |site, communicator, destination| Event::Send {
        site: SiteId(site),
        communicator: CommunicatorIndex(communicator),
        destination: Rank(destination),
        tag: 0,
        mode: SendMode::Standard,
    };
    assert!(TraceBuilder::new(0, 2).write_event(send(0, 0, 1)).load_rank().is_ok());
    for event in [Event::Completed { age: 0 }, send(1, 0, 1), send(0, 1, 1), send(0, 0, 2)] {
        let result = TraceBuilder::new(0, 2).write_event(event).load_rank();
        assert_matches!(result, Err(TraceError::Corrupt(_)), "{event:?}");
    }
}

#[test]
fn ranks_that_are_missing_or_out_of_order_are_no_execution() {
    let load_rank = |rank| TraceBuilder::new(rank, 2).load_rank().unwrap();
    assert!(Execution::new(vec![load_rank(0)]).is_none());
    assert!(Execution::new(vec![load_rank(1), load_rank(0)]).is_none());
}

#[test]
fn unanalyzed_operations_count_towards_ages() {
    let kind = FileAccessKind::Stat;
    let access = FileAccess { site: SITE, path: PathId(0), kind, error_number: 0 };
    let unknown_operation = [0x09, 99, 0];
    let mut trace = TraceBuilder::new(0, 1);
    trace.write_event(Event::FileAccess(access)).post_receive(Some(0));
    trace.writer.write_bytes(&unknown_operation);
    trace.post_receive(Some(0));
    for age in 0..4 {
        trace.complete_operation(age);
    }
    let rank = trace.load_rank().unwrap();
    let completions = rank.steps.iter().filter(|step| step.is_completion());
    let completed: Vec<_> = completions.map(|step| step.operation()).collect();
    assert_eq!(completed, [1, 0].map(OperationIndex::new));
    assert_eq!(rank.unanalyzed_record_count, 2);
}

#[test]
fn decision_of_an_unknown_kind_consumes_its_candidates() {
    let unknown_decision = [0x08, 7, 9, 99, 0, 0, 0, 0, 0, 0, 0, 0];
    let mut trace = TraceBuilder::new(0, 1);
    trace.post_receive(Some(0)).write_event(Event::Candidate { age: 0, array_index: 0 });
    trace.writer.write_bytes(&unknown_decision);
    trace.post_receive(Some(0)).write_event(Event::Candidate { age: 0, array_index: 0 });
    let rank = trace.write_decision(DecisionKind::Any, 0).load_rank().unwrap();
    assert_eq!(rank.decisions[0].operation, Some(OperationIndex::new(1)));
    assert_eq!(rank.get_candidates(&rank.decisions[0]).len(), 1);
}

#[test]
fn journal_failures_lose_the_sites_that_the_trace_lacks() {
    let mut rank = TraceBuilder::new(0, 1).load_rank().unwrap();
    let sites = vec![SiteId(5), SITE];
    rank.add_check_failures([CheckFailure { name: "test".into(), message: String::new(), sites }]);
    assert_eq!(rank.check_failures[0].sites, [SITE]);
}

#[test]
fn sends_pair_with_probes_and_receives_in_order() {
    let mut traces = create_builders::<2>();
    traces[0].probe_source(1).probe_source(1).receive_from(1).receive_wildcard(1);
    for _ in 0..3 {
        traces[1].send_message(0, SendMode::Standard);
    }
    let execution = load_execution(&traces);
    let list_matching = |index| -> Vec<_> {
        execution.list_matching_operations(&execution[create_operation_id(1, index)]).collect()
    };
    assert_eq!(list_matching(0), [2, 1, 0].map(|index| create_operation_id(0, index)));
    assert_eq!(list_matching(1), [create_operation_id(0, 3)]);
    assert_eq!(list_matching(2), []);
    let matched_send = execution.find_matched_send(create_operation_id(0, 3));
    assert_eq!(matched_send, Some(create_operation_id(1, 1)));
}

#[test]
fn different_functions_in_one_collective_are_a_mismatch() {
    let mut traces = create_builders::<3>();
    for (trace, function) in traces.iter_mut().zip(["MPI_Bcast", "MPI_Bcast_c", "MPI_Reduce"]) {
        trace.writer.write_definition(&Definition::Site(SiteInfo::new(function)));
        trace.call_collective(SITE, CollectiveFlow::All, false);
        trace.call_collective(SiteId(1), CollectiveFlow::Unknown, false);
    }
    let calls = load_execution(&traces).collective_mismatch.unwrap().calls;
    assert_eq!(
        calls.each_ref().map(|call| (call.rank, call.function.as_str())),
        [(Rank(0), "MPI_Bcast"), (Rank(2), "MPI_Reduce")]
    );
    traces[1].writer.header().set_flag(HeaderFlag::UnrecordedCollective);
    assert_eq!(load_execution(&traces).collective_mismatch, None);
}
