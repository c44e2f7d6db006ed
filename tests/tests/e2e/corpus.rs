//! The acceptance programs. `make corpus` runs the ignored tests, which take about an hour.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use jitter_tests::{Expectation, Program, list_selected_mpis, list_sources};
use serde_json::Value;

use crate::support::sources::{CLEAN_CORPUS, RACY_CORPUS, STAGGERED};
use crate::support::{CpuLoad, Suite, TestContext};

/// Programs whose bug may need more than two decisions.
const EXTENDED_CORPUS: &str = "tests/corpus/more";

pub fn register(suite: &mut Suite) {
    let racy = list_sources(RACY_CORPUS);
    let clean = list_sources(CLEAN_CORPUS);
    suite.add_cases(sweep_finds_bug, &racy);
    suite.add_cases(output_equals_native, &clean);
    suite.add_cases(output_equals_native_when_sampled, &clean).alternate_mpis();
    suite.add_cases(sweep_finds_nothing, &clean).alternate_mpis();
    suite.add(median_bug_is_found_by_launch_2).on_first_mpi();

    let racy_and_extended = [racy.clone(), list_sources(EXTENDED_CORPUS)].concat();
    suite.add(five_senders_give_120_orders_in_120_seeds).timing_sensitive().ignore_by_default();
    suite.add_cases(bug_occurs_within_40_seeds, &racy).timing_sensitive().ignore_by_default();
    suite.add_cases(output_equals_native_for_100_seeds, &clean).ignore_by_default();
    suite.add_cases(output_equals_native_for_20_seeds_when_sampled, &clean).ignore_by_default();
    suite
        .add_cases(finding_shrinks_and_replays_20_times, racy_and_extended)
        .timing_sensitive()
        .ignore_by_default();
    suite
        .add_cases(sweep_finds_nothing_under_load, &clean)
        .exclusive()
        .set_timeout(900)
        .ignore_by_default();
}

/// Sweeps `program`, and returns the first finding, which must be of the declared kind.
fn sweep_for_finding(context: &TestContext, program: &Program, options: &[&str]) -> Value {
    let (expected_kind, compare_options): (_, &[&str]) = match program.expectation {
        Expectation::Hang => ("hang", &[]),
        Expectation::DifferentOutput => ("differs", &["--compare", "stdout"]),
        _ => ("failed", &[]),
    };
    let arguments = [&["sweep", "--json", "--runs", "40"], compare_options, options].concat();
    let finding =
        context.run_jitter_on(&arguments, program).assert_exit_code(1).parse_json()["findings"][0]
            .take();
    assert!(
        finding["kind"] == expected_kind || finding["kind"] == "check",
        "{}: {finding}",
        program.name
    );
    finding
}

