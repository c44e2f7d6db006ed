//! `libjitter.so` under a bare preload and under `jitter run`.

use std::collections::BTreeSet;

use jitter_tests::{Mpi, Program, path_to_string};

use crate::support::sources::{HEAD_TO_HEAD_SENDS, STAGGERED, build_scenario};
use crate::support::{Suite, TestContext, library_path};

/// The modes of `staggered.c`, apart from `recv` and `irecv`.
const RECEIVE_MODES: [&str; 15] = [
    "probe",
    "iprobe",
    "mprobe",
    "improbe",
    "sendrecv",
    "replace",
    "persistent",
    "anytag",
    "split",
    "waitany",
    "waitsome",
    "testany",
    "testsome",
    "large",
    "isendrecv",
];

pub fn register(suite: &mut Suite) {
    suite.add_cases(four_senders_give_24_orders_in_24_seeds, ["recv", "irecv"]).timing_sensitive();
    suite.add(same_seed_gives_same_order).timing_sensitive();
    suite.add_cases(two_seeds_give_both_orders, RECEIVE_MODES).timing_sensitive().skip_if(
        |mpi, mode| {
            (mpi.is_open_mpi() && matches!(mode, "large" | "isendrecv")).then_some("needs MPI 4")
        },
    );
    suite.add(switches_and_scopes_select_the_perturbed_calls).on_mpi("mpich4").timing_sensitive();
    suite.add(every_send_mode_is_delayed_by_at_least_min_delay).timing_sensitive();
    suite.add(invalid_config_stops_the_job_with_one_message);
    suite
        .add(random_seed_is_printed_once_and_reproduces_the_order)
        .on_mpi("mpich4")
        .timing_sensitive();
    suite.add(process_without_mpi_is_unaffected).on_mpi("mpich4");
    suite.add(run_returns_the_jobs_exit_code_unless_untested_or_a_check_failed);
    suite.add(init_writes_a_valid_config_and_never_overwrites).on_mpi("mpich4");
    suite.add(lib_prints_the_library_path).on_mpi("mpich4");
    suite.add(stall_caused_by_a_perturbation_is_reported).timing_sensitive();
    suite
        .add_cases(uncontrolled_call_works_and_is_counted, ["atomics", "file", "spawn", "session"])
        .skip_if(get_unsupported_reason);
    suite.add(sessions_only_program_works).skip_if(|mpi, _| get_unsupported_reason(mpi, "session"));
}

fn get_unsupported_reason(mpi: &Mpi, feature: &str) -> Option<&'static str> {
    match feature {
        "spawn" if mpi.name != "openmpi4" => {
            Some("Debian's MPICH cannot spawn; tested on Open MPI 4")
        }
        "session" if mpi.name == "openmpi4" => Some("Open MPI 4 has no sessions"),
        _ => None,
    }
}

fn build_staggered(context: &TestContext, arguments: &[&str]) -> Program {
    context.mpi.build_program(STAGGERED).with_arguments(arguments)
}

fn four_senders_give_24_orders_in_24_seeds(context: &TestContext, mode: &str) {
    assert_eq!(context.collect_outputs(&build_staggered(context, &[mode]), 0..24).len(), 24);
    let file_count = std::fs::read_dir(context.directory()).unwrap().count();
    assert_eq!(file_count, 0, "a bare preload wrote a file");
}

fn same_seed_gives_same_order(context: &TestContext) {
    let program = build_staggered(context, &[]);
    let orders: BTreeSet<String> =
        (0..3).map(|_| context.run_preloaded(17, &program).assert_exit_code(0).stdout).collect();
    assert_eq!(orders.len(), 1, "{orders:?}");
}

fn two_seeds_give_both_orders(context: &TestContext, mode: &str) {
    assert_eq!(
        context.collect_outputs(&build_staggered(context, &[mode]).with_rank_count(3), 0..2).len(),
        2
    );
}

