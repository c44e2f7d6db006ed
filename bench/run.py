"""Times jitter, native MPI and other preload libraries side by side. See docs/speed.md."""

import argparse

import overhead
import sweeps
from harness import WORK_DIRECTORY, parse_peer_layer

MPIS = ("openmpi", "mpich")
BENCHMARKS = {
    "messages": overhead.measure_messages,
    "languages": overhead.measure_languages,
    "jobs": overhead.measure_jobs,
    "applications": overhead.measure_applications,
    "footprint": overhead.measure_footprint,
    "ranks": overhead.measure_rank_scaling,
    "command": overhead.measure_run_command,
    "planning": sweeps.measure_planning,
    "findings": sweeps.measure_replay_and_shrink,
    "first_finding": sweeps.measure_first_finding,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mpi", action="append", choices=MPIS)
    parser.add_argument("--only", action="append", choices=BENCHMARKS)
    parser.add_argument(
        "--peer",
        action="append",
        default=[],
        metavar="'NAME=LIBRARY [VARIABLE=VALUE ...]'",
        help="another preload library; {mpi} is replaced with the MPI's name",
    )
    arguments = parser.parse_args()
    WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    print("Each figure is a median, with its quartiles in parentheses.")
    for name in arguments.only or BENCHMARKS:
        for mpi in arguments.mpi or MPIS:
            BENCHMARKS[name](mpi, [parse_peer_layer(option, mpi) for option in arguments.peer])


if __name__ == "__main__":
    main()
