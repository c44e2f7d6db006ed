use jitter_analysis::execution::{Execution, StepIndex};
use jitter_analysis::happens_before::*;
use jitter_analysis::races::{Race, find_races};
use jitter_trace::*;

use crate::simulator::{Simulator, generate_program, record_jobs};
use crate::trace_builder::*;

fn is_stalled(execution: &Execution, semantics: Semantics) -> bool {
    let end_steps: Vec<_> = execution.ranks.iter().map(|rank| rank.end_step()).collect();
    traverse(execution, semantics, |_, _| {}) != end_steps
}

fn list_races(execution: &Execution) -> Vec<Race> {
    let mut races = Vec::new();
    find_races(execution, usize::MAX, |race| races.push(race));
    races
}

fn is_feasible(execution: &Execution, race: Race) -> bool {
    let dependents =
        DependentSet::from_decision(execution, race.rank, race.get_decision(execution));
    race.is_feasible(execution, &dependents)
}

#[test]
fn head_to_head_sends_stall_only_if_synchronous() {
    let mut traces = create_builders::<2>();
    traces[0].send_message(1, SendMode::Standard).receive_from(1);
    traces[1].send_message(0, SendMode::Standard).receive_from(0);
    let execution = load_execution(&traces);
    assert!(!is_stalled(&execution, Semantics::WEAKEST));
    assert!(is_stalled(&execution, Semantics { synchronous_sends: true, ..Semantics::WEAKEST }));
}

#[test]
fn send_after_a_broadcast_stalls_only_if_collectives_synchronize() {
    let mut traces = create_builders::<2>();
    let flow = CollectiveFlow::FromRoot;
    traces[0].call_collective(SITE, flow, true).send_message(1, SendMode::Buffered);
    traces[1].receive_from(0).call_collective(SITE, flow, false);
    let execution = load_execution(&traces);
    assert!(!is_stalled(&execution, Semantics::WEAKEST));
    assert!(is_stalled(
        &execution,
        Semantics { synchronous_collectives: true, ..Semantics::WEAKEST }
    ));
}

#[test]
fn collective_removes_a_race_only_if_data_flows_from_the_receiver_to_the_sender() {
    use CollectiveFlow::*;
    let cases = [
        (All, 0, 0),
        (FromRoot, 0, 0),
        (FromRoot, 1, 1),
        (ToRoot, 2, 0),
        (ToRoot, 0, 1),
        (Unknown, 0, 1),
    ];
    for (flow, root, expected_race_count) in cases {
        let mut traces = create_builders::<3>();
        traces[0].receive_wildcard(1).call_collective(SITE, flow, root == 0).receive_wildcard(2);
        traces[1].send_message(0, SendMode::Buffered).call_collective(SITE, flow, root == 1);
        traces[2].call_collective(SITE, flow, root == 2).send_message(0, SendMode::Buffered);
        let execution = load_execution(&traces);
        assert_eq!(list_races(&execution).len(), expected_race_count, "{flow:?}, root {root}");
        let dependents =
            DependentSet::from_decision(&execution, Rank(0), &execution.ranks[0].decisions[0]);
        let is_send_dependent = dependents.contains_operation(create_operation_id(2, 1));
        assert_eq!(is_send_dependent, expected_race_count == 0, "{flow:?}, root {root}");
    }
}

#[test]
fn race_behind_a_synchronous_send_is_reported_but_infeasible() {
    for (mode, expected) in [(SendMode::Standard, true), (SendMode::Synchronous, false)] {
        let mut traces = create_builders::<3>();
        traces[0].receive_wildcard(1).receive_wildcard(2);
        traces[1].send_message(0, mode).send_message(2, SendMode::Buffered);
        traces[2].receive_from(1).send_message(0, SendMode::Buffered);
        let execution = load_execution(&traces);
        let [race] = list_races(&execution)[..] else { panic!("expected one race with {mode:?}") };
        assert_eq!(race.get_alternative(&execution), create_operation_id(2, 1));
        assert_eq!(is_feasible(&execution, race), expected, "{mode:?}");
    }
}

#[test]
fn other_request_of_a_waitany_is_a_race() {
    let mut traces = create_builders::<3>();
    traces[0].post_receive(Some(1)).post_receive(Some(2));
    traces[0].write_event(Event::Candidate { age: 1, array_index: 0 });
    traces[0].write_event(Event::Candidate { age: 0, array_index: 1 });
    traces[0].write_decision(DecisionKind::Any, 0).complete_operation(1).complete_operation(0);
    traces[1].send_message(0, SendMode::Standard);
    traces[2].send_message(0, SendMode::Standard);
    let execution = load_execution(&traces);
    let [race] = list_races(&execution)[..] else { panic!("expected one race") };
    assert_eq!((race.pick, race.get_alternative(&execution)), (1, create_operation_id(0, 1)));
    assert!(is_feasible(&execution, race));
}

/// With buffered sends and blocking receives, the clocks omit no edge.
#[test]
fn vector_clocks_agree_with_dependent_sets() {
    for seed in 0..50 {
        let program = generate_program(seed);
        let matching = Simulator::new(&program).list_matchings().pop_first().unwrap();
        let execution = &record_jobs(&program, &matching)[0];
        let ranks: Vec<_> = execution.enumerate_ranks().map(|(rank, _)| rank).collect();
        let mut visit_counts = vec![0; ranks.len()];
        traverse_with_clocks(execution, &ranks, |rank, _, clock| {
            let step = StepIndex::new(visit_counts[rank.as_usize()]);
            visit_counts[rank.as_usize()] += 1;
            for &other in ranks.iter().filter(|&&other| other != rank) {
                for other_step in (0..execution[other].steps.len()).map(StepIndex::new) {
                    assert_eq!(
                        other_step < clock.get_frontier(other).unwrap(),
                        DependentSet::from_step(execution, other, other_step)
                            .contains_step(rank, step),
                        "seed {seed}: {other_step:?} of rank {other}, {step:?} of rank {rank}"
                    );
                }
            }
        });
        assert!(execution.ranks.iter().map(|rank| rank.steps.len()).eq(visit_counts));
    }
}
