//! Shrinking of simulated jobs in which only rank 0 receives.

use jitter_analysis::shrink::*;

use crate::simulator::Call::{Receive, Send};
use crate::simulator::*;

/// Shrinks the `failing` order of sources, and returns each deviation's index and replacement.
fn shrink_order(
    program: &Program,
    passing: &[u32],
    failing: &[u32],
    is_failure: impl Fn(&[u32]) -> bool,
) -> Vec<(u64, Option<u32>)> {
    let [passing, failing] =
        [passing, failing].map(|order| record_jobs(program, &[order.to_vec()]));
    let pair = ExecutionPair { failing: &failing, passing: &passing };
    let run_trial = |cause: &Cause| {
        let matching = Simulator::new(program).run_plan(&pair.build_plan(cause, 0));
        if is_failure(&matching[0]) { TrialResult::Reproduced } else { TrialResult::NotReproduced }
    };
    let cause =
        shrink_cause(pair.compute_cause(), |cause| pair.list_simplifications(cause), run_trial);
    cause
        .unwrap()
        .deviations
        .iter()
        .map(|deviation| (deviation.index, deviation.replacement))
        .collect()
}

#[test]
fn taking_one_message_early_shrinks_to_one_decision() {
    let deviations =
        shrink_order(&create_gather(5), &[1, 2, 3, 4, 5], &[5, 4, 3, 2, 1], |order| order[4] != 5);
    assert_eq!(deviations, [(0, None)]);
}

#[test]
fn overtaken_phase_shrinks_to_one_decision_that_the_failing_launch_did_not_make() {
    let program = [vec![Receive; 4], vec![Send(0); 2], vec![Send(0); 2]];
    let deviations =
        shrink_order(&program, &[1, 2, 1, 2], &[2, 2, 1, 1], |order| order[0] == order[1]);
    assert_eq!(deviations, [(1, Some(1))]);
}
