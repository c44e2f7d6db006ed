//! Snapshots of a sweep's result as text, JSON and JUnit XML.

use crate::support::sources::STORED_APP;
use crate::support::{Suite, TestContext, assert_snapshot, describe_json_shape, replace_patterns};

/// Counts that depend on the native order of the first launch.
const VARIABLE_COUNTS: [(&str, &str); 4] = [
    (r"in launch \d+", "in launch [N]"),
    (r"\d+ launch(es)?,", "[N] launches,"),
    (r"\d+ distinct schedules?", "[N] distinct schedules"),
    (r"\d+ of \d+ alternatives?", "[N] of [N] alternatives"),
];

pub fn register(suite: &mut Suite) {
    let scenarios = ["none", "exit", "buffering", "send-buffer"];
    suite.add_cases(sweep_result_matches_snapshot, scenarios).on_mpi("mpich4").timing_sensitive();
    suite.add(error_json_matches_snapshot).on_mpi("mpich4");
}

fn sweep_result_matches_snapshot(context: &TestContext, scenario: &str) {
    let program = context.mpi.build_program(STORED_APP).with_arguments(&[scenario]);
    let output = context
        .run_jitter_on(&["sweep", "--json", "--junit", "junit.xml"], &program)
        .assert_exit_code(if scenario == "none" { 0 } else { 1 });
    // With `--json`, the summary is on stderr, after the progress messages.
    let summary_lines: Vec<&str> =
        output.stderr.lines().skip_while(|line| line.starts_with("jitter: ")).collect();
    for (format, text) in [
        ("summary", summary_lines.join("\n")),
        ("junit", context.read_file("junit.xml")),
        ("json", describe_json_shape(&output.parse_json())),
    ] {
        let text = replace_patterns(&text, &VARIABLE_COUNTS);
        assert_snapshot(context, &format!("{format}-{scenario}"), &text);
    }
}

fn error_json_matches_snapshot(context: &TestContext) {
    let output = context
        .run_jitter(&["sweep", "--json", "--junit", "junit.xml", "--", "true"])
        .assert_exit_code(3);
    assert_snapshot(context, "json-error", &describe_json_shape(&output.parse_json()));
    assert_snapshot(context, "junit-error", &context.read_file("junit.xml"));
}
