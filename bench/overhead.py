"""Measures the overhead that libjitter.so adds to a job."""

import os
import re
import shutil
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from harness import (
    HPCC_EXAMPLE_INPUT,
    JITTER_EXECUTABLE,
    JITTER_LIBRARY,
    JOBS_SOURCE,
    NATIVE,
    WORK_DIRECTORY,
    Layer,
    build_mpirun_command,
    build_program,
    compute_ratios,
    create_jitter_layer,
    format_quartiles,
    print_row,
    run_command,
    run_job,
    write_config,
)

MICRO_SOURCE = "bench/programs/micro.c"
MICRO_TIMEOUT_SECONDS = 20
# A job's time budget with the default settings: this factor of its native time, plus this base.
BUDGET_FACTOR = 1.5
BUDGET_BASE_SECONDS = 0.5
# A multiple of the sender count for 4, 16 and 64 ranks.
GATHER_MESSAGE_COUNT = 3150

Variant = TypeVar("Variant")


class JobMetrics(NamedTuple):
    """The result line of jobs.c."""

    init_and_finalize_seconds: float
    work_seconds: float
    peak_kilobytes: float


def create_idle_layer() -> Layer:
    return create_jitter_layer("idle", "probability = 0")


def create_recording_layer() -> Layer:
    shutil.rmtree(WORK_DIRECTORY / "trace", ignore_errors=True)
    return create_jitter_layer("recording", "probability = 0\ntrace = 'trace'")


def create_production_layer() -> Layer:
    shutil.rmtree(WORK_DIRECTORY / "jitter-trace", ignore_errors=True)
    return create_jitter_layer("production", 'preset = "production"')


def create_default_layer() -> Layer:
    return create_jitter_layer("default", "")


def create_pnmpi_layers(mpi: str) -> list[Layer]:
    """Return stacks for the PnMPI in $PNMPI_PREFIX, in which {mpi} is replaced with `mpi`."""
    prefix = os.environ.get("PNMPI_PREFIX", "").replace("{mpi}", mpi)
    if not prefix:
        return []
    shutil.copy(JITTER_LIBRARY, WORK_DIRECTORY / "jitter.so")
    stacks = {
        "empty": "module empty\n",
        "idle": f"module jitter\nargument config {write_config('idle', 'probability = 0')}\n",
    }
    layers = []
    for name, stack in stacks.items():
        (WORK_DIRECTORY / f"{name}.stack").write_text(stack)
        environment = (
            f"LD_PRELOAD={prefix}/lib/libpnmpi.so",
            f"PNMPI_CONF={name}.stack",
            "PNMPI_LIB_PATH=.",
            "PNMPI_BE_SILENT=1",
        )
        layers.append(Layer(f"PnMPI {name}", environment))
    return layers


def sample_interleaved(
    variants: Sequence[Variant], round_count: int, measure: Callable[[Variant], float]
) -> list[list[float]]:
    """Return the samples of each variant. Each round measures every variant once."""
    rounds = [[measure(variant) for variant in variants] for _ in range(round_count)]
    return [list(samples) for samples in zip(*rounds)]


def format_added_milliseconds(seconds: Sequence[float], baselines: Sequence[float]) -> str:
    added = [(value - baseline) * 1e3 for value, baseline in zip(seconds, baselines)]
    return format_quartiles(added, " ms", 1)


def measure_messages(mpi: str, peers: Sequence[Layer]) -> None:
    """Print times as multiples of native, and message rates as fractions of native."""
    patterns = [("pingpong", source, "10000") for source in ("named", "wild")]
    patterns += [
        ("rate", source, count) for count in ("64", "10000") for source in ("named", "wild")
    ]
    patterns += [(name, "named", "10000") for name in ("halo", "sendrecv", "allreduce")]
    patterns += [(name, "wild", "200000") for name in ("test", "testany", "iprobe")]
    for arguments in [*patterns, ("pingpong", "wild", "100", "262144")]:
        program = [*build_program(mpi, MICRO_SOURCE), *arguments]
        layers = [
            Layer("no layer"),
            create_idle_layer(),
            create_recording_layer(),
            create_production_layer(),
            *create_pnmpi_layers(mpi),
            *peers,
        ]
        cells = []
        native_times = []
        for layer in layers:
            command = build_mpirun_command(mpi, 2, program, layer)
            output = run_command(command, MICRO_TIMEOUT_SECONDS)
            if output.exit_status != 0:
                cells.append(f"{layer.name} failed")
                continue
            results = output.parse_results()
            ratios = [
                native / layered if arguments[0] == "rate" else layered / native
                for native, layered in results
            ]
            cells.append(f"{layer.name} {format_quartiles(ratios, 'x')}")
            native_times += [native for native, _ in results]
        native_cell = f"native {statistics.median(native_times):.0f} ns"
        print_row(mpi, " ".join(arguments), native_cell, *cells)