fn switches_and_scopes_select_the_perturbed_calls(context: &TestContext) {
    for (config, arguments, choice_count) in [
        ("", &["recv"][..], 1),
        ("probability = 0\ntrace = 'recorded'", &["recv"], 0),
        ("recv.blocking = false", &["recv"], 0),
        ("recv.nonblocking = false", &["irecv"], 0),
        ("recv.probes = false", &["probe"], 0),
        ("completion.order = false", &["waitany"], 0),
        ("recv.window = 1", &["recv"], 0),
        ("scope.ranks = ['1-2']", &["recv"], 0),
        ("scope.ranks = [0]\nscope.tags = [7]\nscope.calls = ['recv']", &["recv"], 1),
        ("scope.tags = [8]", &["recv"], 0),
        ("scope.calls = ['MPI_Irecv']", &["recv"], 0),
        ("scope.comms = ['backwards']", &["split"], 1),
        ("scope.comms = ['MPI_COMM_WORLD']", &["split"], 0),
        ("", &["recv", "0"], 0),
        ("scope.pcontrol = false", &["recv", "0"], 1),
        ("scope.start = false", &["recv", "1"], 1),
    ] {
        context.write_config(config);
        context
            .run_jitter_on(
                &["run", "--seed", "1"],
                &build_staggered(context, arguments).with_rank_count(3),
            )
            .assert_exit_code(0)
            .assert_output_contains(&format!(", {choice_count} with a real choice"));
    }
}

fn every_send_mode_is_delayed_by_at_least_min_delay(context: &TestContext) {
    context.write_config(
        "budget = { base = '0s', share = 0 }\n[send]\nmin_delay = '2ms'\nmax_delay = '6ms'",
    );
    let program = context.mpi.build_program("tests/programs/sends.c");
    let durations = context.run_preloaded(3, &program).assert_exit_code(0).stdout;
    assert_eq!(durations.lines().count(), 14);
    for line in durations.lines() {
        let (min_text, max_text) = line.split_once(' ').unwrap();
        let [min_micros, max_micros] =
            [min_text, max_text].map(|text| text.parse::<u32>().unwrap());
        assert!(min_micros >= 2000 && max_micros > min_micros + 500, "{durations}");
    }
}

fn invalid_config_stops_the_job_with_one_message(context: &TestContext) {
    let program = build_staggered(context, &[]).with_rank_count(3);
    context.write_config("\n[recv]\nmax_hold = 250");
    let output = context
        .run_preloaded(0, &program)
        .assert_exit_code(2)
        .assert_output_contains("jitter.toml:3: recv.max_hold")
        .assert_output_contains("\"250ms\"");
    assert_eq!(output.stderr.matches("jitter: ").count(), 1, "{}", output.format_transcript());
    assert_eq!(output.stdout, "");
    let variables = [("LD_PRELOAD", &*library_path()), ("JITTER_CONFIG", "absent.toml")];
    context
        .run_with_environment(&variables, &program.launch_command())
        .assert_exit_code(2)
        .assert_output_contains("absent.toml: cannot read");
    context
        .run_jitter_on(&["run"], &program)
        .assert_exit_code(2)
        .assert_output_contains("jitter.toml:3");
}

fn random_seed_is_printed_once_and_reproduces_the_order(context: &TestContext) {
    let program = build_staggered(context, &[]);
    let output = context
        .run_with_environment(&[("LD_PRELOAD", &library_path())], &program.launch_command())
        .assert_exit_code(0);
    assert_eq!(output.stderr.lines().count(), 1, "{}", output.format_transcript());
    let seed = output.stderr.split(' ').nth(2).unwrap().parse().unwrap();
    // `JITTER_SEED` takes precedence over the file.
    context.write_config("seed = 99");
    assert_eq!(context.run_preloaded(seed, &program).stdout, output.stdout);
}

