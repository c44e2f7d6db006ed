//! Runs each how-to page as it is written. Each one ends by finding a bug.

use super::prefix::{install_jitter, run_with_module};
use crate::support::{CommandOutput, Requirement, Suite, TestContext, extract_howto_page};

pub fn register(suite: &mut Suite) {
    suite.add(ctest_page_finds_the_bug).on_mpi("openmpi4");
    suite.add(pytest_page_finds_the_bug).on_mpi("openmpi4");
    suite.add(github_actions_page_finds_the_bug).on_mpi("openmpi4");
    suite.add(stacking_page_finds_the_bug).on_mpi("openmpi4");
    suite.add(pnmpi_page_finds_the_bug).on_mpi("openmpi4").require(Requirement::Pnmpi);
    suite.add(cmake_test_passes_for_a_correct_program_and_preserves_arguments).on_mpi("openmpi4");
}

fn run_page(context: &TestContext, page_name: &str) -> CommandOutput {
    install_jitter(context);
    run_with_module(context, &extract_howto_page(context, page_name))
}

fn ctest_page_finds_the_bug(context: &TestContext) {
    run_page(context, "ci.md")
        .assert_exit_code(8)
        .assert_output_contains("two_phases.c:20")
        .assert_output_contains("1 tests failed out of 1");
}

fn pytest_page_finds_the_bug(context: &TestContext) {
    run_page(context, "pytest.md")
        .assert_exit_code(1)
        .assert_output_contains("Found: failed")
        .assert_output_contains("test_merge.py:");
}

fn github_actions_page_finds_the_bug(context: &TestContext) {
    install_jitter(context);
    extract_howto_page(context, "ci.md");
    let workflow = context.read_file("jitter.yml");
    let steps: Vec<&str> = workflow
        .lines()
        .filter_map(|line| line.trim().strip_prefix("- run: "))
        .filter(|step| !step.contains(" install "))
        .collect();
    run_with_module(context, &steps.join("\n"))
        .assert_exit_code(1)
        .assert_output_contains("two_phases.c:20");
    assert!(context.read_file("jitter-out/junit.xml").contains("<failure"));
}

fn stacking_page_finds_the_bug(context: &TestContext) {
    run_page(context, "stacking.md")
        .assert_exit_code(1)
        .assert_output_contains("two_phases.c:20")
        .assert_output_contains("rank 1 sent 2 messages");
}

fn pnmpi_page_finds_the_bug(context: &TestContext) {
    run_page(context, "pnmpi.md").assert_exit_code(1).assert_output_contains("two_phases.c:20");
}

fn cmake_test_passes_for_a_correct_program_and_preserves_arguments(context: &TestContext) {
    install_jitter(context);
    let launch = context.mpi.build_program("tests/corpus/clean/posting_order.c").to_shell_command();
    let project = format!(
        r#"cmake_minimum_required(VERSION 3.13)
        project(check NONE)
        enable_testing()
        find_package(jitter 0.1 REQUIRED)
        jitter_add_test(NAME clean RUNS 2 COMMAND sh -c
            [[printf '%s|' "$@" >arguments; {launch}]] sh "a b" "c;d" "$HOME")"#
    );
    context.write_file("CMakeLists.txt", project);
    run_with_module(context, "cmake . && ctest --output-on-failure")
        .assert_exit_code(0)
        .assert_output_contains("0 tests failed out of 1");
    assert_eq!(context.read_file("arguments"), "a b|c;d|$HOME|");
}
