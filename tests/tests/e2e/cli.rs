//! Snapshots of the help, and of the errors for invalid input. None of these tests starts MPI.

use crate::support::{Suite, TestContext, assert_snapshot};

const SUBCOMMANDS: [&str; 12] = [
    "sweep",
    "resume",
    "merge",
    "run",
    "replay",
    "shrink",
    "report",
    "fuzz",
    "doctor",
    "init",
    "lib",
    "completions",
];

/// Each is a command line, with arguments separated by spaces.
const INVALID_ARGUMENTS: [&str; 12] = [
    "swep",
    "sweep",
    "sweep --runs 0 -- true",
    "sweep --timeout 5 -- true",
    "sweep --shard 0/2 -- true",
    "sweep --compare stdout --ignore ( -- true",
    "sweep --config absent.toml -- true",
    "sweep -- ./absent",
    "replay absent",
    "report .",
    "merge",
    "resume",
];

const INVALID_CONFIGS: [&str; 6] = [
    "[recv",
    "recv.max_hod = '1s'",
    "recv.max_hold = 250",
    "probability = 2",
    "strategy = 'sideways'",
    "scope.calls = ['MPI_Recieve']",
];

pub fn register(suite: &mut Suite) {
    suite.add(help_matches_snapshot).on_last_mpi();
    suite.add_cases(subcommand_help_matches_snapshot, SUBCOMMANDS).on_last_mpi();
    suite.add(argument_errors_match_snapshot).on_last_mpi();
    suite.add(config_errors_match_snapshot).on_last_mpi();
}

fn help_matches_snapshot(context: &TestContext) {
    assert_snapshot(context, "help", &context.run_jitter(&["--help"]).assert_exit_code(0).stdout);
}

fn subcommand_help_matches_snapshot(context: &TestContext, subcommand: &str) {
    let help = context.run_jitter(&[subcommand, "--help"]).assert_exit_code(0).stdout;
    assert_snapshot(context, &format!("help-{subcommand}"), &help);
}

fn argument_errors_match_snapshot(context: &TestContext) {
    let sections = INVALID_ARGUMENTS.map(|arguments| {
        let output = context.run_jitter(&Vec::from_iter(arguments.split(' '))).assert_failure();
        format!("$ jitter {arguments}\n{}", output.format_streams())
    });
    assert_snapshot(context, "errors-arguments", &sections.join("\n"));
}

fn config_errors_match_snapshot(context: &TestContext) {
    let sections = INVALID_CONFIGS.map(|config| {
        context.write_config(config);
        let output = context.run_jitter(&["run", "--", "true"]).assert_exit_code(2);
        format!("jitter.toml: {config}\n{}", output.format_streams())
    });
    assert_snapshot(context, "errors-config", &sections.join("\n"));
}
