//! Paths of the test programs that several modules use.

use jitter_tests::{Program, read_source};

use super::context::TestContext;

pub const RACY_CORPUS: &str = "tests/corpus/racy";
pub const CLEAN_CORPUS: &str = "tests/corpus/clean";
/// Three ranks with one wildcard race, which the second launch of a sweep exposes.
pub const RECV_PAIR_ORDER: &str = "tests/corpus/racy/recv_pair_order.c";
/// Deadlocks unless its sends are buffered.
pub const HEAD_TO_HEAD_SENDS: &str = "tests/corpus/racy/head_to_head_sends.c";
/// Deadlocks if its wildcard receive matches rank 2.
pub const WILDCARD_STEALS_NAMED: &str = "tests/corpus/racy/wildcard_steals_named.c";
/// A correct program with 24 matchings, which prints the one that occurred.
pub const STAGGERED: &str = "tests/programs/staggered.c";
/// The program of the stored fixtures. Its argument selects one kind of finding, or `none`.
pub const STORED_APP: &str = "tests/stored/app.c";
pub const STORED_ARCHIVE: &str = "tests/stored/format-1.tar.gz";
const SCENARIOS: &str = "tests/programs/scenarios.c";

/// `scenarios.c`, with `scenario` as its argument.
pub fn build_scenario(context: &TestContext, scenario: &str) -> Program {
    context.mpi.build_program(SCENARIOS).with_arguments(&[scenario])
}

/// The source location, as jitter prints it, of the first line of `scenarios.c` with `text`.
pub fn find_scenario_line(text: &str) -> String {
    let index = read_source(SCENARIOS).lines().position(|line| line.contains(text));
    format!("scenarios.c:{}", 1 + index.unwrap_or_else(|| panic!("{SCENARIOS} lacks {text:?}")))
}
