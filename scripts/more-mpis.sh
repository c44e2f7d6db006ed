#!/usr/bin/env bash
# Installs Open MPI 5, MPICH 5 and Intel MPI under the given directory, for `make matrix`.
set -euo pipefail

mkdir -p "$1"
cd "$1"
conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "Open MPI 5 and MPICH 5 come from conda-forge: install micromamba first." >&2
    exit 1
}
[ -x openmpi5/bin/mpirun ] || "$conda" create -y -q -p "$PWD/openmpi5" -c conda-forge openmpi=5
[ -x mpich5/bin/mpirun ] || "$conda" create -y -q -p "$PWD/mpich5" -c conda-forge mpich=5
[ -x gfortran/bin/gfortran ] || "$conda" create -y -q -p "$PWD/gfortran" -c conda-forge gfortran
if [ ! -x intel/bin/mpirun ]; then
    python3 -m venv intel
    intel/bin/pip install -q impi-rt impi-devel
fi
