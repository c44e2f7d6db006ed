//! Every later release opens what a release has stored. `tests/stored/write.sh` wrote the archive.
//!
//! A replay forces its schedule, so these tests also snapshot the explanation of each kind of
//! finding.

use jitter_tests::source_path;
use serde_json::Value;

use crate::support::sources::{RECV_PAIR_ORDER, STORED_APP, STORED_ARCHIVE};
use crate::support::{Suite, TestContext, assert_snapshot, replace_patterns};

/// Each finding's directory in the archive, and text that its explanation must contain.
const FINDINGS: [(&str, &str); 13] = [
    ("exit", "rank 0 exited with status 4"),
    ("abort", "rank 0 called MPI_Abort"),
    ("signal", "rank 0 got signal 11"),
    ("waitany", "MPI_Waitany at app.c:60"),
    ("poll", "MPI_Test at app.c:74"),
    ("deadlock", "blocked in MPI_Recv from rank 2, tag 0 at app.c:37"),
    ("buffering", "deadlock: every rank"),
    ("stdout", "stdout has `first source 2`"),
    ("file", "result.txt has `first source 2`"),
    ("reduction", "differs: stdout has `order 32415`"),
    ("send-buffer", "a send buffer changed"),
    ("assertion", "`first_source == 1`"),
    ("operation", "is declared commutative"),
];

pub fn register(suite: &mut Suite) {
    suite.add_cases(finding_recurs, FINDINGS.map(|(name, _)| name)).on_mpi("mpich4");
    // Its stored timeout is 2 s.
    suite.add(suspected_hang_recurs).on_mpi("mpich4").timing_sensitive();
    suite.add(corpus_finding_recurs).on_mpi("mpich4");
    suite.add(bare_preload_trace_replays_and_has_a_report).on_mpi("mpich4");
    suite.add(shards_merge).on_mpi("mpich4");
}

fn unpack_fixtures(context: &TestContext) {
    context.run_command(&["tar", "-xzf", &source_path(STORED_ARCHIVE)]).assert_exit_code(0);
}

/// Asserts that the finding `name` recurs with `expected` in its explanation, and has a report.
fn assert_finding_opens(context: &TestContext, name: &str, expected: &str) {
    unpack_fixtures(context);
    let program = match name {
        "reduction" | "operation" => {
            context.mpi.build_program(STORED_APP).with_arguments(&["reduction"]).with_rank_count(5)
        }
        _ => context.mpi.build_program(STORED_APP).with_arguments(&[name]),
    };
    let heading = "jitter: the finding recurred";
    let output = context
        .run_jitter_on(&["replay", name], &program)
        .assert_exit_code(1)
        .assert_output_contains(heading)
        .assert_output_contains(expected);
    // The output of the job precedes the explanation. The launcher's exit code depends on which
    // rank it reaps first, and any rank may be the first to check a user operation.
    let explanation = replace_patterns(
        &output.stderr[output.stderr.find(heading).unwrap()..],
        &[
            (r"the command exited with status \d+", "the command exited with status [N]"),
            (r"rank \d+: the user operation", "rank [N]: the user operation"),
        ],
    );
    assert_snapshot(context, &format!("explanation-{name}"), &explanation);
    context.run_jitter(&["report", name]).assert_exit_code(0);
    assert!(context.read_file(&format!("{name}/report.html")).contains("app.c:"));
}

fn finding_recurs(context: &TestContext, name: &str) {
    let (_, expected) = FINDINGS.iter().find(|(finding_name, _)| *finding_name == name).unwrap();
    assert_finding_opens(context, name, expected);
}

fn suspected_hang_recurs(context: &TestContext) {
    assert_finding_opens(context, "stall", "suspected hang");
}

fn corpus_finding_recurs(context: &TestContext) {
    context
        .run_jitter_on(
            &["replay", &source_path("tests/stored/v1")],
            &context.mpi.build_program(RECV_PAIR_ORDER),
        )
        .assert_exit_code(1)
        .assert_output_contains("MPI_Recv at recv_pair_order.c:23 took rank 2's");
}

fn bare_preload_trace_replays_and_has_a_report(context: &TestContext) {
    unpack_fixtures(context);
    let program =
        context.mpi.build_program(STORED_APP).with_arguments(&["stdout"]).with_rank_count(5);
    let replayed = context.run_jitter_on(&["replay", "bare-preload"], &program).assert_exit_code(0);
    assert_eq!(replayed.stdout, context.read_file("bare-preload.txt"));
    assert_ne!(replayed.stdout, "first source 1\n");
    context.run_jitter(&["report", "bare-preload"]).assert_exit_code(0);
    assert!(context.read_file("bare-preload/report.html").contains("MPI_Recv"));
}

fn shards_merge(context: &TestContext) {
    unpack_fixtures(context);
    let merged =
        context.run_jitter(&["merge", "--json", "shards"]).assert_exit_code(0).parse_json();
    let stored: Value = serde_json::from_str(&context.read_file("merged.json")).unwrap();
    assert_eq!(merged["launches"], stored["launches"]);
    for key in ["schedules", "racing_sites", "alternatives_seen", "alternatives_tried"] {
        assert_eq!(merged["coverage"][key].as_u64().unwrap(), stored["coverage"][key], "{key}");
    }
    let merged =
        context.run_jitter(&["merge", "--json", "failing-shards"]).assert_exit_code(1).parse_json();
    let [finding] = &merged["findings"].as_array().unwrap()[..] else { panic!("{merged}") };
    assert_eq!(finding["kind"], "failed");
    assert_eq!(finding["count"], 2);
    assert_snapshot(
        context,
        "merge-shards",
        &context.run_jitter(&["merge", "shards"]).format_streams(),
    );
}
