//! `jitter replay` and `jitter shrink`.

use crate::support::sources::{RECV_PAIR_ORDER, STAGGERED, WILDCARD_STEALS_NAMED};
use crate::support::{CommandOutput, Suite, TestContext, library_path};

const FINDING: &str = "jitter-out/sweep-1/finding-1";

pub fn register(suite: &mut Suite) {
    suite.add(crash_recurs);
    suite.add(deadlock_recurs);
    suite.add(finding_recurs_under_gdb_in_a_rebuilt_program).on_mpi("mpich4").timing_sensitive();
    suite
        .add_cases(recorded_run_replays, ["recv", "irecv", "iprobe", "testsome"])
        .timing_sensitive();
    suite
        .add(divergence_names_the_expected_and_the_available_message)
        .on_mpi("mpich4")
        .timing_sensitive();
    suite.add(shrink_isolates_one_decision_in_a_thousand).on_mpi("mpich4").timing_sensitive();
    suite.add(corrupt_and_newer_files_are_rejected).on_mpi("mpich4");
}

/// Sweeps `source`, which stores a finding in [`FINDING`].
#[track_caller]
fn create_finding(context: &TestContext, source: &str) -> CommandOutput {
    context
        .run_jitter_on(&["sweep", "--no-shrink"], &context.mpi.build_program(source))
        .assert_exit_code(1)
}

#[track_caller]
fn assert_finding_recurs(context: &TestContext) {
    for _ in 0..2 {
        context
            .run_jitter(&["replay", FINDING])
            .assert_exit_code(1)
            .assert_output_contains("the finding recurred");
    }
}

fn crash_recurs(context: &TestContext) {
    create_finding(context, "tests/corpus/racy/probe_then_any_source.c")
        .assert_output_contains("died before MPI_Finalize");
    assert_finding_recurs(context);
}

fn deadlock_recurs(context: &TestContext) {
    create_finding(context, WILDCARD_STEALS_NAMED)
        .assert_output_contains("blocked in MPI_Recv from rank 2, tag 0");
    assert_finding_recurs(context);
}

fn finding_recurs_under_gdb_in_a_rebuilt_program(context: &TestContext) {
    let source = "tests/corpus/racy/waitany_null_table.c";
    create_finding(context, source);
    let rebuilt = context
        .mpi
        .build_program_with_flags(source, &["-O0"])
        .with_wrapper(&["gdb", "-nx", "-batch", "-ex", "run", "-ex", "bt", "--args"]);
    context
        .run_jitter_on(&["replay", FINDING], &rebuilt)
        .assert_exit_code(1)
        .assert_output_contains("SIGSEGV")
        .assert_output_contains("waitany_null_table.c:36");
}

fn recorded_run_replays(context: &TestContext, mode: &str) {
    let program = context.mpi.build_program(STAGGERED).with_arguments(&[mode]);
    // Seed 23 gives an order that is rare natively, which shows that the replay forces it.
    let config = if mode == "recv" { "probability = 0" } else { "seed = 23" };
    context.write_config(format!("trace = 'recorded'\n{config}"));
    let recorded = context
        .run_with_environment(&[("LD_PRELOAD", &library_path())], &program.launch_command())
        .assert_exit_code(0);
    let replayed = context
        .run_jitter_on(&["replay", "recorded"], &program)
        .assert_exit_code(0)
        .assert_output_lacks("diverged");
    assert_eq!(replayed.stdout, recorded.stdout);
}

fn divergence_names_the_expected_and_the_available_message(context: &TestContext) {
    create_finding(context, RECV_PAIR_ORDER);
    // In this program, rank 2 sends only after rank 0 has received from rank 1.
    let causal_program = context.mpi.build_program("tests/corpus/clean/causal_probe_then_recv.c");
    context
        .run_jitter_on(&["replay", FINDING], &causal_program)
        .assert_exit_code(3)
        .assert_output_contains("did not reach the race")
        .assert_output_contains(
            "expected rank 2's message (sent at recv_pair_order.c:31), but only rank 1's message",
        );
    context
        .run_jitter_on(&["replay", FINDING], &context.mpi.build_program(STAGGERED))
        .assert_exit_code(2)
        .assert_output_contains("of 3 ranks");
}

fn shrink_isolates_one_decision_in_a_thousand(context: &TestContext) {
    let program = context.mpi.build_program("tests/corpus/racy/iteration_700.c");
    let summary = context
        .run_jitter_on(&["sweep", "--no-shrink", "--json"], &program)
        .assert_exit_code(1)
        .parse_json();
    assert!(summary["findings"][0]["decisions"].as_u64().unwrap() > 100, "{summary}");
    context
        .run_jitter(&["shrink", FINDING])
        .assert_exit_code(0)
        .assert_output_contains("Shrunk to 1 decision")
        .assert_output_contains("This was call 1401 with this stack");
    context.run_jitter(&["replay", FINDING]).assert_exit_code(1);
}

fn corrupt_and_newer_files_are_rejected(context: &TestContext) {
    create_finding(context, RECV_PAIR_ORDER);
    let assert_rejected = |file_name: &str, corrupt: fn(&mut Vec<u8>), message: &str| {
        let path = format!("{FINDING}/{file_name}");
        let original = std::fs::read(context.resolve_path(&path)).unwrap();
        let mut corrupted = original.clone();
        corrupt(&mut corrupted);
        context.write_file(&path, corrupted);
        for subcommand in ["replay", "shrink"] {
            context
                .run_jitter(&[subcommand, FINDING])
                .assert_exit_code(3)
                .assert_output_contains(file_name)
                .assert_output_contains(message);
        }
        context.write_file(&path, original);
    };
    let trace = "failing/job-0/rank-0.trace";
    assert_rejected(trace, |bytes| bytes.truncate(300), "truncated");
    assert_rejected(trace, |bytes| bytes[256..].fill(0x7f), "corrupt at byte");
    assert_rejected(trace, |bytes| bytes[8] = 9, "format version 9");
    assert_rejected("finding.json", |bytes| bytes.truncate(40), "truncated or corrupt");
    assert_rejected(
        "finding.json",
        |bytes| *bytes = b"{\"version\": 7}".into(),
        "format version 7",
    );
    context.run_jitter(&["replay", "absent"]).assert_exit_code(2);
}
