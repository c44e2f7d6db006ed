//! Builds and sweeps the programs in `tests/programs/verdict`.

use jitter_tests::Program;

use crate::support::{CommandOutput, TestContext};

/// The program that the first word of `command` names, with the other words as its arguments.
pub fn build_program(context: &TestContext, command: &str) -> Program {
    let words: Vec<&str> = command.split(' ').collect();
    context
        .mpi
        .build_program(&format!("tests/programs/verdict/{}.c", words[0]))
        .with_arguments(&words[1..])
}

/// The launch of `command` as a line of a shell script.
pub fn format_launch(context: &TestContext, command: &str) -> String {
    build_program(context, command).to_shell_command()
}

#[track_caller]
pub fn sweep_program(context: &TestContext, options: &[&str], command: &str) -> CommandOutput {
    context.run_jitter_on(
        &[&["sweep", "--no-shrink", "--json"], options].concat(),
        &build_program(context, command),
    )
}

#[track_caller]
pub fn sweep_script(context: &TestContext, options: &[&str], script: &str) -> CommandOutput {
    context.run_jitter(
        &[&["sweep", "--no-shrink", "--json"], options, &["--", "sh", "-c", script]].concat(),
    )
}

/// Asserts that the most recent finding recurs in a replay.
#[track_caller]
pub fn assert_finding_recurs(context: &TestContext) {
    context
        .run_jitter(&["replay", "jitter-out"])
        .assert_exit_code(1)
        .assert_output_contains("the finding recurred");
}
