//! The measurements in `docs/clusters.md`.

use super::hosts::Hosts;
use crate::support::{CommandOutput, Requirement, Suite, TestContext};

const REPETITION_COUNT: u64 = 5;

pub fn register(suite: &mut Suite) {
    suite
        .add(measure_costs_by_rank_count)
        .on_mpi("openmpi4")
        .require(Requirement::Namespaces)
        .exclusive()
        .ignore_by_default();
    suite.add(measure_trace_bytes_per_message).on_mpi("openmpi4").exclusive().ignore_by_default();
}

/// The median of each of the three numbers that `launch` prints. It takes the repetition's index.
fn measure_medians(launch: impl Fn(u64) -> CommandOutput) -> [f64; 3] {
    let measure_row = |repetition| {
        let stdout = launch(repetition).assert_exit_code(0).stdout;
        stdout.split_whitespace().map(|number| number.parse().unwrap()).collect()
    };
    let rows: Vec<Vec<f64>> = (0..REPETITION_COUNT).map(measure_row).collect();
    std::array::from_fn(|column| {
        let mut values: Vec<f64> = rows.iter().map(|row| row[column]).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    })
}

/// The size of each file of the first job in `trace_directory`.
fn list_file_sizes(context: &TestContext, trace_directory: &str) -> Vec<u64> {
    let files = std::fs::read_dir(context.resolve_path(trace_directory).join("job-0")).unwrap();
    files.map(|file| file.unwrap().metadata().unwrap().len()).collect()
}

fn measure_costs_by_rank_count(context: &TestContext) {
    let hosts = Hosts::start(context);
    context.write_config("trace_detail = 'full'");
    let program = context.mpi.build_program("tests/programs/cluster_costs.c");
    println!(
        "\nranks | start-up s | private KiB | gather s (each native, then jitter) | files, bytes"
    );
    for rank_count in [3, 12] {
        let launch_command = hosts.distribute_ranks(&program.with_rank_count(rank_count));
        let native = measure_medians(|_| hosts.run_command(&launch_command));
        let perturbed = measure_medians(|seed| {
            let trace_directory = format!("trace-{rank_count}-{seed}");
            hosts.run_jitter(
                &["run", "--seed", &seed.to_string(), "--trace", &trace_directory],
                &launch_command,
            )
        });
        let file_sizes = list_file_sizes(context, &format!("trace-{rank_count}-0"));
        assert_eq!(file_sizes.len(), rank_count as usize + 1);
        let cells = [0, 1, 2].map(|column| format!("{} {}", native[column], perturbed[column]));
        let total_bytes: u64 = file_sizes.iter().sum();
        println!("{rank_count} | {} | {}, {total_bytes}", cells.join(" | "), file_sizes.len());
    }
}

fn measure_trace_bytes_per_message(context: &TestContext) {
    context.write_config("trace_detail = 'full'");
    let program = context.mpi.build_program("tests/corpus/clean/token_ring_20000.c");
    context
        .run_jitter_on(&["run", "--seed", "0", "--trace", "ring"], &program)
        .assert_exit_code(0)
        .assert_output_contains("20000 hops");
    let total_bytes: u64 = list_file_sizes(context, "ring").iter().sum();
    println!("{} bytes for each message to a wildcard receive", total_bytes / 20_000);
}
