//! Sweeps of simulated jobs, checked against a brute-force list of their matchings.

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use jitter_analysis::search::*;
use jitter_config::Config;
use jitter_trace::{HeaderFlag, Perturbation, SendMode};

use crate::simulator::Call::{Receive, Send};
use crate::simulator::*;
use crate::trace_builder::*;

/// The matching of each launch of a whole sweep, and its coverage.
fn run_sweep(program: &Program, max_in_flight: usize) -> (Vec<Matching>, Coverage) {
    let mut search = Search::new(&Config::default(), 0);
    let mut launches = Vec::new();
    let mut in_flight = VecDeque::new();
    loop {
        let action =
            if in_flight.len() < max_in_flight { search.plan_launch() } else { NextAction::Wait };
        match action {
            NextAction::Launch(plan) => in_flight.push_back(plan),
            NextAction::Done => return (launches, search.compute_coverage()),
            NextAction::Wait => {
                let plan = in_flight.pop_front().unwrap();
                let matching = Simulator::new(program).run_plan(&plan);
                search.observe_launch(
                    &plan,
                    &record_jobs(program, &matching),
                    LaunchOutcome::Passed,
                );
                launches.push(matching);
                assert!(launches.len() < 2000, "the search does not terminate");
            }
        }
    }
}

fn observe_first_launch(traces: &[TraceBuilder]) -> Search {
    let mut search = Search::new(&Config::default(), 0);
    let NextAction::Launch(plan) = search.plan_launch() else { panic!("no first launch") };
    search.observe_launch(&plan, &Rc::from([load_execution(traces)]), LaunchOutcome::Passed);
    search
}

#[test]
fn four_senders_take_exactly_24_launches() {
    let (launches, coverage) = run_sweep(&create_gather(4), 1);
    assert_eq!((launches.len(), BTreeSet::from_iter(&launches).len()), (24, 24));
    assert!(coverage.complete);
    assert_eq!(coverage.alternatives_tried, coverage.alternatives_seen);
}

#[test]
fn concurrent_launches_repeat_at_most_one_matching() {
    let (launches, coverage) = run_sweep(&create_gather(4), 4);
    assert!(coverage.complete);
    assert_eq!(BTreeSet::from_iter(&launches).len(), 24);
    assert!(launches.len() <= 25, "{} launches", launches.len());
}

#[test]
fn message_that_depends_on_the_receive_is_no_alternative() {
    let program = [vec![Receive, Send(2), Receive], vec![Send(0)], vec![Receive, Send(0)]];
    let (launches, coverage) = run_sweep(&program, 1);
    assert!(launches.len() <= 3, "{} launches", launches.len());
    assert!(coverage.complete);
    assert_eq!(coverage.alternatives_seen, 0);
}

#[test]
fn every_matching_of_a_random_program_is_launched_once() {
    let mut racy_program_count = 0;
    for seed in 0..400 {
        let program = generate_program(seed);
        let expected = Simulator::new(&program).list_matchings();
        let (launches, coverage) = run_sweep(&program, 1);
        let launch_count = launches.len();
        assert_eq!(BTreeSet::from_iter(launches), expected, "seed {seed}");
        assert!(coverage.complete, "seed {seed}");
        assert!(launch_count <= expected.len() + 2, "seed {seed}: {launch_count} launches");
        racy_program_count += usize::from(expected.len() >= 6);
    }
    assert!(racy_program_count > 100, "only {racy_program_count} programs had six matchings");
}

#[test]
fn reliance_on_buffering_makes_the_second_launch_synchronous() {
    let mut traces = create_builders::<2>();
    traces[0].send_message(1, SendMode::Standard).receive_from(1);
    traces[1].send_message(0, SendMode::Standard).receive_from(0);
    let NextAction::Launch(plan) = observe_first_launch(&traces).plan_launch() else {
        panic!("no second launch")
    };
    assert_eq!(plan.perturbations.iter().collect::<Vec<_>>(), [Perturbation::SyncSends]);
}

#[test]
fn skipped_records_and_threads_make_coverage_incomplete() {
    let get_reason =
        |traces: &[_]| observe_first_launch(traces).compute_coverage().incomplete_reason;
    let mut traces = create_builders::<1>();
    assert_eq!(get_reason(&traces), None);
    let unknown_record = [0x08, 99, 0];
    traces[0].writer.write_bytes(&unknown_record);
    assert_eq!(get_reason(&traces), Some(IncompleteReason::UnanalyzedRecords));
    traces[0].writer.header().set_flag(HeaderFlag::Threads);
    assert_eq!(get_reason(&traces), Some(IncompleteReason::Threads));
}
