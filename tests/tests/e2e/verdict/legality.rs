//! Correct programs that only some MPIs can run, or that need another library.

use jitter_tests::{Mpi, Program};

use super::programs::build_program;
use crate::support::sources::WILDCARD_STEALS_NAMED;
use crate::support::{CpuLoad, Requirement, Suite, TestContext, library_path};

pub fn register(suite: &mut Suite) {
    suite.add(slow_transfer_is_no_deadlock_under_load);
    suite.add(thread_that_a_signal_wakes_is_no_deadlock);
    suite.add(polled_generalized_request_works).skip_if(skip_unless_mpich);
    suite.add(waitall_on_a_persistent_collective_works).skip_if(skip_unless_mpich);
    suite.add(threads_of_a_session_are_serialized).on_mpi("mpich4");
    suite.add(intercommunicator_with_one_foreign_parent_works).on_mpi("openmpi4");
    suite.add(in_vivo_test_may_read_into_shared_memory);
    suite.add(reduction_is_bitwise_repeatable_when_sampled);
    suite.add(tool_that_defines_pmpi_symbols_is_not_taken_for_the_mpi);
    suite.add(deferred_receive_keeps_its_error_code);
    suite.add(unknown_function_receives_native_requests);
    suite
        .add(fault_tolerance_calls_work_on_open_mpi_5)
        .on_mpi("openmpi5")
        .require(Requirement::OptionalMpi);
    suite
        .add_cases(
            extension_works_on_mpich_5,
            ["mpix_is_complete", "waitall_persistent_collective", "session_threads"],
        )
        .on_mpi("mpich5")
        .require(Requirement::OptionalMpi);
}

fn skip_unless_mpich(mpi: &Mpi, _case: &str) -> Option<&'static str> {
    (!mpi.name.starts_with("mpich")).then_some("needs MPICH's extensions or MPI 4 calls")
}

fn build_legal_program(context: &TestContext, name: &str) -> Program {
    context.mpi.build_program(&format!("tests/programs/legality/{name}.c"))
}

fn build_mock_tool(context: &TestContext, variant: &str) -> String {
    let flags = ["-shared", "-fPIC", &format!("-D{variant}")];
    context.mpi.compile_source(
        "tests/programs/legality/mock_tool.c",
        &format!("lib{variant}.so"),
        &flags,
    )
}

/// Asserts that `program` passes for two seeds and in a short sweep.
#[track_caller]
fn assert_passes(context: &TestContext, program: &Program) {
    for seed in 0..2 {
        context.run_preloaded(seed, program).assert_exit_code(0).assert_output_lacks("jitter: ");
    }
    context.run_jitter_on(&["sweep", "--runs", "3"], program).assert_exit_code(0);
}

fn slow_transfer_is_no_deadlock_under_load(context: &TestContext) {
    let program = build_legal_program(context, "slow_transfer");
    let _load = CpuLoad::start();
    for mode in ["wait", "wildcard", "imrecv", "freed"] {
        context
            .run_jitter_on(&["run", "--seed", "0"], &program.with_arguments(&[mode, "32"]))
            .assert_exit_code(0);
    }
}

fn thread_that_a_signal_wakes_is_no_deadlock(context: &TestContext) {
    context
        .run_preloaded(0, &build_legal_program(context, "signal_wakes_thread"))
        .assert_exit_code(0);
}

fn polled_generalized_request_works(context: &TestContext) {
    let program = build_legal_program(context, "grequest_poll");
    assert_passes(context, &program);
    assert_passes(context, &program.with_arguments(&["persistent"]));
}

fn waitall_on_a_persistent_collective_works(context: &TestContext) {
    assert_passes(context, &build_legal_program(context, "waitall_persistent_collective"));
}

fn threads_of_a_session_are_serialized(context: &TestContext) {
    // If MPI_Init comes first, MPICH 4.0 grants the level without locking, and crashes natively.
    let program =
        build_legal_program(context, "session_threads").with_arguments(&["session-first"]);
    for seed in 0..4 {
        context
            .run_jitter_on(&["run", "--seed", &seed.to_string()], &program)
            .assert_exit_code(0)
            .assert_output_contains("session level MPI_THREAD_MULTIPLE");
    }
}

