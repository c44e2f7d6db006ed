//! No failure is lost.

use super::programs::{
    assert_finding_recurs, build_program, format_launch, sweep_program, sweep_script,
};
use crate::support::{Suite, TestContext};

/// A mode of `failure_modes.c`, shell text that hides the launcher's exit code, and the message.
const HIDDEN_FAILURES: [(&str, &str, &str); 7] = [
    ("segv", "| tee log", "rank 0 got signal 11, and the command exited with status 0"),
    ("kill", "; echo done", "died before MPI_Finalize"),
    ("late-segv", "| cat", "rank 0 got signal 11 after MPI_Finalize"),
    ("status", "|| true", "rank 0 exited with status 1"),
    ("abort0", "", "rank 0 called MPI_Abort"),
    ("abort256", "", "rank 0 called MPI_Abort"),
    ("exit0", "", "rank 0 called exit(0)"),
];

pub fn register(suite: &mut Suite) {
    suite.add(job_that_always_fails_is_listed_and_the_others_are_tested).alternate_mpis();
    suite.add(replay_distinguishes_recurrence_other_failure_and_divergence).alternate_mpis();
    suite.add_cases(
        rank_failure_counts_regardless_of_the_commands_exit_code,
        HIDDEN_FAILURES.map(|(mode, ..)| mode),
    );
    suite.add(run_reports_a_failure_that_the_command_hides);
    suite.add(check_beyond_the_trace_limit_is_reported_with_its_line);
    suite.add_cases(freed_send_buffer_is_a_check_finding, ["unmap", "protect", "trim"]);
}

fn rank_failure_counts_regardless_of_the_commands_exit_code(context: &TestContext, mode: &str) {
    let (_, suffix, message) = HIDDEN_FAILURES.iter().find(|(name, ..)| *name == mode).unwrap();
    let script = format!("{} {suffix}", format_launch(context, &format!("failure_modes {mode}")));
    sweep_script(context, &[], &script)
        .assert_exit_code(1)
        .assert_output_contains(message)
        .assert_output_contains("took rank 2's message");
    assert_finding_recurs(context);
}

fn job_that_always_fails_is_listed_and_the_others_are_tested(context: &TestContext) {
    let format_job = |arguments| format_launch(context, &format!("failure_modes {arguments}"));
    let expected_failure = format_job("abort256 always") + "; true";
    sweep_script(context, &[], &expected_failure)
        .assert_exit_code(3)
        .assert_output_contains("does not depend on order");

    let clean_script = format!("{expected_failure}; {}", format_job("none"));
    let summary = sweep_script(context, &["--runs", "4"], &clean_script)
        .assert_exit_code(0)
        .assert_output_contains("Not tested: MPI job 1 (failure_modes) fails in every order")
        .parse_json();
    assert_eq!(summary["not_tested"].as_array().unwrap().len(), 1);
    assert_eq!(summary["coverage"]["complete"], false);

    let racy_script = format!("{expected_failure}; {} | cat", format_job("segv"));
    sweep_script(context, &[], &racy_script)
        .assert_exit_code(1)
        .assert_output_contains("signal 11 in MPI job 2");
    assert_finding_recurs(context);

    let natively_failing_script =
        format!("{}; {}", format_job("status natively"), format_job("none"));
    let summary = sweep_script(context, &[], &natively_failing_script)
        .assert_exit_code(1)
        .assert_output_contains("status 1 in MPI job 1")
        .assert_output_contains("took rank 1's message")
        .parse_json();
    assert_eq!(summary["not_tested"], serde_json::json!([]));
}

fn run_reports_a_failure_that_the_command_hides(context: &TestContext) {
    let script = format_launch(context, "failure_modes segv always") + " | cat";
    context
        .run_jitter(&["run", "--", "sh", "-c", &script])
        .assert_exit_code(1)
        .assert_output_contains("rank 0 got signal 11");
}

fn check_beyond_the_trace_limit_is_reported_with_its_line(context: &TestContext) {
    context.write_config("trace_limit_mib = 1");
    sweep_program(context, &[], "send_buffer_faults late")
        .assert_exit_code(1)
        .assert_output_contains("a send buffer changed")
        .assert_output_contains("the faulty send");
}

fn freed_send_buffer_is_a_check_finding(context: &TestContext, mode: &str) {
    let summary = sweep_program(context, &[], &format!("send_buffer_faults {mode}"))
        .assert_exit_code(1)
        .assert_output_contains("a send buffer was freed")
        .assert_output_contains("the faulty send")
        .assert_output_contains("then MPI_Wait at")
        .parse_json();
    assert_eq!(summary["findings"][0]["kind"], "check");
}

fn replay_distinguishes_recurrence_other_failure_and_divergence(context: &TestContext) {
    let replay_on = |command| {
        context.run_jitter_on(&["replay", "jitter-out"], &build_program(context, command))
    };
    for (original, similar) in [
        ("failure_modes status", "failure_modes segv"),
        ("failure_modes segv", "failure_modes late-segv"),
    ] {
        context.run_jitter_on(&["sweep"], &build_program(context, original)).assert_exit_code(1);
        replay_on(original).assert_exit_code(1).assert_output_contains("the finding recurred");
        for other in [similar, "failure_modes none at-start", "failure_modes abort0"] {
            replay_on(other)
                .assert_exit_code(1)
                .assert_output_contains("in another way")
                .assert_output_lacks("recurred");
        }
    }
    replay_on("failure_modes none").assert_exit_code(0).assert_output_contains("did not recur");
    replay_on("long_running exchange 1")
        .assert_exit_code(3)
        .assert_output_contains("did not reach the race");
}