fn process_without_mpi_is_unaffected(context: &TestContext) {
    let variables = [("LD_PRELOAD", &*library_path()), ("JITTER_CONFIG", "absent")];
    let output = context
        .run_with_environment(&variables, &["sh", "-c", "ls -A; echo fine | cat"])
        .assert_exit_code(0);
    assert_eq!(output.stdout, "fine\n");
    assert_eq!(output.stderr, "");
}

fn run_returns_the_jobs_exit_code_unless_untested_or_a_check_failed(context: &TestContext) {
    let failing = build_scenario(context, "fail-always");
    context.run_jitter_on(&["run"], &failing).assert_exit_code(5);
    context
        .run_jitter_on(&["run"], &failing.with_wrapper(&["env", "-u", "LD_PRELOAD"]))
        .assert_exit_code(3)
        .assert_output_contains("nothing was tested");
    let buffer_reuse = context.mpi.build_program("tests/corpus/racy/send_buffer_reused.c");
    context
        .run_jitter_on(&["run", "--seed", "0"], &buffer_reuse)
        .assert_exit_code(1)
        .assert_output_contains("MPI_Isend at send_buffer_reused.c:22");
    context.write_config("send.check_buffers = false");
    context.run_jitter_on(&["run", "--seed", "0"], &buffer_reuse).assert_exit_code(0);
}

fn init_writes_a_valid_config_and_never_overwrites(context: &TestContext) {
    context.run_jitter(&["init"]).assert_exit_code(0);
    context.run_jitter_on(&["run"], &build_staggered(context, &[])).assert_exit_code(0);
    context.write_config("seed = 1");
    context.run_jitter(&["init"]).assert_exit_code(2);
    assert_eq!(context.read_file("jitter.toml"), "seed = 1");
}

fn lib_prints_the_library_path(context: &TestContext) {
    let expected = path_to_string(std::fs::canonicalize(library_path()).unwrap());
    assert_eq!(context.run_jitter(&["lib"]).assert_exit_code(0).stdout.trim(), expected);
}

fn stall_caused_by_a_perturbation_is_reported(context: &TestContext) {
    context.write_config(
        "send.synchronous = true\ncollective.synchronize = true\nhang.max_stall = '2s'",
    );
    let output = context
        .run_preloaded(0, &context.mpi.build_program(HEAD_TO_HEAD_SENDS))
        .assert_failure()
        .assert_output_contains("rank 3 is in MPI_Send to rank 2, tag 0")
        .assert_output_contains("send.synchronous = false");
    assert_eq!(
        output.stderr.matches("deadlock: rank").count(),
        4,
        "{}",
        output.format_transcript()
    );
    context
        .run_preloaded(0, &build_scenario(context, "early-exit"))
        .assert_failure()
        .assert_output_contains("rank 0 is in MPI_Bcast")
        .assert_output_contains("collective.synchronize");
    // A program that polls may be correct, so its synchronous send is released.
    context.write_config("send.synchronous = true\nhang.max_stall = '200ms'");
    context
        .run_preloaded(0, &build_scenario(context, "buffering"))
        .assert_exit_code(0)
        .assert_output_contains("is in MPI_Test")
        .assert_output_contains("letting it go on");
}

const UNCONTROLLED: &str = "tests/programs/uncontrolled.c";

fn uncontrolled_call_works_and_is_counted(context: &TestContext, feature: &str) {
    let program = context.mpi.build_program(UNCONTROLLED).with_arguments(&[feature]);
    context
        .run_jitter_on(&["run", "--seed", "2"], &program)
        .assert_exit_code(0)
        .assert_output_contains("sum 3")
        .assert_output_lacks(" 0 uncontrolled");
}

fn sessions_only_program_works(context: &TestContext) {
    let program = context.mpi.build_program(UNCONTROLLED).with_arguments(&["only-session"]);
    context.run_preloaded(0, &program).assert_exit_code(0).assert_output_contains("sum 3");
}