fn intercommunicator_with_one_foreign_parent_works(context: &TestContext) {
    assert_passes(context, &build_legal_program(context, "mixed_intercomm"));
}

fn in_vivo_test_may_read_into_shared_memory(context: &TestContext) {
    let program = build_legal_program(context, "sandbox_read_shared");
    let counters = context
        .run_jitter_on(&["sweep", "--json"], &program)
        .assert_exit_code(0)
        .parse_json()["counters"]
        .take();
    assert!(counters["checks_done"].as_u64().unwrap() > 0, "{counters}");
    assert_eq!(counters["checks_not_done"], 0);
}

fn reduction_is_bitwise_repeatable_when_sampled(context: &TestContext) {
    context.write_config("probability = 0.5\ncollective.reorder_user_ops = true");
    let program = context.mpi.build_program("tests/corpus/clean/allreduce_repeatable.c");
    for seed in 0..3 {
        context.run_preloaded(seed, &program).assert_exit_code(0);
    }
}

fn tool_that_defines_pmpi_symbols_is_not_taken_for_the_mpi(context: &TestContext) {
    let tool = build_mock_tool(context, "IO_PROFILER");
    let preload_tool = ["env", &format!("LD_PRELOAD={tool}")];
    let linked =
        context.mpi.build_program_with_flags(WILDCARD_STEALS_NAMED, &["-Wl,--no-as-needed", &tool]);
    let preloaded = context.mpi.build_program(WILDCARD_STEALS_NAMED).with_wrapper(&preload_tool);
    for program in [&linked, &preloaded] {
        context
            .run_jitter_on(&["doctor"], program)
            .assert_exit_code(0)
            .assert_output_contains("trace arrived");
        context
            .run_jitter_on(&["sweep", "--no-shrink"], program)
            .assert_exit_code(1)
            .assert_output_contains("deadlock: every rank");
    }
    context
        .run_jitter_on(&["doctor"], &linked)
        .assert_output_contains(&format!("tool      {tool}"));
    let clean = build_program(context, "failure_modes none").with_wrapper(&preload_tool);
    context
        .run_jitter_on(&["run"], &clean)
        .assert_exit_code(0)
        .assert_output_contains("the profiler wrote its log");
}

fn deferred_receive_keeps_its_error_code(context: &TestContext) {
    let preload =
        format!("LD_PRELOAD={}:{}", library_path(), build_mock_tool(context, "FAILING_IRECV"));
    let program = build_legal_program(context, "mock_tool_client").with_wrapper(&[
        "env",
        "JITTER_SEED=0",
        &preload,
    ]);
    for call in ["wait", "waitany", "waitall", "waitsome"] {
        context.run_native(&program.with_arguments(&[call])).assert_exit_code(0);
    }
}

fn unknown_function_receives_native_requests(context: &TestContext) {
    let flags = ["-DEXTENSION", &build_mock_tool(context, "EXTENSION")];
    let program = context
        .mpi
        .build_program_with_flags("tests/programs/legality/mock_tool_client.c", &flags)
        .with_arguments(&["extension"]);
    context
        .run_preloaded(0, &program)
        .assert_exit_code(0)
        .assert_output_contains("imports MPIX_Mock_wait");
    let summary = context
        .run_jitter_on(&["sweep", "--json", "--runs", "4"], &program)
        .assert_exit_code(0)
        .parse_json();
    assert_eq!(summary["coverage"]["not_covered"], serde_json::json!(["unknown_calls"]));
}

fn fault_tolerance_calls_work_on_open_mpi_5(context: &TestContext) {
    let build_with_ulfm =
        |name| build_legal_program(context, name).with_wrapper(&["--with-ft", "ulfm"]);
    assert_passes(context, &build_with_ulfm("mpix_agree"));
    for call in ["recv", "probe", "iprobe", "irecv"] {
        assert_passes(context, &build_with_ulfm("revoked_communicator").with_arguments(&[call]));
    }
}

fn extension_works_on_mpich_5(context: &TestContext, name: &str) {
    assert_passes(context, &build_legal_program(context, name));
}
