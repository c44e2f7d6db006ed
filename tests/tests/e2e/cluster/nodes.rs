//! One job on three hosts.

use jitter_tests::path_to_string;

use super::hosts::Hosts;
use crate::support::Requirement::Namespaces;
use crate::support::sources::{RECV_PAIR_ORDER, WILDCARD_STEALS_NAMED};
use crate::support::{Suite, TestContext, library_path};

pub fn register(suite: &mut Suite) {
    // Across hosts, only its time limit ends a hold, and a late message must arrive within it.
    suite.add(race_across_hosts_is_found_and_replays).require(Namespaces).timing_sensitive();
    suite.add(users_variables_and_preload_reach_every_host).require(Namespaces);
    suite
        .add(hang_across_hosts_names_every_ranks_call)
        .on_first_mpi()
        .require(Namespaces)
        .timing_sensitive();
    suite.add(host_without_the_library_is_an_error).on_mpi("openmpi4").require(Namespaces);
}

fn race_across_hosts_is_found_and_replays(context: &TestContext) {
    let hosts = Hosts::start(context);
    let launch_command = hosts.distribute_ranks(&context.mpi.build_program(RECV_PAIR_ORDER));
    let arguments = ["sweep", "--runs", "4", "--no-shrink", "--out", "it's $an out"];
    hosts
        .run_jitter(&arguments, &launch_command)
        .assert_exit_code(1)
        .assert_output_contains("recv_pair_order.c:23");
    hosts
        .run_script(r#""$JITTER" replay "it's \$an out""#, &[])
        .assert_exit_code(1)
        .assert_output_contains("finding recurred");
}

fn users_variables_and_preload_reach_every_host(context: &TestContext) {
    let hosts = Hosts::start(context);
    let export_options: &[&str] = if context.mpi.is_open_mpi() {
        &["-x", "CUSTOM=value", "-x", "LD_PRELOAD=libm.so.6"]
    } else {
        &["-genv", "CUSTOM", "value", "-genv", "LD_PRELOAD", "libm.so.6"]
    };
    let program = context
        .mpi
        .build_program(RECV_PAIR_ORDER)
        .with_wrapper(&["sh", "-c", r#"echo "$(hostname) $CUSTOM $LD_PRELOAD"; exec "$0""#])
        .with_wrapper(export_options);
    let output = hosts
        .run_jitter(&["run"], &hosts.distribute_ranks(&program))
        .assert_output_contains("2 wildcard calls");
    for host in ["node1", "node2", "node3"] {
        let expected = format!("{host} value {}:libm.so.6", library_path());
        assert!(output.stdout.contains(&expected), "{}", output.format_transcript());
    }
}

fn hang_across_hosts_names_every_ranks_call(context: &TestContext) {
    let hosts = Hosts::start(context);
    let launch_command = hosts.distribute_ranks(&context.mpi.build_program(WILDCARD_STEALS_NAMED));
    hosts
        .run_jitter(&["sweep", "--runs", "4", "--no-shrink"], &launch_command)
        .assert_exit_code(1)
        .assert_output_contains("suspected hang")
        .assert_output_contains(
            "rank 0 is blocked in MPI_Recv from rank 2, tag 0 at wildcard_steals_named",
        )
        .assert_output_contains("ranks 1-2 are");
    let list_leaks = "for n in 1 2 3; do /run/ssh node$n ls /dev/shm; done; pgrep wildcard || true";
    assert_eq!(hosts.run_script(list_leaks, &[]).assert_exit_code(0).stdout, "");
}

fn host_without_the_library_is_an_error(context: &TestContext) {
    let hosts = Hosts::start(context);
    context.write_file("drop.sh", r#"[ "$(hostname)" != node3 ] || unset LD_PRELOAD; exec "$@""#);
    let wrapper = ["sh", &path_to_string(context.resolve_path("drop.sh"))];
    let launch_command =
        hosts.distribute_ranks(&context.mpi.build_program(RECV_PAIR_ORDER).with_wrapper(&wrapper));
    hosts
        .run_jitter(&["doctor"], &launch_command)
        .assert_exit_code(3)
        .assert_output_contains("1 of 3 ranks (on node3): the launcher drops");
    hosts
        .run_jitter(&["sweep"], &launch_command)
        .assert_exit_code(3)
        .assert_output_contains("only part of the job has it");
}
