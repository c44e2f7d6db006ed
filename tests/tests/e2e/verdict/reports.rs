//! What messages and reports must contain, and what they must omit.

use super::programs::format_launch;
use crate::support::{Suite, TestContext, jitter_path};

pub fn register(suite: &mut Suite) {
    suite.add(run_names_the_denied_poll_and_not_the_skew);
    suite.add(reports_are_well_formed_and_redact_secrets).on_mpi("openmpi4");
    suite.add(renamed_working_directory_is_reported).on_mpi("mpich4");
}

fn run_names_the_denied_poll_and_not_the_skew(context: &TestContext) {
    context.write_config("strategy = 'reverse'\ncollective.skew = true");
    context
        .run_jitter_on(
            &["run", "--seed", "1"],
            &context.mpi.build_program("tests/corpus/racy/test_once.c"),
        )
        .assert_failure()
        .assert_output_contains("completion.not_yet")
        .assert_output_lacks("collective.skew");
}

fn reports_are_well_formed_and_redact_secrets(context: &TestContext) {
    let launch = format_launch(context, "failure_modes status").replacen(
        " -n",
        " -x PASSWORD=hunter2 -n",
        1,
    );
    // U+FFFE and U+FFFF are valid in UTF-8, but not in XML.
    let script = format!("printf 'a\\357\\277\\276b\\357\\277\\277\\n'; {launch}");
    let command_line = ["env", "TOKEN=hunter2", "sh", "-c", &script, "\u{fffe}"];
    let arguments = ["sweep", "--no-shrink", "--junit", "junit.xml", "--"];
    context.run_jitter(&[&arguments[..], &command_line].concat()).assert_exit_code(1);
    context.run_jitter(&["report", "--out", "report.html", "jitter-out"]).assert_exit_code(0);
    assert!(context.read_junit_failure("junit.xml").contains("a\u{fffd}b"));
    for file_name in ["junit.xml", "report.html"] {
        let report = context.read_file(file_name);
        assert!(report.contains("TOKEN=REDACTED") && !report.contains("hunter2"), "{file_name}");
    }
}

fn renamed_working_directory_is_reported(context: &TestContext) {
    let script = format!(
        "mkdir before && cd before && {} sweep --no-shrink -- {}; mv ../before ../after",
        jitter_path(),
        format_launch(context, "failure_modes status")
    );
    context.run_command(&["sh", "-c", &script]).assert_exit_code(0);
    context
        .run_jitter(&["replay", "after/jitter-out"])
        .assert_exit_code(3)
        .assert_output_contains("before no longer exists")
        .assert_output_lacks("cannot start");
}
