//! `jitter doctor` on one host.

use jitter_tests::Mpi;

use crate::support::sources::RECV_PAIR_ORDER;
use crate::support::{CommandOutput, Suite, TestContext, assert_snapshot, replace_patterns};

pub fn register(suite: &mut Suite) {
    suite.add(reports_the_abi_and_the_rank_count);
    suite.add(detects_a_static_binary).on_mpi("openmpi4");
    suite.add(detects_a_launcher_that_drops_the_preload).on_mpi("openmpi4");
    suite.add(detects_the_launcher_of_another_mpi).on_mpi("openmpi4");
    suite.add(does_not_take_an_options_value_for_the_program).on_mpi("openmpi4");
}

/// Snapshots `output` without what depends on the installed MPI and on the machine.
fn assert_diagnosis_snapshot(context: &TestContext, name: &str, output: &CommandOutput) {
    let diagnosis = replace_patterns(
        &output.format_streams().replace(env!("CARGO_PKG_VERSION"), "[VERSION]"),
        &[
            (r"(?m)^(launcher|MPI|ABI)( {2,})\S.*", "$1$2[INSTALLED]"),
            (&format!(r"/{}/", context.mpi.name), "/[MPI]/"),
            (r"\(on [^)]+\)", "(on [HOST])"),
        ],
    );
    assert_snapshot(context, &format!("doctor-{name}"), &diagnosis);
}

fn reports_the_abi_and_the_rank_count(context: &TestContext) {
    let abi_line = match context.mpi.name {
        "openmpi4" | "openmpi5" => "ABI       Open MPI",
        "abi5" => "ABI       the MPI 5 standard ABI",
        _ => "ABI       MPICH",
    };
    // The program prints "grid" if it gets past MPI_Init, which the doctor must prevent.
    let output = context
        .run_jitter_on(&["doctor"], &context.mpi.build_program(RECV_PAIR_ORDER))
        .assert_exit_code(0)
        .assert_output_contains(abi_line)
        .assert_output_contains("reaches every rank: 3 ranks on 1 host")
        .assert_output_contains("trace arrived")
        .assert_output_lacks("grid");
    assert_diagnosis_snapshot(context, "working", &output);
    context
        .run_jitter(&["doctor", "--", &context.mpi.mpirun, "-n", "2"])
        .assert_exit_code(0)
        .assert_output_contains("trace arrived");
}

fn detects_a_static_binary(context: &TestContext) {
    context.write_file(
        "app.c",
        "int MPI_Init(void) { return 0; }\nint main(void) { return MPI_Init(); }",
    );
    context.run_command(&["cc", "-static", "app.c", "-o", "app"]).assert_exit_code(0);
    let output = context
        .run_jitter(&["doctor", "--", &context.mpi.mpirun, "-n", "2", "./app"])
        .assert_exit_code(3)
        .assert_output_contains("app is linked statically");
    assert_diagnosis_snapshot(context, "static-binary", &output);
}

fn detects_a_launcher_that_drops_the_preload(context: &TestContext) {
    let program =
        context.mpi.build_program(RECV_PAIR_ORDER).with_wrapper(&["env", "-u", "LD_PRELOAD"]);
    let output = context
        .run_jitter_on(&["doctor"], &program)
        .assert_exit_code(3)
        .assert_output_contains("3 of 3 ranks")
        .assert_output_contains("the launcher drops LD_PRELOAD");
    assert_diagnosis_snapshot(context, "dropped-preload", &output);
}

fn detects_the_launcher_of_another_mpi(context: &TestContext) {
    let executable = &context.mpi.build_program(RECV_PAIR_ORDER).rank_command[0];
    let output = context
        .run_jitter(&["doctor", "--", &Mpi::named("mpich4").mpirun, "-n", "2", executable])
        .assert_exit_code(3)
        .assert_output_contains("2 ranks started as 2 separate jobs");
    assert_diagnosis_snapshot(context, "wrong-launcher", &output);
}

fn does_not_take_an_options_value_for_the_program(context: &TestContext) {
    context.write_file("node.c", "void gcry_mpi_init(void) {}\nint main(void) { return 0; }");
    context.run_command(&["cc", "-static", "node.c", "-o", "node"]).assert_exit_code(0);
    context.write_file("run.sh", "#!/bin/sh\ntouch executed");
    context.run_command(&["chmod", "+x", "run.sh"]).assert_exit_code(0);
    let arguments = ["doctor", "--", &context.mpi.mpirun, "--map-by", "node", "-n", "2"];
    context.run_jitter(&arguments).assert_exit_code(0).assert_output_contains("2 ranks on 1 host");
    for executable in [&context.mpi.build_program(RECV_PAIR_ORDER).rank_command[0], "./run.sh"] {
        context
            .run_jitter(&[&arguments[..], &[executable]].concat())
            .assert_exit_code(0)
            .assert_output_contains(executable.trim_start_matches('.'))
            .assert_output_contains("2 ranks on 1 host");
    }
    assert!(!context.resolve_path("executed").exists());
}
