//! `--compare` checks what each launch wrote, and noise hides no result.

use super::programs::{assert_finding_recurs, sweep_program};
use crate::support::{Suite, TestContext};

const COMPARE_STDOUT: [&str; 2] = ["--compare", "stdout"];
const COMPARE_FILE: [&str; 2] = ["--compare", "result.txt"];

pub fn register(suite: &mut Suite) {
    suite.add(unwritten_file_differs_and_is_not_deleted).alternate_mpis();
    suite.add(only_the_appended_part_of_a_file_is_compared).alternate_mpis();
    suite.add(result_is_not_discarded_with_a_timing).alternate_mpis();
    suite.add(coarse_timing_is_ignored_and_its_values_are_printed).alternate_mpis();
    suite.add(output_that_varies_with_uncontrolled_order_does_not_pass);
}

fn unwritten_file_differs_and_is_not_deleted(context: &TestContext) {
    sweep_program(context, &COMPARE_FILE, "output_modes stale")
        .assert_exit_code(1)
        .assert_output_contains("result.txt was not written");
    assert_finding_recurs(context);
    sweep_program(context, &COMPARE_FILE, "output_modes none")
        .assert_exit_code(2)
        .assert_output_contains("wrote no such file");
    assert_eq!(context.read_file("result.txt"), "converged 42\n");
}

fn only_the_appended_part_of_a_file_is_compared(context: &TestContext) {
    context.write_file("result.txt", "the user's notes\n");
    let summary = sweep_program(context, &COMPARE_FILE, "output_modes clean-append")
        .assert_exit_code(0)
        .parse_json();
    assert_eq!(summary["ignored"], serde_json::json!([]));
    sweep_program(context, &COMPARE_FILE, "output_modes append")
        .assert_exit_code(1)
        .assert_output_contains("has `converged 2` where the passing run has `converged 1`");
    assert_finding_recurs(context);
    assert!(context.read_file("result.txt").starts_with("the user's notes\n"));
}

fn result_is_not_discarded_with_a_timing(context: &TestContext) {
    for (mode, expected) in [("table", "has `2.000000` where"), ("timed", "has `energy 2000.")] {
        sweep_program(context, &COMPARE_STDOUT, &format!("output_modes {mode}"))
            .assert_exit_code(1)
            .assert_output_contains(expected);
        assert_finding_recurs(context);
    }
}

fn coarse_timing_is_ignored_and_its_values_are_printed(context: &TestContext) {
    let summary = sweep_program(context, &COMPARE_STDOUT, "output_modes clean-coarse")
        .assert_exit_code(0)
        .assert_output_contains("stdout: value 2 of `sum # in # s`: 0.")
        .parse_json();
    let ignored = &summary["ignored"][0];
    assert_eq!(ignored["column"], 2);
    assert!(ignored["values"].as_array().unwrap().len() >= 2, "{ignored}");
}

fn output_that_varies_with_uncontrolled_order_does_not_pass(context: &TestContext) {
    sweep_program(context, &["--compare", "stdout", "--runs", "8"], "one_sided_tasks")
        .assert_exit_code(3)
        .assert_output_contains("tasks completed #")
        .assert_output_contains("does not control the order of one-sided");
    sweep_program(context, &COMPARE_STDOUT, "sources put")
        .assert_exit_code(3)
        .assert_output_contains("--ignore");
    sweep_program(context, &["--compare", "stdout", "--ignore", "^process"], "sources put")
        .assert_exit_code(0);
}
