//! A failure that is independent of the schedule is attributed to no call.

use serde_json::json;

use super::programs::build_program;
use crate::support::{Suite, TestContext};

pub fn register(suite: &mut Suite) {
    suite.add(random_failure_is_no_finding);
    suite.add(finding_reports_both_failure_rates).alternate_mpis();
}

fn random_failure_is_no_finding(context: &TestContext) {
    // A sweep has two matchings to run, and both launches may pass.
    let program = build_program(context, "failure_modes random 40");
    let summary = (0..40)
        .map(|_| context.run_jitter_on(&["sweep", "--json"], &program))
        .find(|output| output.stderr.contains("went wrong"))
        .expect("one of 40 sweeps has a failing launch")
        .assert_exit_code(3)
        .assert_output_contains("the schedule does not decide")
        .assert_output_contains("replays, and the passing schedule went wrong in")
        .assert_output_lacks("MPI_Recv")
        .parse_json();
    assert_eq!(summary["findings"], json!([]));
    assert!(context.resolve_path("jitter-out/sweep-1/inconclusive-1/stdout").exists());
}

fn finding_reports_both_failure_rates(context: &TestContext) {
    let summary = context
        .run_jitter_on(&["sweep", "--json"], &build_program(context, "failure_modes status"))
        .assert_exit_code(1)
        .assert_output_contains("The passing schedule went wrong in 0 of 5.")
        .parse_json();
    assert_eq!(summary["findings"][0]["reproduced"], json!([5, 5]));
    assert_eq!(summary["findings"][0]["controls"], json!([0, 5]));
}
