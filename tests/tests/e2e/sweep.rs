//! The conclusions of a sweep, and the files and processes that it leaves.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use jitter_tests::Program;

use crate::support::sources::{HEAD_TO_HEAD_SENDS, STAGGERED, build_scenario, find_scenario_line};
use crate::support::{
    CommandOutput, Requirement, Suite, TestContext, build_jitter_command, jitter_path,
    list_processes_in, wait_until,
};

const SHRUNK_AND_CONFIRMED: &str = "Shrunk to 1 decision. It recurred in 5 of 5 replays.";

pub fn register(suite: &mut Suite) {
    suite.add(finding_names_both_messages_and_the_wrappers_caller);
    suite.add(python_and_fortran_findings_name_their_lines).on_mpi("mpich4");
    suite.add(deadlock_is_proven_despite_a_sleeping_thread).on_mpi("mpich4");
    suite.add(deadlock_is_proven_within_a_second).on_mpi("mpich4").exclusive();
    suite
        .add_cases(poll_or_cancellation_bug_is_found, ["tests-in-turn", "probes-in-turn", "cancel"])
        .on_mpi("mpich4")
        .timing_sensitive();
    suite.add(each_matching_runs_once).on_mpi("mpich4").timing_sensitive();
    suite.add(polling_program_is_never_completely_covered).on_mpi("mpich4");
    suite.add(untested_command_does_not_pass).on_mpi("mpich4");
    suite
        .add(native_failure_is_explained_by_a_passing_schedule)
        .on_mpi("mpich4")
        .timing_sensitive();
    suite.add(output_is_compared_without_noise).on_mpi("mpich4").timing_sensitive();
    suite.add(finding_names_the_switch_that_it_needs).on_mpi("mpich4").timing_sensitive();
    suite.add(accepted_finding_is_counted_and_hides_no_other).on_mpi("mpich4").timing_sensitive();
    suite.add(findings_are_grouped_by_cause).on_mpi("mpich4").timing_sensitive();
    suite.add(stdin_reaches_every_launch).on_mpi("mpich4").timing_sensitive();
    suite.add(each_job_of_a_script_is_searched).on_mpi("mpich4");
    suite.add(program_output_is_escaped_and_truncated).on_mpi("mpich4");
    suite.add_cases(signal_leaves_no_process_or_segment, ["INT", "TERM"]);
    suite.add(timeout_leaves_no_process_or_segment).timing_sensitive();
    suite.add(full_disk_is_reported).on_mpi("mpich4").require(Requirement::Mounts);
}

fn finding_names_both_messages_and_the_wrappers_caller(context: &TestContext) {
    let receive = find_scenario_line("MPI_ANY_SOURCE");
    let send = find_scenario_line("MPI_Send(&rank");
    let explanation = format!(
        "rank 0's MPI_Recv at {receive} took rank 2's message (sent at {send}); \
         in the passing run it took rank 1's"
    );
    context
        .run_jitter_on(&["sweep"], &build_scenario(context, "fail"))
        .assert_exit_code(1)
        .assert_output_contains(&explanation)
        .assert_output_contains(&format!("called from {}", find_scenario_line("the racing caller")))
        .assert_output_contains(SHRUNK_AND_CONFIRMED);
}

fn python_and_fortran_findings_name_their_lines(context: &TestContext) {
    for (source, line) in [("mprobe_merge_settings.py", 20), ("sendrecv_wildcard.f90", 25)] {
        let program = context.mpi.build_program(&format!("tests/corpus/racy/{source}"));
        context
            .run_jitter_on(&["sweep", "--no-shrink"], &program)
            .assert_exit_code(1)
            .assert_output_contains(&format!("at {source}:{line} took rank 2's"));
    }
}

fn deadlock_is_proven_despite_a_sleeping_thread(context: &TestContext) {
    context
        .run_jitter_on(
            &["sweep", "--no-shrink"],
            &context.mpi.build_program("tests/programs/deadlock.py"),
        )
        .assert_exit_code(1)
        .assert_output_contains("deadlock: every rank")
        .assert_output_contains("from rank 2, tag 0 at deadlock.py:18");
}

