//! `jitter fuzz`: a seeded sample of the long runs in `mk/fuzz.mk`, and the files of a failure.

use jitter_tests::read_source;

use crate::support::{
    CommandOutput, Suite, TestContext, build_fault_library, jitter_path, library_path,
};

/// The fault points of `jitter-core` that the generated programs can observe.
const OBSERVABLE_FAULTS: [&str; 9] = [
    "IgnoreEarlierReceives",
    "SkipReceiveQueue",
    "ServeOldestReceiveOnly",
    "SkipFlushBeforeCollective",
    "FreeDatatypeEarly",
    "ReorderNoncommutative",
    "WeakenSynchronousSend",
    "ReplaceWithoutSnapshot",
    "SkipStatusPermutation",
];

pub fn register(suite: &mut Suite) {
    suite.add(generated_programs_run_legally_and_agree_on_both_mpis).on_mpi("openmpi4");
    suite.add(faulty_library_is_detected_shrunk_and_replayed).on_mpi("openmpi4");
    suite.add(complete_coverage_means_every_matching_ran).on_mpi("openmpi4").timing_sensitive();
    suite.add(fault_library_is_legal_without_a_fault).on_mpi("openmpi4");
    suite.add_cases(fault_point_is_detected, OBSERVABLE_FAULTS).on_mpi("openmpi4");
    suite.add(release_library_has_no_fault_points).on_first_mpi();
    suite.add(invalid_setup_is_an_error).on_mpi("openmpi4");
}

/// Runs `jitter fuzz` with `arguments`, which are separated by spaces.
fn run_fuzzer(context: &TestContext, variables: &[(&str, &str)], arguments: &str) -> CommandOutput {
    let jitter = jitter_path();
    let command_line =
        Vec::from_iter([jitter.as_str(), "fuzz"].into_iter().chain(arguments.split(' ')));
    context.run_with_environment(variables, &command_line)
}

fn generated_programs_run_legally_and_agree_on_both_mpis(context: &TestContext) {
    let arguments = "--seed 1 --programs 300 --mpi openmpi --mpi mpich --cross --json";
    let report = run_fuzzer(context, &[], arguments).assert_exit_code(0).parse_json();
    assert_eq!(report["programs"], 300);
    assert_eq!(report["compared"], 900);
    assert!(report["with_six_matchings"].as_u64().unwrap() >= 150, "{report}");

    let profile = run_fuzzer(context, &[], "--print-profile").assert_exit_code(0).stdout;
    let mut table = "";
    for line in profile.lines().filter(|line| !line.starts_with('#')) {
        if let Some(name) = line.strip_prefix('[') {
            table = name.trim_end_matches(']');
        } else if let Some((key, _)) = line.split_once(" = ")
            && table != "limits"
        {
            let use_count = report["features"][table][key].as_u64().unwrap();
            assert!(use_count > 0, "no program uses {table}.{key}");
        }
    }
    assert!(!context.resolve_path("jitter-out").exists(), "a passing run left an output directory");
}

fn faulty_library_is_detected_shrunk_and_replayed(context: &TestContext) {
    let library = context.mpi.compile_source(
        "tests/programs/wrong_status_tool.c",
        "libwrong_status.so",
        &["-shared", "-fPIC"],
    );
    let variables = [("JITTER_LIB", library.as_str())];
    let report = run_fuzzer(context, &variables, "--seed 1 --mpi openmpi --json")
        .assert_exit_code(1)
        .parse_json();
    let failure = &report["failure"];
    assert_eq!(failure["violation"]["rule"], "status");
    assert_eq!(failure["native"], false);
    assert!(failure["seed"].is_u64() && failure["calls"].as_u64().unwrap() <= 8, "{failure}");

    let directory = failure["dir"].as_str().unwrap();
    assert!(context.read_file(&format!("{directory}/case.c")).lines().count() < 300);
    let replay = format!("--replay {directory}");
    run_fuzzer(context, &variables, &replay)
        .assert_exit_code(1)
        .assert_output_contains("but the call gave");
    run_fuzzer(context, &[], &replay)
        .assert_exit_code(0)
        .assert_output_contains("every run was legal");
}

fn run_fuzzer_with_fault(context: &TestContext, fault: &str) -> CommandOutput {
    let variables = [("JITTER_LIB", &*build_fault_library()), ("JITTER_FAULT", fault)];
    let arguments = "--seed 2 --programs 1000 --mpi openmpi --timeout 5s --no-shrink --json";
    run_fuzzer(context, &variables, arguments)
}

fn fault_library_is_legal_without_a_fault(context: &TestContext) {
    let report = run_fuzzer_with_fault(context, "").assert_exit_code(0).parse_json();
    assert_eq!(report["programs"], 1000);
}

fn fault_point_is_detected(context: &TestContext, fault: &str) {
    let output = run_fuzzer_with_fault(context, fault).assert_exit_code(1);
    let report = output.assert_output_lacks("is not a fault point").parse_json();
    assert_eq!(report["failure"]["native"], false, "{report}");
}

fn release_library_has_no_fault_points(_: &TestContext) {
    let has_fault_variable = |path: String| {
        std::fs::read(path).unwrap().array_windows().any(|bytes| bytes == b"JITTER_FAULT")
    };
    assert!(has_fault_variable(build_fault_library()));
    assert!(!has_fault_variable(library_path()));
}

fn complete_coverage_means_every_matching_ran(context: &TestContext) {
    context.write_file("profile.toml", read_source("jitter-fuzz/profiles/no-polls.toml"));
    let arguments = "--reach --seed 1 --programs 2 --mpi openmpi --profile profile.toml --json";
    let report = run_fuzzer(context, &[], arguments).assert_exit_code(0).parse_json();
    let sweeps = report["sweeps"].as_array().unwrap();
    assert!(sweeps.iter().all(|sweep| sweep["reached"] == sweep["legal"]), "{report}");
    assert!(sweeps.iter().any(|sweep| sweep["claimed_complete"] == true), "{report}");
}

fn invalid_setup_is_an_error(context: &TestContext) {
    context.write_file("profile.toml", "[size]\nhuge = 1\n");
    for (arguments, exit_code, message) in [
        ("--mpi openmpi --profile profile.toml", 2, "line 2: unknown name `huge`"),
        ("--mpi nonesuch", 2, "cannot run mpirun.nonesuch"),
        ("--replay .", 3, "name a directory that `jitter fuzz` made"),
        ("--mpi openmpi --out profile.toml", 3, "cannot write in"),
    ] {
        run_fuzzer(context, &[], arguments)
            .assert_exit_code(exit_code)
            .assert_output_contains(message);
    }
    run_fuzzer(context, &[("JITTER_LIB", "profile.toml")], "--mpi openmpi")
        .assert_exit_code(3)
        .assert_output_contains("did not load the layer");
}
