//! `jitter.h`, its sandbox, and the checks of reducers and user operations, on real MPIs.

use jitter_tests::{Language, Program, source_path};

use crate::support::sources::HEAD_TO_HEAD_SENDS;
use crate::support::{CommandOutput, Suite, TestContext, library_path};

const TRACE_CMP: &str = "-fsanitize-coverage=trace-cmp";
const REDUCERS: &str = "tests/programs/invivo_reducers.c";
/// For checks that terminate, so that load cannot make them time out.
const LONG_TIME_LIMIT: &str = "[invivo]\ntime_limit = '60s'\n";

pub fn register(suite: &mut Suite) {
    suite.add(cache_bug_fails_in_vivo_without_changing_output);
    suite.add(failed_test_is_a_check_finding_and_replays).on_last_mpi();
    suite.add(sandbox_isolates_harmful_tests).timing_sensitive();
    suite.add(sandbox_contains_an_exception).on_last_mpi();
    suite.add(multithreaded_program_is_skipped_with_a_message).on_last_mpi();
    suite.add(failure_aborts_a_job_that_is_outside_mpi);
    suite
        .add(ranks_share_the_probability_and_respect_the_overhead_limit)
        .on_last_mpi()
        .timing_sensitive();
    suite.add(assertions_count_before_init_and_after_finalize).on_last_mpi();
    suite.add(disabled_region_is_not_perturbed).on_last_mpi();
    suite.add(salaries_reducer_gives_a_failing_test_case_of_four_elements).on_last_mpi();
    suite.add(only_faulty_reducers_are_reported).on_last_mpi();
    suite.add(comparisons_are_traced_through_a_sanitizers_hooks).on_last_mpi();
    suite.add(fortran_module_runs_checks).skip_if(|mpi, _| {
        (mpi.name == "abi5").then_some("the standard ABI has no Fortran compiler")
    });
    suite.add(argmax_without_tie_break_is_found_in_launch_1);
    suite.add(only_faulty_operations_are_reported);
    suite.add(production_preset_logs_a_failure_and_continues);
}

fn build_sandbox_scenario(context: &TestContext, arguments: &[&str]) -> Program {
    context.mpi.build_program("tests/programs/invivo_sandbox.c").with_arguments(arguments)
}

/// The lines in which the library reported a failed check.
fn list_failed_checks(output: &CommandOutput) -> Vec<&str> {
    output.stderr.lines().filter(|line| line.starts_with("jitter: check: ")).collect()
}

/// Asserts that exactly the checks in `expected_names`, which is sorted, failed.
#[track_caller]
fn assert_failed_checks(output: &CommandOutput, expected_names: &[&str]) {
    let mut names: Vec<&str> =
        list_failed_checks(output).into_iter().filter_map(|line| line.split('`').nth(1)).collect();
    names.sort_unstable();
    names.dedup();
    assert_eq!(names, expected_names, "{}", output.format_transcript());
}

fn cache_bug_fails_in_vivo_without_changing_output(context: &TestContext) {
    context.write_config(LONG_TIME_LIMIT);
    let program = context.mpi.build_program("examples/invivo_cache.c");
    let native =
        context.run_native(&program).assert_exit_code(0).assert_output_contains("unit test passed");
    assert_eq!(native.stderr, "");
    let output = context
        .run_jitter_on(&["run"], &program)
        .assert_exit_code(1)
        .assert_output_contains("JITTER_TEST at ")
        .assert_output_contains("`cache` failed: the assertion `cache->count == cache->used`");
    assert_eq!(output.stdout, native.stdout);
    context.run_jitter_on(&["run"], &program.with_arguments(&["corrected"])).assert_exit_code(0);
}

fn failed_test_is_a_check_finding_and_replays(context: &TestContext) {
    context.write_config(LONG_TIME_LIMIT);
    let program =
        context.mpi.build_program_with_flags("examples/invivo_cache.c", &["-fno-pie", "-no-pie"]);
    let summary = context
        .run_jitter_on(&["sweep", "--json", "--junit", "out.xml"], &program)
        .assert_exit_code(1)
        .parse_json();
    let [finding] = &summary["findings"].as_array().unwrap()[..] else { panic!("{summary}") };
    assert_eq!(finding["kind"], "check");
    assert_eq!(finding["launch"], 1);
    assert!(context.read_file("out.xml").contains("in vivo test `cache`"));
    let directory = finding["dir"].as_str().unwrap();
    context
        .run_jitter(&["replay", directory])
        .assert_exit_code(1)
        .assert_output_contains("invivo_cache.c:");
    context.run_jitter(&["report", directory]).assert_exit_code(0);
    assert!(
        context.read_file(&format!("{directory}/report.html")).contains("in vivo test `cache`")
    );
}

