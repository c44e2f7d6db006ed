# Sourced by each application's script: a temporary working directory, and `launch_job`.
set -eu
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
cd "$work_directory"

# Debian builds these applications against Open MPI.
launch_job() {
    OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
        mpirun.openmpi --oversubscribe --allow-run-as-root --timeout 300 -n 4 "$@"
}