/// The number of the launch that exposes the bug of `source`. It is memoized for each MPI, so that
/// the test of the median repeats no sweep.
fn find_failing_launch(context: &TestContext, source: &str) -> u64 {
    type MpiAndSource = (&'static str, String);
    static LAUNCHES: Mutex<BTreeMap<MpiAndSource, Arc<OnceLock<u64>>>> =
        Mutex::new(BTreeMap::new());
    let launch =
        LAUNCHES.lock().unwrap().entry((context.mpi.name, source.into())).or_default().clone();
    *launch.get_or_init(|| {
        let finding =
            sweep_for_finding(context, &context.mpi.build_program(source), &["--no-shrink"]);
        finding["launch"].as_u64().unwrap()
    })
}

fn sweep_finds_bug(context: &TestContext, source: &str) {
    find_failing_launch(context, source);
}

fn median_bug_is_found_by_launch_2(context: &TestContext) {
    let mut launches = Vec::new();
    for mpi in list_selected_mpis() {
        for source in list_sources(RACY_CORPUS) {
            let sweep_context = TestContext::new(mpi.clone(), context.timeout_seconds);
            launches.push(find_failing_launch(&sweep_context, &source));
        }
    }
    launches.sort_unstable();
    let median_launch = launches[launches.len() / 2];
    println!("median launch: {median_launch}");
    assert!(median_launch <= 2, "{launches:?}");
}

/// Asserts that `source` prints its native output for seeds `0..seed_count`, which use `configs`
/// in rotation.
fn assert_native_output(context: &TestContext, source: &str, seed_count: u64, configs: &[&str]) {
    let program = context.mpi.build_program(source);
    // Oversubscribed, an MPI that never yields takes half a minute to run the ring natively.
    let native_stdout = match program.name.as_str() {
        "token_ring_20000" => "20000 hops\n".into(),
        _ => context.run_native(&program).assert_exit_code(0).stdout,
    };
    for (seed, config) in (0..seed_count).zip(configs.iter().cycle()) {
        context.write_config(config);
        let output = context.run_preloaded(seed, &program).assert_exit_code(0);
        assert!(
            output.stdout == native_stdout && !output.stderr.contains("jitter"),
            "native stdout:\n{native_stdout}\n{}",
            output.format_transcript()
        );
    }
}

const SAMPLING_CONFIGS: [&str; 2] = ["preset = 'production'", "probability = 0.3"];

fn output_equals_native(context: &TestContext, source: &str) {
    assert_native_output(
        context,
        source,
        3,
        &["send.synchronous = 0.5\ncollective.synchronize = 0.5"],
    );
}

fn output_equals_native_when_sampled(context: &TestContext, source: &str) {
    assert_native_output(context, source, 2, &SAMPLING_CONFIGS);
}

fn output_equals_native_for_100_seeds(context: &TestContext, source: &str) {
    assert_native_output(context, source, 100, &[""]);
}

fn output_equals_native_for_20_seeds_when_sampled(context: &TestContext, source: &str) {
    assert_native_output(context, source, 20, &SAMPLING_CONFIGS);
}

fn sweep_finds_nothing(context: &TestContext, source: &str) {
    let program = context.mpi.build_program(source);
    context
        .run_jitter_on(&["sweep", "--runs", "4", "--compare", "stdout"], &program)
        .assert_exit_code(0);
}

fn sweep_finds_nothing_under_load(context: &TestContext, source: &str) {
    let program = context.mpi.build_program(source);
    let _load = CpuLoad::start();
    context
        .run_jitter_on(&["sweep", "--runs", "12", "--time", "20s", "--compare", "stdout"], &program)
        .assert_exit_code(0);
}

fn five_senders_give_120_orders_in_120_seeds(context: &TestContext) {
    let program = context.mpi.build_program(STAGGERED).with_rank_count(6);
    assert_eq!(context.collect_outputs(&program, 0..120).len(), 120);
}

fn bug_occurs_within_40_seeds(context: &TestContext, source: &str) {
    let program = context.mpi.build_program(source);
    let native_stdout = context.run_native(&program).stdout;
    let exposes_bug = |&seed: &u64| {
        let output = context.run_preloaded(seed, &program);
        output.exit_code != 0
            || output.stderr.contains("jitter: check")
            || (program.expectation == Expectation::DifferentOutput
                && output.stdout != native_stdout)
    };
    let seed = (0..40).find(exposes_bug).expect("a seed below 40 exposes the bug");
    println!("{} {}: seed {seed}", context.mpi.name, program.name);
}

fn finding_shrinks_and_replays_20_times(context: &TestContext, source: &str) {
    let program = context.mpi.build_program(source);
    let finding = sweep_for_finding(context, &program, &[]);
    for _ in 0..20 {
        context
            .run_jitter(&["replay", finding["dir"].as_str().unwrap()])
            .assert_exit_code(1)
            .assert_output_contains("the finding recurred");
    }
    let decision_count = finding["decisions"].as_u64().unwrap();
    println!(
        "{} {}: launch {}, {decision_count} decisions",
        context.mpi.name, program.name, finding["launch"]
    );
    assert!(decision_count <= 2 || source.starts_with(EXTENDED_CORPUS), "{finding}");
    assert!(
        finding["explanation"].to_string().contains(&format!("{}.", program.name)),
        "{finding}"
    );
}
