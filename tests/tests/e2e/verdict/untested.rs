//! What was not tested never passes.

use serde_json::json;

use super::programs::{
    assert_finding_recurs, build_program, format_launch, sweep_program, sweep_script,
};
use crate::support::{Suite, TestContext};

/// A mode of `sources.c`, and the source of nondeterminism that it leaves uncovered.
const UNCOVERED_SOURCES: [(&str, &str); 8] = [
    ("put", "one_sided_transfers"),
    ("get", "one_sided_transfers"),
    ("win-test", "window_tests"),
    ("shared-window", "shared_windows"),
    ("pending", "pending_buffers"),
    ("shared-file", "shared_files"),
    ("mpi-file", "shared_files"),
    ("partitioned", "partition_arrival"),
];

pub fn register(suite: &mut Suite) {
    suite.add(state_between_launches_is_reported_and_setup_resets_it).alternate_mpis();
    suite.add(job_without_the_preload_is_reported);
    suite
        .add(sessions_only_job_is_reported)
        .skip_if(|mpi, _| (mpi.name == "openmpi4").then_some("Open MPI 4 has no sessions"));
    suite.add(statically_linked_job_is_reported);
    suite.add(launch_of_a_non_mpi_program_is_no_untested_job);
    suite.add_cases(uncovered_source_is_listed, UNCOVERED_SOURCES.map(|(mode, _)| mode)).skip_if(
        |mpi, mode| (mpi.name == "openmpi4" && mode == "partitioned").then_some("needs MPI 4"),
    );
    suite.add(covered_sources_are_listed);
}

/// Runs a tested job and then `untested_job`. Asserts that the error contains `name` and `reason`.
fn assert_job_is_reported(context: &TestContext, untested_job: &str, name: &str, reason: &str) {
    let script = format!("{}; {untested_job}", format_launch(context, "failure_modes none"));
    let error =
        sweep_script(context, &["--runs", "3"], &script).assert_exit_code(3).parse_json()["error"]
            .to_string();
    assert!(error.contains(name) && error.contains(reason), "{error}");
    context
        .run_jitter(&["run", "--", "sh", "-c", &script])
        .assert_exit_code(3)
        .assert_output_contains(name);
}

fn job_without_the_preload_is_reported(context: &TestContext) {
    let command = "long_running exchange 1";
    let program = build_program(context, command);
    let unset_in_ranks = program.with_wrapper(&["env", "-u", "LD_PRELOAD"]).to_shell_command();
    let unset_in_launcher = format!("env -u LD_PRELOAD {}", program.to_shell_command());
    for job in [unset_in_ranks, unset_in_launcher] {
        assert_job_is_reported(context, &job, command, "dropped LD_PRELOAD");
    }
}

fn sessions_only_job_is_reported(context: &TestContext) {
    assert_job_is_reported(
        context,
        &format_launch(context, "sessions_only"),
        "sessions_only",
        "sessions",
    );
}

fn statically_linked_job_is_reported(context: &TestContext) {
    let source = "int usleep(unsigned);
        int MPI_Init(void) { return usleep(200000); }
        int main(void) { return MPI_Init(); }";
    context.write_file("app.c", source);
    context.run_command(&["cc", "-static", "app.c", "-o", "app"]).assert_exit_code(0);
    assert_job_is_reported(
        context,
        &format!("{} -n 1 ./app", context.mpi.mpirun),
        "./app",
        "statically",
    );
}

fn launch_of_a_non_mpi_program_is_no_untested_job(context: &TestContext) {
    let mpi_job = format_launch(context, "failure_modes none");
    sweep_script(context, &[], &format!("{} -n 2 sleep 0.1; {mpi_job}", context.mpi.mpirun))
        .assert_exit_code(0);
}

fn state_between_launches_is_reported_and_setup_resets_it(context: &TestContext) {
    let remove_state = || context.run_command(&["rm", "-f", "state.dat"]).assert_exit_code(0);
    for command in ["stateful refuse", "stateful checkpoint"] {
        remove_state();
        sweep_program(context, &[], command)
            .assert_exit_code(3)
            .assert_output_contains("leave state for the next")
            .assert_output_contains("changed state.dat")
            .assert_output_contains("--setup")
            .assert_output_lacks("took rank");
    }
    remove_state();
    let conditional_job =
        format!("[ -f state.dat ] || {}", format_launch(context, "stateful checkpoint"));
    sweep_script(context, &[], &conditional_job)
        .assert_exit_code(3)
        .assert_output_contains("launch 2 started no MPI job")
        .assert_output_contains("--setup");

    let setup_option = ["--setup", "rm -f state.dat"];
    sweep_program(context, &setup_option, "stateful refuse").assert_exit_code(0);
    sweep_program(context, &setup_option, "stateful checkpoint")
        .assert_exit_code(1)
        .assert_output_contains("recurred in 5 of 5");
    context
        .run_jitter(&["shrink", "jitter-out"])
        .assert_exit_code(0)
        .assert_output_contains("Shrunk to 1 decision");
    assert_finding_recurs(context);
    context
        .run_jitter(&["replay", "--setup", "true", "jitter-out"])
        .assert_exit_code(3)
        .assert_output_contains("did not reach");
    sweep_program(context, &["--setup", "echo no input; exit 4"], "stateful refuse")
        .assert_exit_code(3)
        .assert_output_contains("the --setup command exited with status 4")
        .assert_output_contains("no input");
}

fn uncovered_source_is_listed(context: &TestContext, mode: &str) {
    let (_, expected_source) = UNCOVERED_SOURCES.iter().find(|(name, _)| *name == mode).unwrap();
    let summary = sweep_program(context, &["--runs", "3"], &format!("sources {mode}"))
        .assert_exit_code(0)
        .assert_output_contains("Not covered: ")
        .assert_output_lacks("nothing to perturb")
        .parse_json();
    assert_eq!(summary["coverage"]["not_covered"], json!([expected_source]));
    assert_eq!(summary["coverage"]["complete"], false);
}

fn covered_sources_are_listed(context: &TestContext) {
    let summary = sweep_program(context, &[], "sources own-file").assert_exit_code(0).parse_json();
    assert_eq!(summary["coverage"]["not_covered"], json!([]));
    assert_eq!(summary["coverage"]["complete"], true);
    let summary =
        sweep_program(context, &[], "failure_modes none").assert_exit_code(0).parse_json();
    assert_eq!(summary["coverage"]["covered"], json!(["wildcard_matching", "send_buffering"]));
}
