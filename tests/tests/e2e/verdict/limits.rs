//! Every sweep terminates, and no limit gives a finding for a program that is only slow.

use std::process::Stdio;

use super::programs::{build_program, format_launch, sweep_program};
use crate::support::{Suite, TestContext, jitter_path, list_processes_in, wait_until};

const SEND_DELAYS: &str = "send.min_delay = '10ms'";

pub fn register(suite: &mut Suite) {
    suite.add(livelock_with_delays_reaches_its_timeout).timing_sensitive();
    suite.add(launch_that_is_slow_only_from_delays_is_no_hang);
    suite.add(many_wildcard_receives_on_one_core_pass);
    suite.add(time_limit_ends_a_hung_first_launch_and_shows_its_ranks);
    suite.add(time_limit_ends_a_later_hung_launch_without_passing);
    suite.add_cases(mismatched_collectives_are_reported, ["Allgather", "Barrier"]);
    suite.add(killing_a_sweep_of_a_shell_terminates_its_ranks);
    suite
        .add_cases(hung_first_launch_is_explained_by_another_order, ["sleep", "poll"])
        .ignore_by_default();
    suite.add(livelock_with_delays_ends_without_a_timeout_option).ignore_by_default();
    suite.add(long_computation_in_the_first_launch_is_no_hang).ignore_by_default();
    suite.add(long_sleep_in_the_first_launch_is_no_finding).ignore_by_default();
}

fn livelock_with_delays_reaches_its_timeout(context: &TestContext) {
    context.write_config(SEND_DELAYS);
    let arguments = ["sweep", "--timeout", "2s", "--shrink-time", "1s"];
    context
        .run_jitter_on(&arguments, &build_program(context, "failure_modes livelock"))
        .assert_faster_than(40)
        .assert_exit_code(1)
        .assert_output_contains("suspected hang")
        .assert_output_contains("took rank 2's message");
}

fn launch_that_is_slow_only_from_delays_is_no_hang(context: &TestContext) {
    context.write_config("send.min_delay = '100ms'");
    sweep_program(context, &["--timeout", "3s", "--runs", "2"], "long_running exchange 60")
        .assert_faster_than(20)
        .assert_exit_code(3)
        .assert_output_contains("had not hung; raise --timeout");
}

fn many_wildcard_receives_on_one_core_pass(context: &TestContext) {
    let program =
        build_program(context, "long_running irecvs 10000").with_wrapper(&["taskset", "-c", "0"]);
    context
        .run_jitter_on(&["sweep", "--runs", "4"], &program)
        .assert_faster_than(40)
        .assert_exit_code(0);
}

fn time_limit_ends_a_hung_first_launch_and_shows_its_ranks(context: &TestContext) {
    sweep_program(context, &["--time", "6s"], "failure_modes sleep natively")
        .assert_faster_than(12)
        .assert_exit_code(3)
        .assert_output_contains("no MPI call has made progress for")
        .assert_output_contains("rank 0 is running")
        .assert_output_contains("ranks 1-2 are blocked in MPI_Finalize")
        .assert_output_contains("--time ran out");
}

fn time_limit_ends_a_later_hung_launch_without_passing(context: &TestContext) {
    sweep_program(context, &["--time", "3s"], "failure_modes sleep")
        .assert_faster_than(15)
        .assert_exit_code(3)
        .assert_output_contains("launch 2 was still running when --time ran out");
}

fn mismatched_collectives_are_reported(context: &TestContext, call: &str) {
    sweep_program(context, &[], &format!("mismatched_collectives {call}"))
        .assert_faster_than(20)
        .assert_exit_code(1)
        .assert_output_contains(&format!("calls MPI_Ibarrier where rank 1 calls MPI_{call}"))
        .assert_output_contains(&format!("rank 1's MPI_{call} at mismatched_collectives.c"));
}

fn killing_a_sweep_of_a_shell_terminates_its_ranks(context: &TestContext) {
    let script = format_launch(context, "long_running sleep 600") + "; true";
    let mut command = context.build_command(&[&jitter_path(), "sweep", "--", "sh", "-c", &script]);
    let mut sweep = command.stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| {
        context.resolve_path("jitter-out/sweep-1/work/launch-1/job-0/rank-2.trace").exists()
    });
    let process_count = list_processes_in(context.directory()).len();
    sweep.kill().unwrap();
    sweep.wait().unwrap();
    assert!(process_count >= 6, "{process_count}");
    wait_until(|| list_processes_in(context.directory()).is_empty());
}

fn hung_first_launch_is_explained_by_another_order(context: &TestContext, mode: &str) {
    sweep_program(context, &[], &format!("failure_modes {mode} natively"))
        .assert_faster_than(150)
        .assert_exit_code(1)
        .assert_output_contains("hang in launch 1")
        .assert_output_contains("took rank 1's message");
}

fn livelock_with_delays_ends_without_a_timeout_option(context: &TestContext) {
    context.write_config(SEND_DELAYS);
    sweep_program(context, &[], "failure_modes livelock")
        .assert_faster_than(200)
        .assert_exit_code(1)
        .assert_output_contains("suspected hang");
}

fn long_computation_in_the_first_launch_is_no_hang(context: &TestContext) {
    sweep_program(context, &["--runs", "2"], "long_running compute 28")
        .assert_exit_code(0)
        .assert_output_contains("launch 1 (unperturbed): passed");
}

fn long_sleep_in_the_first_launch_is_no_finding(context: &TestContext) {
    sweep_program(context, &["--runs", "2"], "long_running sleep 28").assert_exit_code(0);
}
