"""Measures the overhead of a sweep, and the time that it takes to find a bug."""

import json
import re
import shutil
import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from harness import (
    JITTER_EXECUTABLE,
    JOBS_SOURCE,
    REPOSITORY,
    WORK_DIRECTORY,
    Layer,
    build_mpirun_command,
    build_program,
    format_quartiles,
    print_row,
    run_command,
    run_job,
    write_config,
)

MAX_LAUNCHES = 40
SWEEP_TIMEOUT_SECONDS = 1800
# A launch under a peer times out after this factor of its native time, plus this base.
PEER_TIMEOUT_FACTOR = 10
PEER_TIMEOUT_BASE_SECONDS = 3
SWEEP_COMMAND = (JITTER_EXECUTABLE, "sweep", "--json", "--no-shrink")


class SearchResult(NamedTuple):
    elapsed_seconds: float
    found_bug: bool


def measure_launch_gaps(launch_count: int, job: Sequence[str]) -> list[float]:
    """Return the seconds from the end of each launch of a sweep to the start of the next."""
    timestamp_file = WORK_DIRECTORY / "times"
    timestamp_file.unlink(missing_ok=True)
    wrapper = ["bash", "-c", 'echo $EPOCHREALTIME >>times; "$@"; echo $EPOCHREALTIME >>times', "-"]
    sweep = [JITTER_EXECUTABLE, "sweep", "--runs", str(launch_count), "--", *wrapper, *job]
    output = run_command(sweep, SWEEP_TIMEOUT_SECONDS)
    if output.exit_status != 0:
        raise RuntimeError(output.stdout)
    timestamps = [float(line.replace(",", ".")) for line in timestamp_file.read_text().split()]
    return [start - end for end, start in zip(timestamps[1::2], timestamps[2::2])]


def build_gather_command(mpi: str, message_count: int) -> list[str]:
    program = [*build_program(mpi, JOBS_SOURCE), "gather", str(message_count)]
    return build_mpirun_command(mpi, 3, program)


def measure_planning(mpi: str, _peers: Sequence[Layer]) -> None:
    """Print the time to read a launch and plan the next, and to report on a large trace."""
    gaps_ms = [gap * 1e3 for gap in measure_launch_gaps(30, build_gather_command(mpi, 500))]
    print_row(mpi, "added by a sweep to each launch", format_quartiles(gaps_ms, " ms", 1))
    if mpi != "openmpi":
        return
    for decision_count in (10**6, 10**7):
        job = build_gather_command(mpi, decision_count)
        longest_gap = max(measure_launch_gaps(3, job))
        shutil.rmtree(WORK_DIRECTORY / "trace", ignore_errors=True)
        config = write_config("full", "probability = 0\ntrace = 'trace'\ntrace_detail = 'full'")
        run_command([JITTER_EXECUTABLE, "run", "--config", config, "--", *job])
        report = run_command([JITTER_EXECUTABLE, "report", "trace"])
        if report.exit_status != 0:
            raise RuntimeError(report.stdout)
        print_row(
            mpi,
            f"{decision_count} decisions",
            f"reading and planning {longest_gap:.2f} s",
            f"report {report.elapsed_seconds:.2f} s",
        )


def search_with_peer(
    mpi: str, rank_count: int, program: Sequence[str], expected_failure: str, peer: Layer
) -> SearchResult:
    """Launch `program` under `peer` until it fails, at most MAX_LAUNCHES times."""
    native = run_job(mpi, rank_count, program)
    timeout_seconds = PEER_TIMEOUT_BASE_SECONDS + PEER_TIMEOUT_FACTOR * native.elapsed_seconds
    total_seconds = 0.0
    for _ in range(MAX_LAUNCHES):
        output = run_command(build_mpirun_command(mpi, rank_count, program, peer), timeout_seconds)
        if output.elapsed_seconds >= timeout_seconds:
            if expected_failure == "hang":
                # A peer cannot detect a deadlock, so the hang is charged as one native launch.
                return SearchResult(total_seconds + native.elapsed_seconds, found_bug=True)
            # The peer's delays alone exceed the timeout. Later launches are not charged.
            return SearchResult(total_seconds + output.elapsed_seconds, found_bug=False)
        total_seconds += output.elapsed_seconds
        output_differs = expected_failure == "differ" and native.stdout not in output.stdout
        if output.exit_status != 0 or output_differs:
            return SearchResult(total_seconds, found_bug=True)
    return SearchResult(total_seconds, found_bug=False)


def measure_first_finding(mpi: str, peers: Sequence[Layer]) -> None:
    """Use the C programs of the racy corpus, the only ones that every peer can intercept."""
    results_by_tool: dict[str, list[SearchResult]] = defaultdict(list)
    launch_counts = []
    for source in sorted((REPOSITORY / "tests/corpus/racy").glob("*.c")):
        header = re.search(r"ranks: (\d+); expect: (\w+)", source.read_text())
        assert header, source
        rank_count, expected_failure = int(header[1]), header[2]
        program = build_program(mpi, str(source.relative_to(REPOSITORY)))
        compare_options = ["--compare", "stdout"] if expected_failure == "differ" else []
        sweep = [*SWEEP_COMMAND, "--runs", str(MAX_LAUNCHES), *compare_options]
        output = run_command([*sweep, "--", *build_mpirun_command(mpi, rank_count, program)])
        launch_counts.append(json.loads(output.stdout)["launches"])
        result = SearchResult(output.elapsed_seconds, found_bug=output.exit_status == 1)
        results_by_tool["jitter"].append(result)
        for peer in peers:
            result = search_with_peer(mpi, rank_count, program, expected_failure, peer)
            results_by_tool[peer.name].append(result)
    cells = [
        f"{tool} {sum(result.elapsed_seconds for result in results):.1f} s, "
        f"{sum(result.found_bug for result in results)} of {len(results)} found"
        for tool, results in results_by_tool.items()
    ]
    median_cell = f"median launch {statistics.median(launch_counts)}"
    print_row(mpi, "to the first finding", median_cell, *cells)
    shutil.rmtree(WORK_DIRECTORY / "jitter-out", ignore_errors=True)


def measure_replay_and_shrink(mpi: str, _peers: Sequence[Layer]) -> None:
    """Use one small and one large finding."""
    for name in ("recv_pair_order", "iteration_700"):
        job = build_mpirun_command(mpi, 3, build_program(mpi, f"tests/corpus/racy/{name}.c"))
        sweep = json.loads(run_command([*SWEEP_COMMAND, "--", *job]).stdout)
        finding_directory = sweep["findings"][0]["dir"]
        native_times, replay_times = (
            [run_command(command).elapsed_seconds for _ in range(5)]
            for command in (job, [JITTER_EXECUTABLE, "replay", finding_directory])
        )
        shrink = run_command([JITTER_EXECUTABLE, "shrink", finding_directory])
        print_row(
            mpi,
            name,
            f"native {format_quartiles(native_times, ' s')}",
            f"replay {format_quartiles(replay_times, ' s')}",
            f"shrink {shrink.elapsed_seconds:.2f} s",
        )