fn sandbox_isolates_harmful_tests(context: &TestContext) {
    context.write_config("[invivo]\ntime_limit = '2s'\nmax_concurrent = 4");
    let output = context
        .run_preloaded(1, &build_sandbox_scenario(context, &[]))
        .assert_exit_code(0)
        .assert_output_lacks("noise")
        .assert_output_contains("2 because it was stopped at its time limit")
        .assert_output_contains("3 because it tried to communicate")
        .assert_output_contains("1 because it needs memory that a fork does not copy")
        .assert_output_contains("because it failed after the sandbox had kept it from");
    assert_eq!(output.stdout, "intact\n");
    assert_failed_checks(
        &output,
        &["aborts", "aborts_job", "crashes", "exits", "fails", "overflows"],
    );
}

fn sandbox_contains_an_exception(context: &TestContext) {
    context.write_config(format!("counters = true\n{LONG_TIME_LIMIT}"));
    let program = context.mpi.build_program("tests/programs/invivo_throws.cpp");
    let output = context
        .run_preloaded(1, &program)
        .assert_exit_code(0)
        .assert_output_contains("2 done, 0 not");
    assert_eq!(output.stdout, "done\n");
    assert_failed_checks(&output, &["throws"]);
}

fn multithreaded_program_is_skipped_with_a_message(context: &TestContext) {
    let program = build_sandbox_scenario(context, &["threads"]).with_rank_count(1);
    context
        .run_jitter_on(&["run"], &program)
        .assert_exit_code(0)
        .assert_output_contains("0 done, 1 not; 1 because the program has threads of its own");
    context
        .run_jitter_on(&["sweep", "--runs", "1"], &program)
        .assert_output_contains("1 of 1 in vivo check came to no verdict");
    context.write_config(format!("{LONG_TIME_LIMIT}with_threads = true"));
    context
        .run_jitter_on(&["run"], &program)
        .assert_exit_code(1)
        .assert_output_contains("`fails` failed: it returned 7");
}

fn failure_aborts_a_job_that_is_outside_mpi(context: &TestContext) {
    context.write_config(format!("{LONG_TIME_LIMIT}on_failure = 'abort'"));
    context
        .run_jitter_on(&["run"], &build_sandbox_scenario(context, &["hang"]))
        .assert_exit_code(1)
        .assert_output_contains("ends the job")
        .assert_output_contains("found:");
}

fn ranks_share_the_probability_and_respect_the_overhead_limit(context: &TestContext) {
    let program = build_sandbox_scenario(context, &["hot"]);
    let count_checks_per_rank = |config: &str| -> Vec<u32> {
        context.write_config(format!("counters = true\n{LONG_TIME_LIMIT}{config}"));
        let output = context.run_preloaded(1, &program).assert_exit_code(0);
        let parse_count = |rest: &str| rest.split(' ').next()?.parse().ok();
        output.stderr.split("in vivo checks: ").skip(1).filter_map(parse_count).collect()
    };
    let counts = count_checks_per_rank("probability = 1\ntests.passes = 0.001");
    assert!(counts.len() == 2 && counts.iter().all(|count| (30..70).contains(count)), "{counts:?}");
    assert_eq!(count_checks_per_rank("tests.passes = 0"), [0; 0]);
    let total: u32 = count_checks_per_rank("probability = 1\nmax_overhead = 0.001").iter().sum();
    assert!((1..10).contains(&total), "{total}");
}

fn assertions_count_before_init_and_after_finalize(context: &TestContext) {
    let output = context
        .run_jitter_on(&["run"], &build_sandbox_scenario(context, &["late"]))
        .assert_exit_code(1);
    let findings = output.stderr.split("found:").nth(1).unwrap();
    assert!(
        findings.contains("before MPI_Init") && findings.contains("after MPI_Finalize"),
        "{findings}"
    );
}

fn disabled_region_is_not_perturbed(context: &TestContext) {
    context.write_config("strategy = 'reverse'\nrecv.max_hold = '5s'\nbudget.base = '20s'");
    // The first phase's native order varies, so the test checks the number of choices.
    context
        .run_jitter_on(&["run"], &context.mpi.build_program("examples/assert_regions.c"))
        .assert_exit_code(1)
        .assert_output_contains("`results_ordered`")
        .assert_output_contains("4 wildcard calls, 1 with a real choice");
}

fn salaries_reducer_gives_a_failing_test_case_of_four_elements(context: &TestContext) {
    context.write_config(LONG_TIME_LIMIT);
    let source = "examples/reducer_salaries.c";
    context
        .run_jitter_on(&["run"], &context.mpi.build_program(source))
        .assert_exit_code(1)
        .assert_output_contains("for the 4 elements L = ");
    let reducer_object =
        context.mpi.compile_source(source, "reducer_salaries.o", &["-c", "-Dmain=example"]);
    let compiler = context.mpi.get_compiler(Language::C);
    let compile_command = [&*compiler, "-std=c99", "-Wall", "-Wextra", "-Werror"];
    let inputs = ["jitter-cases/salaries.c", &reducer_object, "-lm"];
    context.run_command(&[&compile_command[..], &inputs].concat()).assert_exit_code(0);
    context
        .run_command(&["./a.out"])
        .assert_exit_code(1)
        .assert_output_contains("high_mean: the order of the list changes");
}