fn deadlock_is_proven_within_a_second(context: &TestContext) {
    context.write_config("send.synchronous = true");
    let program = context.mpi.build_program(HEAD_TO_HEAD_SENDS);
    let measure_fastest =
        |run: &dyn Fn() -> CommandOutput| (0..3).map(|_| run().elapsed).min().unwrap();
    let native_time = measure_fastest(&|| context.run_native(&program));
    let deadlock_time =
        measure_fastest(&|| context.run_preloaded(0, &program).assert_output_contains("deadlock"));
    assert!(
        deadlock_time < native_time + Duration::from_secs(1),
        "{deadlock_time:?} with the deadlock, {native_time:?} natively"
    );
}

fn poll_or_cancellation_bug_is_found(context: &TestContext, scenario: &str) {
    let expected = if scenario == "cancel" { "was cancelled" } else { "said \"not yet\"" };
    context
        .run_jitter_on(&["sweep", "--runs", "3"], &build_scenario(context, scenario))
        .assert_exit_code(1)
        .assert_output_contains(expected)
        .assert_output_contains(SHRUNK_AND_CONFIRMED);
}

fn each_matching_runs_once(context: &TestContext) {
    let program = context.mpi.build_program(STAGGERED).with_rank_count(4);
    let logging_program = program.with_wrapper(&["sh", "-c", "exec \"$0\" >>orders"]);
    let summary = context
        .run_jitter_on(&["sweep", "--json"], &logging_program)
        .assert_exit_code(0)
        .assert_output_contains("every complete matching has been run")
        .parse_json();
    assert_eq!(summary["launches"], 6);
    assert_eq!(context.read_file("orders").lines().collect::<BTreeSet<_>>().len(), 6);
    assert!(!context.resolve_path("jitter-out").exists());

    let summary = context
        .run_jitter_on(&["sweep", "--json", "--jobs", "3"], &program)
        .assert_exit_code(0)
        .parse_json();
    assert!(summary["coverage"]["schedules"].as_u64().unwrap() >= 6, "{summary}");
}

fn polling_program_is_never_completely_covered(context: &TestContext) {
    let program =
        context.mpi.build_program(STAGGERED).with_rank_count(3).with_arguments(&["iprobe"]);
    let summary = context
        .run_jitter_on(&["sweep", "--json", "--runs", "8"], &program)
        .assert_exit_code(0)
        .assert_output_contains("it polls")
        .parse_json();
    assert_eq!(summary["launches"], 8);
    assert_eq!(summary["coverage"]["complete"], false);
}

fn untested_command_does_not_pass(context: &TestContext) {
    let summary = context
        .run_jitter_on(&["sweep", "--json"], &build_scenario(context, "no-race"))
        .assert_exit_code(0)
        .assert_output_contains("nothing to perturb")
        .parse_json();
    assert!(summary["launches"].as_u64().unwrap() <= 4, "{summary}");
    context
        .run_jitter_on(&["sweep"], &build_scenario(context, "fail-always"))
        .assert_exit_code(3)
        .assert_output_contains("does not depend on order");
    let summary = context
        .run_jitter(&["sweep", "--json", "--", "true"])
        .assert_exit_code(3)
        .assert_output_contains("nothing was tested")
        .parse_json();
    assert!(summary["error"].is_string(), "{summary}");
    context
        .run_jitter(&["sweep", "--", "./absent"])
        .assert_exit_code(3)
        .assert_output_contains("cannot start");
    context.run_jitter(&["sweep", "--runs", "0", "--", "true"]).assert_exit_code(2);
    context
        .run_jitter(&["sweep", "--timeout", "5", "--", "true"])
        .assert_exit_code(2)
        .assert_output_contains("no unit");

    let racy_program = build_scenario(context, "fail");
    context.write_file("regular-file", "");
    context
        .run_jitter_on(&["sweep", "--out", "regular-file/out"], &racy_program)
        .assert_exit_code(3)
        .assert_output_contains("cannot write in regular-file/out");
    context.write_config("probability = 0");
    context
        .run_jitter_on(&["sweep"], &racy_program)
        .assert_exit_code(2)
        .assert_output_contains("every perturbation off");
    context.write_config("scope.tags = [99]\nscope.calls = ['MPI_Recv']");
    context
        .run_jitter_on(&["sweep"], &racy_program)
        .assert_exit_code(2)
        .assert_output_contains("[scope] leaves out every call");
}

fn native_failure_is_explained_by_a_passing_schedule(context: &TestContext) {
    let summary = context
        .run_jitter_on(&["sweep", "--json"], &build_scenario(context, "fail-natively"))
        .assert_exit_code(1)
        .assert_output_contains("took rank 1's message")
        .assert_output_contains("it took rank 2's")
        .parse_json();
    assert_eq!(summary["findings"][0]["launch"], 1);
}