def measure_latency(mpi: str, program: Sequence[str], layer: Layer) -> float:
    return run_job(mpi, 2, program, layer).parse_results()[0][0]


def measure_languages(mpi: str, _peers: Sequence[Layer]) -> None:
    """The bindings cannot bypass the layer, so native times come from separate launches."""
    for source in ("bench/programs/pingpong.f90", "bench/programs/pingpong.py"):
        layers = [
            create_idle_layer(),
            create_recording_layer(),
            create_production_layer(),
            create_default_layer(),
        ]
        measure = partial(measure_latency, mpi, build_program(mpi, source))
        native, *layered = sample_interleaved([NATIVE, *layers], 7, measure)
        print_row(
            mpi,
            f"pingpong wild, {Path(source).suffix}",
            f"native {format_quartiles(native, ' ns', 0)}",
            *(
                f"{layer.name} {format_quartiles(compute_ratios(times, native), 'x')}"
                for layer, times in zip(layers, layered)
            ),
        )


def compare_job_times(
    mpi: str,
    name: str,
    rank_count: int,
    program: Sequence[str],
    layers: Sequence[Layer],
    round_count: int,
) -> None:
    """Time `program` natively and under each of `layers`, of which the first is jitter."""
    times: dict[Layer, list[float]] = {variant: [] for variant in (NATIVE, *layers)}
    for seed in range(round_count):
        for variant, variant_times in times.items():
            output = run_job(mpi, rank_count, [f"JITTER_SEED={seed}", *program], variant)
            if output.exit_status != 0:
                raise RuntimeError(
                    f"{name} exited with {output.exit_status} under {variant.name}, "
                    f"JITTER_SEED={seed}"
                )
            variant_times.append(output.elapsed_seconds)
    budget = BUDGET_FACTOR * statistics.median(times[NATIVE]) + BUDGET_BASE_SECONDS
    print_row(
        mpi,
        f"{name}, {rank_count} ranks",
        *(f"{variant.name} {format_quartiles(times[variant], ' s')}" for variant in times),
        f"worst of jitter {max(times[layers[0]]):.2f} s",
        f"allowed {budget:.2f} s",
    )


def measure_jobs(mpi: str, peers: Sequence[Layer]) -> None:
    def compare_workload(name: str, count: int, rank_count: int, round_count: int) -> None:
        program = [*build_program(mpi, JOBS_SOURCE), name, str(count)]
        layers = [create_default_layer(), *peers]
        compare_job_times(mpi, f"{name} {count}", rank_count, program, layers, round_count)

    for name, count, oversubscribed_rank_count in [
        ("ring", 20000, 4),
        ("farm", 2000, 9),
        ("halo", 10000, 4),
        ("poll", 30000, 4),
    ]:
        if name != "farm":
            compare_workload(name, count * 5, rank_count=2, round_count=3)
        if mpi == "mpich" and name in ("ring", "halo"):
            # When oversubscribed, native MPICH needs a time slice for each message.
            count //= 20
        compare_workload(name, count, oversubscribed_rank_count, round_count=5)


