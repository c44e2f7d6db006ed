//! The corpus on three hosts.

use jitter_tests::{Expectation, list_sources};

use super::hosts::Hosts;
use crate::support::sources::{CLEAN_CORPUS, RACY_CORPUS};
use crate::support::{CommandOutput, Requirement, Suite, TestContext};

pub fn register(suite: &mut Suite) {
    suite
        .add_cases(sweep_finds_bug_that_replays, list_sources(RACY_CORPUS))
        .require(Requirement::Namespaces)
        .set_timeout(1800)
        .exclusive()
        .ignore_by_default();
    suite
        .add_cases(sweep_finds_nothing, list_sources(CLEAN_CORPUS))
        .require(Requirement::Namespaces)
        .set_timeout(1800)
        .exclusive()
        .ignore_by_default();
}

fn sweep_across_hosts(hosts: &Hosts, source: &str, max_runs: &str) -> CommandOutput {
    let program = hosts.context.mpi.build_program(source);
    let mut arguments = vec!["sweep", "--json", "--no-shrink", "--runs", max_runs];
    if matches!(program.expectation, Expectation::DifferentOutput | Expectation::Clean) {
        arguments.extend(["--compare", "stdout"]);
    }
    let output = hosts.run_jitter(&arguments, &hosts.distribute_ranks(&program));
    print!("{} launches: ", output.parse_json()["launches"]);
    output
}

fn sweep_finds_bug_that_replays(context: &TestContext, source: &str) {
    let hosts = Hosts::start(context);
    sweep_across_hosts(&hosts, source, "40").assert_exit_code(1);
    hosts
        .run_script(r#""$JITTER" replay jitter-out"#, &[])
        .assert_output_contains("the finding recurred");
}

fn sweep_finds_nothing(context: &TestContext, source: &str) {
    sweep_across_hosts(&Hosts::start(context), source, "6").assert_exit_code(0);
}
