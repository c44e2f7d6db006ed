//! A `probability` below 1, at which most calls take the fast path.

use std::collections::BTreeSet;

use crate::support::sources::STAGGERED;
use crate::support::{Suite, TestContext};

const PRODUCTION: &str = "preset = 'production'";

pub fn register(suite: &mut Suite) {
    suite.add(replay_repeats_the_result_of_every_poll).timing_sensitive();
    suite.add(production_deadlock_names_each_blocked_call);
    suite
        .add_cases(
            sampled_call_holds_for_a_later_message,
            ["recv", "irecv", "iprobe", "waitany", "testany"],
        )
        .timing_sensitive();
}

fn replay_repeats_the_result_of_every_poll(context: &TestContext) {
    let program = context.mpi.build_program("tests/programs/polls.c");
    for (job_index, config) in
        ["probability = 0", PRODUCTION, "probability = 0.3"].iter().enumerate()
    {
        context.write_config(format!("trace = 'recorded'\n{config}"));
        let recorded = context.run_preloaded(1, &program).assert_exit_code(0);
        let replayed = context
            .run_jitter_on(&["replay", &format!("recorded/job-{job_index}")], &program)
            .assert_exit_code(0)
            .assert_output_lacks("diverged");
        assert_eq!(recorded.stdout.lines().count(), 18);
        assert_eq!(replayed.stdout, recorded.stdout, "{config}");
    }
}

fn production_deadlock_names_each_blocked_call(context: &TestContext) {
    context.write_config(format!("{PRODUCTION}\nhang.abort = true"));
    context
        .run_preloaded(1, &context.mpi.build_program("tests/programs/stuck.c"))
        .assert_failure()
        .assert_output_contains("deadlock: rank 0 is in MPI_Recv from rank 1, tag 10 at stuck")
        .assert_output_contains("deadlock: rank 1 is in MPI_Send to rank 2, tag 11 at stuck")
        .assert_output_contains("deadlock: rank 2 is in MPI_Sendrecv from rank 3, tag 12 at stuck")
        .assert_output_contains("deadlock: rank 3 is in MPI_Wait from rank 0, tag 13 at stuck");
    context
        .run_preloaded(1, &context.mpi.build_program("tests/programs/stuck.py"))
        .assert_output_contains("stuck.py:7")
        .assert_output_contains("stuck.py:9");
}

/// The senders are 2 ms apart, which spans many poll sequences.
fn sampled_call_holds_for_a_later_message(context: &TestContext, mode: &str) {
    context.write_config("probability = 0.6\nstrategy = 'reverse'\nsend.max_delay = '0s'");
    let program = context.mpi.build_program(STAGGERED).with_arguments(&[mode]).with_rank_count(3);
    let mut orders = BTreeSet::new();
    for seed in 0..40 {
        orders.insert(context.run_preloaded(seed, &program).assert_exit_code(0).stdout);
        if orders.len() == 2 {
            break;
        }
    }
    assert_eq!(orders.len(), 2, "{orders:?}");
}