def measure_applications(mpi: str, _peers: Sequence[Layer]) -> None:
    if mpi != "openmpi":
        # Debian builds both applications for Open MPI only.
        return
    # Both rely on buffering, so synchronous sends would end the launch with a finding.
    layer = create_jitter_layer(
        "applications", "send.synchronous = false\ncollective.synchronize = false"
    )
    shutil.copy(HPCC_EXAMPLE_INPUT, WORK_DIRECTORY / "hpccinf.txt")
    compare_job_times(mpi, "hpcc", 4, ["hpcc"], [layer], round_count=3)
    # The full example is chaotic, and loses an atom under some schedules.
    example = Path("/usr/share/lammps/examples/balance/in.balance").read_text()
    (WORK_DIRECTORY / "in.balance").write_text(re.sub(r"(?m)^run.*", "run 2000", example))
    lammps = ["lmp", "-log", "none", "-in", "in.balance"]
    compare_job_times(mpi, "lammps", 4, lammps, [layer], round_count=3)


def run_workload(mpi: str, rank_count: int, layer: Layer, *arguments: str) -> JobMetrics:
    program = [*build_program(mpi, JOBS_SOURCE), *arguments]
    return JobMetrics(*run_job(mpi, rank_count, program, layer).parse_results()[0])


def measure_footprint(mpi: str, _peers: Sequence[Layer]) -> None:
    """Print the start-up time, the memory use and the trace size."""
    layers = [create_default_layer(), create_recording_layer()]
    native, *layered = sample_interleaved(
        [NATIVE, *layers],
        21,
        lambda layer: run_workload(mpi, 2, layer, "empty").init_and_finalize_seconds,
    )
    print_row(
        mpi,
        "added to start-up and finalize",
        *(
            f"{layer.name} {format_added_milliseconds(times, native)}"
            for layer, times in zip(layers, layered)
        ),
    )
    for message_count in (10**5, 10**7):
        native_peak, default_peak, recording_peak = (
            run_workload(mpi, 2, layer, "ring", str(message_count)).peak_kilobytes / 1024
            for layer in (NATIVE, create_default_layer(), create_recording_layer())
        )
        trace_files = (WORK_DIRECTORY / "trace").glob("*/*.trace")
        trace_bytes = sum(file.stat().st_size for file in trace_files)
        print_row(
            mpi,
            f"memory and trace, {message_count} messages",
            f"default +{default_peak - native_peak:.1f} MB, "
            f"recording +{recording_peak - native_peak:.1f} MB",
            f"{trace_bytes / message_count:.2f} bytes per decision",
        )


def measure_gather_microseconds(mpi: str, rank_count: int, layer: Layer) -> float:
    metrics = run_workload(mpi, rank_count, layer, "gather", str(GATHER_MESSAGE_COUNT))
    return metrics.work_seconds / GATHER_MESSAGE_COUNT * 1e6


def measure_rank_scaling(mpi: str, _peers: Sequence[Layer]) -> None:
    """Every receive makes a decision: among the messages present, or after a hold."""
    if mpi != "openmpi":
        # MPICH is too slow when oversubscribed.
        return
    config = (
        "budget.base = '1h'\ncollective.skew = false\n"
        "send = { max_delay = '0s', synchronous = false }"
    )
    layers = [
        NATIVE,
        create_jitter_layer("choosing", config + "\nrecv.max_hold = '0s'"),
        create_jitter_layer("holding", config),
    ]
    for rank_count in (4, 16, 64):
        samples = sample_interleaved(
            layers, 3, partial(measure_gather_microseconds, mpi, rank_count)
        )
        cells = [
            f"{layer.name} {format_quartiles(times, ' us', 1)}"
            for layer, times in zip(layers, samples)
        ]
        print_row(mpi, f"gather, {rank_count} ranks, per message", *cells)


def measure_run_command(mpi: str, _peers: Sequence[Layer]) -> None:
    """Print the time that `jitter run` adds to a bare preload."""
    program = [*build_program(mpi, JOBS_SOURCE), "empty"]
    commands = [
        build_mpirun_command(mpi, 2, program, create_default_layer()),
        [JITTER_EXECUTABLE, "run", "--seed", "1", "--", *build_mpirun_command(mpi, 2, program)],
    ]
    preload_times, run_times = sample_interleaved(
        commands, 21, lambda command: run_command(command).elapsed_seconds
    )
    print_row(mpi, "added by jitter run", format_added_milliseconds(run_times, preload_times))
