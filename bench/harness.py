"""Builds and launches the benchmark programs, and prints their results."""

import os
import shlex
import statistics
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
WORK_DIRECTORY = REPOSITORY / "target/bench"
JITTER_EXECUTABLE = str(REPOSITORY / "target/release/jitter")
JITTER_LIBRARY = str(REPOSITORY / "target/release/libjitter.so")
JOBS_SOURCE = "bench/programs/jobs.c"
HPCC_EXAMPLE_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
ENVIRONMENT = {
    **os.environ,
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_pml": "ob1",
}


@dataclass(frozen=True)
class Layer:
    """A PMPI tool and its configuration, as `NAME=VALUE` assignments for each rank."""

    name: str
    environment: tuple[str, ...] = ()


NATIVE = Layer("native")


def write_config(name: str, text: str) -> str:
    """Write a jitter configuration with a fixed seed, and return its path."""
    path = WORK_DIRECTORY / f"{name.replace(' ', '-')}.toml"
    path.write_text(f"seed = 1\n{text}")
    return str(path)


def create_jitter_layer(name: str, config_text: str) -> Layer:
    config_path = write_config(name, config_text)
    return Layer(name, (f"LD_PRELOAD={JITTER_LIBRARY}", f"JITTER_CONFIG={config_path}"))


def parse_peer_layer(option: str, mpi: str) -> Layer:
    """Parse `NAME=LIBRARY [VARIABLE=VALUE ...]`, replacing {mpi} with `mpi`."""
    name_and_library, *environment = shlex.split(option.replace("{mpi}", mpi))
    name, library = name_and_library.split("=", 1)
    if not Path(library).is_file():
        raise SystemExit(f"--peer {name}: there is no library {library}")
    return Layer(name, (f"LD_PRELOAD={library}", *environment))


@dataclass
class CommandOutput:
    exit_status: int
    stdout: str
    elapsed_seconds: float

    def parse_results(self) -> list[list[float]]:
        """Return the numbers on each line that starts with `result`."""
        lines = [line.split() for line in self.stdout.splitlines()]
        results = [[float(field) for field in line[1:]] for line in lines if line[:1] == ["result"]]
        if self.exit_status != 0 or not results:
            raise RuntimeError(f"the program exited with {self.exit_status}:\n{self.stdout}")
        return results


def run_command(command: Sequence[str], timeout_seconds: float = 600) -> CommandOutput:
    start_time = time.perf_counter()
    process = subprocess.run(
        ["timeout", "-k", "5", str(timeout_seconds), *command],
        cwd=WORK_DIRECTORY,
        env=ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    return CommandOutput(process.returncode, process.stdout, time.perf_counter() - start_time)


@cache
def build_program(mpi: str, source: str) -> tuple[str, ...]:
    """Return the command that runs `source`, a path relative to the repository."""
    source_path = REPOSITORY / source
    build_directory = WORK_DIRECTORY / mpi
    build_directory.mkdir(exist_ok=True)
    if source_path.suffix == ".py":
        return (*prepare_mpi4py(mpi, build_directory), str(source_path))
    if source_path.suffix == ".c":
        compiler = [f"mpicc.{mpi}", "-Wall", "-Wextra", "-Wno-stringop-overflow"]
    else:
        compiler = [f"mpif90.{mpi}"]
    executable = str(build_directory / source_path.stem)
    subprocess.run([*compiler, "-g", "-O2", str(source_path), "-o", executable], check=True)
    return (executable,)


def prepare_mpi4py(mpi: str, link_directory: Path) -> tuple[str, ...]:
    """Return a Python command whose mpi4py wheel finds `mpi` under its upstream soname."""
    debian_soname = "libmpich.so.12" if mpi == "mpich" else "libmpi.so.40"
    upstream_soname = "libmpi.so.12" if mpi == "mpich" else "libmpi.so.40"
    library = Path(f"/usr/lib/{os.uname().machine}-linux-gnu/{debian_soname}")
    if not (link_directory / upstream_soname).exists():
        (link_directory / upstream_soname).symlink_to(library)
    python = str(REPOSITORY / "target/venv/bin/python")
    return ("env", f"LD_LIBRARY_PATH={link_directory}", f"MPI4PY_LIBMPI={library}", python)


def build_mpirun_command(
    mpi: str, rank_count: int, program: Sequence[str], layer: Layer = NATIVE
) -> list[str]:
    should_bind = mpi == "mpich" and rank_count <= (os.cpu_count() or 1)
    binding = ["-bind-to", "core"] if should_bind else []
    return [f"mpirun.{mpi}", *binding, "-n", str(rank_count), "env", *layer.environment, *program]


def run_job(
    mpi: str, rank_count: int, program: Sequence[str], layer: Layer = NATIVE
) -> CommandOutput:
    return run_command(build_mpirun_command(mpi, rank_count, program, layer))


def compute_ratios(values: Sequence[float], baselines: Sequence[float]) -> list[float]:
    return [value / baseline for value, baseline in zip(values, baselines, strict=True)]


def format_quartiles(values: Sequence[float], unit: str = "", digits: int = 2) -> str:
    """Format the median, followed by the other two quartiles in parentheses."""
    # Doubling the values lets `quantiles` accept a single one.
    lower, median, upper = statistics.quantiles([*values] * 2, n=4, method="inclusive")
    return f"{median:.{digits}f}{unit} ({lower:.{digits}f}-{upper:.{digits}f})"


def print_row(mpi: str, label: str, *cells: str) -> None:
    print(f"{mpi:8} {label:44} {'; '.join(cells)}", flush=True)