fn output_is_compared_without_noise(context: &TestContext) {
    let compare = |scenario, options: &[&str]| {
        let arguments = [&["sweep", "--no-shrink", "--compare"], options].concat();
        context.run_jitter_on(&arguments, &build_scenario(context, scenario))
    };
    compare("timing", &["stdout"])
        .assert_exit_code(0)
        .assert_output_contains("Ignored as noise: 2 parts");
    compare("rounding", &["stdout"])
        .assert_exit_code(1)
        .assert_output_contains("for 1.000000010` where the passing run has");
    compare("rounding", &["stdout", "--tolerance", "1e-6"]).assert_exit_code(0);
    compare("rounding", &["stdout", "--ignore", "^took"]).assert_exit_code(0);
    compare("file", &["result.txt"])
        .assert_exit_code(1)
        .assert_output_contains("result.txt has `first 2`");
    context
        .run_jitter(&["replay", "jitter-out"])
        .assert_exit_code(1)
        .assert_output_contains("the finding recurred: differs");
    compare("file", &["other.txt"])
        .assert_exit_code(2)
        .assert_output_contains("wrote no such file");
    compare("file", &["stdout", "--ignore", "("]).assert_exit_code(2);
}

fn finding_names_the_switch_that_it_needs(context: &TestContext) {
    let sweep = |program: &Program| {
        context.run_jitter_on(&["sweep", "--shrink-time", "1s", "--compare", "stdout"], program)
    };
    sweep(&build_scenario(context, "early-exit"))
        .assert_exit_code(1)
        .assert_output_contains("`collective.synchronize = false`")
        .assert_output_contains("blocked in MPI_Recv from rank 0, tag 0");
    // The check of operations would report this bug first, without reordering.
    context.write_config("invivo.check_ops = false");
    sweep(&context.mpi.build_program("tests/corpus/racy/op_not_commutative.c"))
        .assert_exit_code(1)
        .assert_output_contains("`collective.reorder_user_ops = false`")
        .assert_output_contains("MPI_Allreduce at op_not_commutative.c:26");
    sweep(&build_scenario(context, "floats")).assert_exit_code(0);
    context.write_config("[collective]\nreorder_float = true\nsynchronize = false");
    sweep(&build_scenario(context, "floats"))
        .assert_exit_code(1)
        .assert_output_contains("`collective.reorder_float = false`");
    sweep(&build_scenario(context, "early-exit")).assert_exit_code(0);
}

fn accepted_finding_is_counted_and_hides_no_other(context: &TestContext) {
    let accept_line = |text: &str| {
        let site = find_scenario_line(text);
        context.write_config(format!("[[accept]]\nkind = 'failed'\nsite = '{site}'"));
    };
    accept_line("the racing caller");
    let summary = context
        .run_jitter_on(&["sweep", "--json", "--runs", "6"], &build_scenario(context, "fail"))
        .assert_exit_code(0)
        .parse_json();
    assert_eq!(summary["findings"], serde_json::json!([]));
    assert_eq!(summary["accepted"][0]["kind"], "failed");
    for (accepted, reported) in [("run_race(0)", "run_race(1)"), ("run_race(1)", "run_race(0)")] {
        accept_line(accepted);
        context
            .run_jitter_on(&["sweep"], &build_scenario(context, "two-bugs"))
            .assert_exit_code(1)
            .assert_output_contains(&format!("called from {}", find_scenario_line(reported)));
    }
}

fn findings_are_grouped_by_cause(context: &TestContext) {
    let arguments = ["sweep", "--json", "--keep-going", "--runs", "8"];
    let summary = context
        .run_jitter_on(&arguments, &build_scenario(context, "two-bugs"))
        .assert_exit_code(1)
        .parse_json();
    assert_eq!(summary["launches"], 8);
    assert_eq!(summary["findings"].as_array().unwrap().len(), 2, "{summary}");
}

fn stdin_reaches_every_launch(context: &TestContext) {
    context.write_file("input", "42\n");
    let launch = build_scenario(context, "stdin").to_shell_command();
    for redirection in ["<input", "< <(echo 42)"] {
        let script = format!("{} sweep --no-shrink -- {launch} {redirection}", jitter_path());
        context
            .run_command(&["bash", "-c", &script])
            .assert_exit_code(1)
            .assert_output_contains("failed in launch 2: rank 0 exited with status 1");
        context
            .run_jitter(&["replay", "jitter-out"])
            .assert_exit_code(1)
            .assert_output_contains("exited with status 1");
    }
}

