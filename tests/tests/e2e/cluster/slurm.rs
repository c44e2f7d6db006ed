//! Sweeps under a real Slurm.

use std::collections::BTreeSet;

use jitter_tests::{Program, source_path};

use super::hosts::Hosts;
use crate::support::Requirement::Namespaces;
use crate::support::sources::{RECV_PAIR_ORDER, STAGGERED, STORED_APP, STORED_ARCHIVE};
use crate::support::{Suite, TestContext, extract_howto_page};

/// Defines a shell function that waits until the file `starts` has `$1` lines.
const DEFINE_WAIT_FOR_STARTS: &str = r#"wait_for_starts() {
    until [ "$(cat starts 2>/dev/null | wc -l)" -ge $1 ]; do sleep 0.05; done
}"#;
const LIST_ACTIVE_JOBS: &str = "squeue -h -t pending,running";

pub fn register(suite: &mut Suite) {
    suite.add(sweep_shrinks_a_bug_and_preserves_arguments).on_mpi("openmpi4").require(Namespaces);
    suite
        .add(preemption_is_no_finding_and_sigint_cancels_the_jobs)
        .on_mpi("openmpi4")
        .require(Namespaces);
    suite
        .add(steps_run_concurrently_and_sbatch_errors_are_reported)
        .on_mpi("openmpi4")
        .require(Namespaces);
    suite.add(howto_page_runs_as_written).on_mpi("openmpi4").require(Namespaces);
    // These expect a distinct schedule from every launch.
    suite
        .add(killed_sweep_resumes_without_losing_or_repeating_a_launch)
        .on_mpi("openmpi4")
        .require(Namespaces)
        .timing_sensitive();
    suite
        .add(format_1_sweep_resumes_without_losing_or_repeating_a_launch)
        .on_mpi("mpich4")
        .require(Namespaces)
        .timing_sensitive();
    // Slurm enforces time limits only twice a minute.
    suite
        .add(reaching_slurms_time_limit_is_no_finding)
        .on_mpi("openmpi4")
        .require(Namespaces)
        .ignore_by_default();
}

/// The command that runs the shell text `prologue`, and then launches `program` with `srun`.
fn build_srun_command(prologue: &str, program: &Program) -> Vec<String> {
    let script = format!("{prologue}\nexec srun --mpi=pmix \"$@\"");
    [&["sh", "-c", &script, "sh"].map(String::from)[..], &program.rank_command].concat()
}

fn sweep_shrinks_a_bug_and_preserves_arguments(context: &TestContext) {
    let hosts = Hosts::start_with_slurm(context);
    let special_arguments = ["two words", "it's \"quoted\"", "$HOME `id` %j\\", ""];
    let prologue =
        r#"printf '%s|' "$SLURM_JOB_NUM_NODES" "$2" "$3" "$4" "$5" $# >>log; echo >>log"#;
    let program = context.mpi.build_program(RECV_PAIR_ORDER).with_arguments(&special_arguments);
    let sbatch_options = "-N 3 -n 3 --comment 'a b' --export=NONE";
    let arguments =
        ["sweep", "--slurm", "--sbatch", sbatch_options, "--out", "100% $out", "--jobs", "2"];
    hosts
        .run_jitter(&arguments, &build_srun_command(prologue, &program))
        .assert_exit_code(1)
        .assert_output_contains("recv_pair_order.c:23")
        .assert_output_contains("Shrunk to 1");
    let log = context.read_file("log");
    let expected_line = format!("3|{}|5|", special_arguments.join("|"));
    assert!(log.lines().count() > 2 && log.lines().all(|line| line == expected_line), "{log}");
    assert_eq!(hosts.run_script(LIST_ACTIVE_JOBS, &[]).stdout, "");
}

