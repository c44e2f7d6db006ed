"""Measures the overhead of in vivo tests and the production preset. Arguments select benchmarks."""

import re
import statistics
import sys

from harness import (
    HPCC_EXAMPLE_INPUT,
    NATIVE,
    WORK_DIRECTORY,
    Layer,
    build_program,
    compute_ratios,
    create_jitter_layer,
    format_quartiles,
    print_row,
    run_job,
)
from overhead import create_production_layer


def run_scenario(
    mpi: str, rank_count: int, invivo_config: str, *arguments: str
) -> list[list[float]]:
    """Return the baseline time and the time with JITTER_TEST for each round of marked.c."""
    program = [*build_program(mpi, "bench/invivo/marked.c"), *arguments]
    layer = create_jitter_layer("invivo", f"probability = 0\n[invivo]\n{invivo_config}")
    return run_job(mpi, rank_count, program, layer).parse_results()


def measure_unsampled_mark() -> None:
    rounds = run_scenario("openmpi", 1, "probability = 1e-12", "unsampled")
    cell = format_quartiles([marked for _, marked in rounds], " ns")
    print_row("openmpi", "a step with a mark that is not sampled", cell)


def measure_sampled_stall() -> None:
    for mpi in ("openmpi", "mpich"):
        for mebibytes in ("1", "64", "256"):
            fork_times, test_times = zip(
                *run_scenario(mpi, 1, "probability = 1", "stall", mebibytes)
            )
            print_row(
                mpi,
                f"the stall of a sampled test, {mebibytes} MiB",
                f"fork {format_quartiles(fork_times, ' us', 0)}",
                f"test {format_quartiles(test_times, ' us', 0)}",
                f"{statistics.median(test_times) / statistics.median(fork_times):.2f} x",
            )


def measure_capped_overhead() -> None:
    for mpi, mebibytes in [("openmpi", "1"), ("mpich", "16")]:
        rounds = run_scenario(mpi, 2, "probability = 1\nmax_overhead = 0.02", "overhead", mebibytes)
        percentages = [100 * (marked - baseline) / (2 * baseline) for baseline, marked in rounds]
        print_row(
            mpi,
            f"overhead under a 2% cap, {mebibytes} MiB",
            format_quartiles(percentages, "%", 1),
            f"mean {statistics.mean(percentages):.1f}%",
        )


def measure_hpcc() -> None:
    """Debian builds hpcc for Open MPI. Its example input is for 2 x 2 ranks and N = 1000."""
    example = HPCC_EXAMPLE_INPUT.read_text()
    for rank_count, matrix_size, round_count in [(2, 1000, 101), (2, 4000, 9), (4, 1000, 11)]:
        hpcc_input = re.sub(r"(?m)^\d+ +Ps$", f"{rank_count // 2} Ps", example)
        hpcc_input = re.sub(r"(?m)^\d+ +Ns$", f"{matrix_size} Ns", hpcc_input)
        (WORK_DIRECTORY / "hpccinf.txt").write_text(hpcc_input)
        native_times: list[float] = []
        production_times: list[float] = []
        for seed in range(round_count):
            variants = [(NATIVE, native_times), (create_production_layer(), production_times)]
            for layer, times in variants if seed % 2 else reversed(variants):
                times.append(time_hpcc_launch(rank_count, layer, seed))
        print_row(
            "openmpi",
            f"hpcc, {rank_count} ranks, N = {matrix_size}",
            f"native {format_quartiles(native_times, ' s', 3)}",
            f"production {format_quartiles(production_times, ' s', 3)}",
            format_quartiles(compute_ratios(production_times, native_times), " x", 3),
        )


def time_hpcc_launch(rank_count: int, layer: Layer, seed: int) -> float:
    result_file = WORK_DIRECTORY / "hpccoutf.txt"
    result_file.unlink(missing_ok=True)
    program = ["OPENBLAS_NUM_THREADS=1", f"JITTER_SEED={seed}", "hpcc"]
    output = run_job("openmpi", rank_count, program, layer)
    if output.exit_status != 0 or "Success=1" not in result_file.read_text():
        raise RuntimeError(f"hpcc failed under {layer.name}, with seed {seed}")
    return output.elapsed_seconds


BENCHMARKS = {
    "unsampled": measure_unsampled_mark,
    "stall": measure_sampled_stall,
    "overhead": measure_capped_overhead,
    "hpcc": measure_hpcc,
}


def main() -> None:
    names = sys.argv[1:] or list(BENCHMARKS)
    if unknown := set(names) - set(BENCHMARKS):
        raise SystemExit(f"unknown benchmark {unknown.pop()}; choose from {', '.join(BENCHMARKS)}")
    WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for name in names:
        BENCHMARKS[name]()


if __name__ == "__main__":
    main()