fn only_faulty_reducers_are_reported(context: &TestContext) {
    context.write_config(format!("counters = true\n{LONG_TIME_LIMIT}"));
    let program = context.mpi.build_program_with_flags(REDUCERS, &[TRACE_CMP]);
    let output = context
        .run_preloaded(1, &program)
        .assert_exit_code(0)
        .assert_output_contains("describes 8 bytes, but an element has 16");
    let faulty_reducers = [
        "argmax",
        "distinct",
        "hashed_guard",
        "misdescribed",
        "nested_guards",
        "reset_code",
        "running_mean",
        "salaries",
    ];
    assert_failed_checks(&output, &faulty_reducers);
    context
        .run_preloaded(1, &program.with_arguments(&["fixed"]))
        .assert_exit_code(0)
        .assert_output_contains("10 done, 0 not")
        .assert_output_lacks("jitter: check: ");
}

fn comparisons_are_traced_through_a_sanitizers_hooks(context: &TestContext) {
    let compile_command = [
        &*context.mpi.get_compiler(Language::C),
        "-O1",
        "-fsanitize-coverage=inline-8bit-counters,trace-cmp",
        "-I",
        &source_path("c-headers"),
        &source_path(REDUCERS),
        "-lm",
    ];
    context
        .run_with_environment(&[("MPICH_CC", "clang"), ("OMPI_CC", "clang")], &compile_command)
        .assert_exit_code(0);
    context.write_config(format!("{LONG_TIME_LIMIT}probability = 0\ntests.reset_code = 1"));
    let launch_command = [&context.mpi.mpirun, "-n", "1", "./a.out"];
    let output = context
        .run_with_environment(&[("LD_PRELOAD", &library_path())], &launch_command)
        .assert_exit_code(0);
    assert_failed_checks(&output, &["reset_code"]);
}

fn fortran_module_runs_checks(context: &TestContext) {
    context.write_config(LONG_TIME_LIMIT);
    let compiler = context.mpi.get_compiler(Language::Fortran);
    let [module, example] = ["c-headers/jitter.f90", "examples/checks.f90"].map(source_path);
    context
        .run_command(&[&compiler, "-g", "-O1", TRACE_CMP, &module, &example])
        .assert_exit_code(0);
    let launch_command = [&context.mpi.mpirun, "-n", "1", "./a.out"];
    let native = context.run_command(&launch_command).assert_exit_code(0);
    let output =
        context.run_jitter(&[&["run", "--"][..], &launch_command].concat()).assert_exit_code(1);
    assert_failed_checks(&output, &["more than 20 in stock", "none_negative", "total"]);
    assert_eq!(output.stdout, native.stdout);
}

fn argmax_without_tie_break_is_found_in_launch_1(context: &TestContext) {
    context.write_config(LONG_TIME_LIMIT);
    let program = context.mpi.build_program("examples/argmax_op.c");
    // The check of operations is disabled outside sweeps.
    context
        .run_preloaded(1, &program)
        .assert_exit_code(0)
        .assert_output_contains("rank 1 is busiest")
        .assert_output_lacks("jitter: check: ");
    context
        .run_jitter_on(&["sweep", "--runs", "1", "--no-shrink"], &program)
        .assert_exit_code(1)
        .assert_output_contains("check in launch 1")
        .assert_output_contains("a tie made from")
        .assert_output_contains("argmax_op.c:");
}

fn only_faulty_operations_are_reported(context: &TestContext) {
    context.write_config(format!(
        "probability = 0\ncounters = true\n{LONG_TIME_LIMIT}check_ops = true"
    ));
    let program = context.mpi.build_program("tests/programs/invivo_operations.c");
    let correct = context
        .run_preloaded(1, &program)
        .assert_exit_code(0)
        .assert_output_lacks("jitter: check: ");
    let parse_count = |rest: &str| rest.split(" done, 0 not").next()?.parse::<u32>().ok();
    let check_count: u32 = correct.stderr.split("in vivo checks: ").filter_map(parse_count).sum();
    assert_eq!(check_count, 18, "{}", correct.format_transcript());

    let faulty = context.run_preloaded(1, &program.with_arguments(&["faulty"])).assert_exit_code(0);
    for (message, expected_count) in [("is declared commutative", 4), ("is not associative", 2)] {
        let count =
            list_failed_checks(&faulty).iter().filter(|line| line.contains(message)).count();
        assert_eq!(count, expected_count, "{message:?} in {}", faulty.format_transcript());
    }
}

fn production_preset_logs_a_failure_and_continues(context: &TestContext) {
    context.write_config("preset = 'production'");
    // The preset keeps sends buffered, which this program relies on.
    context.run_preloaded(2, &context.mpi.build_program(HEAD_TO_HEAD_SENDS)).assert_exit_code(0);
    context
        .run_preloaded(2, &build_sandbox_scenario(context, &["late"]))
        .assert_exit_code(0)
        .assert_output_contains("intact")
        .assert_output_contains("jitter: check: ");
    assert!(context.resolve_path("jitter-trace/job-1/rank-0.checks").exists());
}
