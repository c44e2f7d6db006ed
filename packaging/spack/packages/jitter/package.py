"""Builds the checkout that contains this file. In another repository, set `git` to its URL."""

from pathlib import Path

from spack.package import *


class Jitter(Package):
    """Finds order-dependent bugs in MPI programs. One build serves every MPI."""

    git = Path(__file__).resolve().parents[4].as_uri()

    license("MIT OR Apache-2.0")

    version("main", branch="main")

    depends_on("c", type="build")
    depends_on("gmake", type="build")
    depends_on("rust@1.100:", type="build")

    sanity_check_is_file = ["bin/jitter", "lib/libjitter.so"]

    def install(self, spec: Spec, prefix: Prefix) -> None:
        make("install", f"PREFIX={prefix}")

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        env.prepend_path("PNMPI_LIB_PATH", join_path(self.prefix.lib, "pnmpi-modules"))