fn killed_sweep_resumes_without_losing_or_repeating_a_launch(context: &TestContext) {
    let hosts = Hosts::start_with_slurm(context);
    let prologue = r#"echo "$JITTER_CONFIG" >>starts"#;
    let script = format!(
        r#"{DEFINE_WAIT_FOR_STARTS}
        "$JITTER" sweep --slurm --sbatch '-n 5' --jobs 2 --runs 11 -- "$@" >/dev/null &
        wait_for_starts 1; "$JITTER" resume >&2 || true
        wait_for_starts 3; kill -HUP $!; wait $! || true
        wait_for_starts 6; "$JITTER" resume >/dev/null &
        wait_for_starts 8; kill -KILL $!; wait $! || true
        "$JITTER" resume --json"#
    );
    let launch_command = build_srun_command(prologue, &context.mpi.build_program(STAGGERED));
    let summary = hosts
        .run_script(&script, &launch_command)
        .assert_exit_code(0)
        .assert_output_contains("is still running")
        .parse_json();
    let starts = context.read_file("starts");
    assert_eq!(starts.lines().count(), 11, "{starts}");
    assert_eq!(starts.lines().collect::<BTreeSet<_>>().len(), 11, "{starts}");
    assert_eq!(summary["launches"], 11);
    assert_eq!(summary["coverage"]["schedules"], 11);
    hosts
        .run_script(r#""$JITTER" resume"#, &[])
        .assert_exit_code(2)
        .assert_output_contains("no unfinished Slurm sweep");
}

fn preemption_is_no_finding_and_sigint_cancels_the_jobs(context: &TestContext) {
    let hosts = Hosts::start_with_slurm(context);
    // The second and third starts sleep until they are preempted or cancelled.
    let prologue = "echo >>starts; case $(wc -l <starts) in 2 | 3) srun sleep 100 || exit ;; esac";
    let script = format!(
        r#"{DEFINE_WAIT_FOR_STARTS}
        "$JITTER" sweep --slurm --sbatch '-n 5' --runs 2 -- "$@" >/dev/null &
        wait_for_starts 2; srun -p urgent -n 12 true
        wait_for_starts 3; kill -INT $!; wait $! || echo "status $?" >&2
        [ -z "$({LIST_ACTIVE_JOBS})" ]
        "$JITTER" resume --json"#
    );
    let launch_command = build_srun_command(prologue, &context.mpi.build_program(STAGGERED));
    let summary = hosts
        .run_script(&script, &launch_command)
        .assert_exit_code(0)
        .assert_output_contains("status 3")
        .parse_json();
    assert_eq!(summary["launches"], 2);
    assert_eq!(context.read_file("starts").lines().count(), 4);
}

fn reaching_slurms_time_limit_is_no_finding(context: &TestContext) {
    let hosts = Hosts::start_with_slurm(context);
    let prologue = r#"echo >>starts
        if [ "$(wc -l <starts)" = 2 ]; then
            scontrol update "JobId=$SLURM_JOB_ID" EndTime=now+2; srun sleep 100 || exit
        fi"#;
    let arguments = ["sweep", "--slurm", "--sbatch", "-n 5 -t 5", "--runs", "2", "--timeout", "2m"];
    hosts
        .run_jitter(
            &arguments,
            &build_srun_command(prologue, &context.mpi.build_program(STAGGERED)),
        )
        .assert_exit_code(0);
    hosts
        .run_command(&["grep", "Time limit exhausted", "/run/slurm/control.log"])
        .assert_exit_code(0);
    assert_eq!(context.read_file("starts").lines().count(), 3);
}

fn steps_run_concurrently_and_sbatch_errors_are_reported(context: &TestContext) {
    let hosts = Hosts::start_with_slurm(context);
    // Every step but the first waits for another one, which would deadlock if they ran serially.
    let rendezvous = r#"echo "$SLURM_STEP_ID" >>steps
        until [ "$SLURM_STEP_ID" = 0 ] || [ "$(sort -u steps | wc -l)" = 3 ]; do sleep 0.05; done
        exec "$0""#;
    let program = context.mpi.build_program(STAGGERED);
    let script = r#"salloc -n 12 "$JITTER" sweep --jobs 2 --runs 3 -- srun --mpi=pmix -n 5 "$@""#;
    let rank_command = ["sh", "-c", rendezvous, &program.rank_command[0]].map(String::from);
    hosts
        .run_script(script, &rank_command)
        .assert_exit_code(0)
        .assert_output_contains("3 launches");

    let submit_sweep = |sbatch_options| {
        hosts.run_jitter(
            &["sweep", "--slurm", "--sbatch", sbatch_options],
            &program.launch_command(),
        )
    };
    submit_sweep("-p nowhere").assert_exit_code(3).assert_output_contains("invalid partition");
    submit_sweep("-p 'normal").assert_exit_code(2).assert_output_contains("unclosed quote");
    assert!(!context.resolve_path("jitter-out").exists());
}

fn howto_page_runs_as_written(context: &TestContext) {
    let hosts = Hosts::start_with_slurm(context);
    let commands = extract_howto_page(context, "clusters.md");
    let script = format!("PATH=$(dirname \"$JITTER\"):$PATH\n{commands}");
    hosts.run_script(&script, &[]).assert_exit_code(1).assert_output_contains("two_phases.c:20");
}

fn format_1_sweep_resumes_without_losing_or_repeating_a_launch(context: &TestContext) {
    let hosts = Hosts::start_with_slurm(context);
    let script = r#"mkdir /run/stored; cd /run/stored; tar -xzf "$1"; cp "$2" app
        "$JITTER" resume --json slurm; echo "$(wc -l <starts) starts" >&2"#;
    let executable = context.mpi.build_program(STORED_APP).rank_command.remove(0);
    let summary = hosts
        .run_script(script, &[source_path(STORED_ARCHIVE), executable])
        .assert_exit_code(0)
        .assert_output_contains("11 starts")
        .parse_json();
    assert_eq!(summary["launches"], 11);
    assert_eq!(summary["coverage"]["schedules"], 11);
}