fn each_job_of_a_script_is_searched(context: &TestContext) {
    let jobs =
        ["timing", "fail"].map(|scenario| build_scenario(context, scenario).to_shell_command());
    context
        .run_jitter(&["sweep", "--", "sh", "-c", &jobs.join(" && ")])
        .assert_exit_code(1)
        .assert_output_contains("In the command's MPI job 2")
        .assert_output_contains("Shrunk to 1 decision");
}

fn program_output_is_escaped_and_truncated(context: &TestContext) {
    let command_line = build_jitter_command(
        &["sweep", "--no-shrink", "--junit=results/junit.xml"],
        &build_scenario(context, "markup").launch_command(),
    );
    let output = context
        .run_with_environment(&[("API_TOKEN", "hunter2-secret")], &command_line)
        .assert_exit_code(1);
    assert!(!output.stdout.contains('\x1b'));
    assert!(context.read_junit_failure("results/junit.xml").contains("<b>&\"]]>"));
    context.run_command(&["grep", "-r", "hunter2", "."]).assert_exit_code(1);

    context
        .run_jitter_on(&["sweep", "--no-shrink"], &build_scenario(context, "flood"))
        .assert_exit_code(1)
        .assert_output_contains("0399999");
    let stored_stdout = context.resolve_path("jitter-out/sweep-2/finding-1/failing/stdout");
    assert!(stored_stdout.metadata().unwrap().len() < 17 << 20);
    assert!(context.resolve_path("jitter-out/sweep-1/finding-1/finding.json").exists());
}

/// The shared memory segments that `processes`, which are `/proc` entries, have mapped.
fn list_mapped_segments(processes: &[PathBuf]) -> Vec<String> {
    let maps: String = processes
        .iter()
        .filter_map(|process| std::fs::read_to_string(process.join("maps")).ok())
        .collect();
    maps.split_whitespace().filter(|field| field.starts_with("/dev/shm/")).map(Into::into).collect()
}

/// Starts a sweep with `timeout`, and calls `on_hang` with its process id once a launch hangs.
/// Asserts that it cleans up and exits with `expected_exit_code`, and returns its stdout.
fn run_hanging_sweep(
    context: &TestContext,
    timeout: &str,
    on_hang: impl Fn(u32),
    expected_exit_code: i32,
) -> String {
    let command_line = build_jitter_command(
        &["sweep", "--no-shrink", "--timeout", timeout],
        &build_scenario(context, "sleep").launch_command(),
    );
    let sweep = context
        .build_command(&command_line)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until(|| context.resolve_path("asleep").exists());
    let processes = list_processes_in(context.directory());
    let segments = list_mapped_segments(&processes);
    assert!(processes.len() >= 5 && !segments.is_empty(), "{processes:?} {segments:?}");
    on_hang(sweep.id());
    let output = sweep.wait_with_output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert_eq!(output.status.code(), Some(expected_exit_code), "{stdout}");
    assert_eq!(list_processes_in(context.directory()), Vec::<PathBuf>::new());
    assert!(!segments.iter().any(|segment| Path::new(segment).exists()), "{segments:?}");
    stdout.into()
}

fn signal_leaves_no_process_or_segment(context: &TestContext, signal: &str) {
    let send_signal = |process_id: u32| {
        context.run_command(&["kill", "-s", signal, &process_id.to_string()]).assert_exit_code(0);
    };
    let stdout = run_hanging_sweep(context, "100s", send_signal, 3);
    assert!(!stdout.contains("suspected hang"), "{stdout}");
}

fn timeout_leaves_no_process_or_segment(context: &TestContext) {
    let stdout = run_hanging_sweep(context, "3s", |_| {}, 1);
    assert!(stdout.contains("suspected hang") && stdout.contains("rank 0 is running"), "{stdout}");
}

fn full_disk_is_reported(context: &TestContext) {
    let launch =
        context.mpi.build_program("tests/corpus/clean/token_ring_20000.c").to_shell_command();
    let script = format!(
        "mkdir small && mount -t tmpfs -o size=200k none small && {} sweep --out small -- {launch}",
        jitter_path()
    );
    let output = context
        .run_command(&["unshare", "--map-root-user", "--mount", "sh", "-c", &script])
        .assert_exit_code(3);
    assert!(
        ["No space left", "disk is full"].iter().any(|message| output.stderr.contains(message)),
        "{}",
        output.format_transcript()
    );
}
