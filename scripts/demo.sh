#!/usr/bin/env bash
# A racy program passes natively, and then jitter finds its bug.
set -euo pipefail

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
mkdir -p target/demo
mpicc -g -Wall -Wextra examples/two_phases.c -o target/demo/two_phases
job=(mpirun -n 3 target/demo/two_phases)

echo "== Ten native launches"
for _ in $(seq 10); do timeout 60 "${job[@]}" </dev/null; done

echo
echo "== jitter sweep -- ${job[*]}"
status=0
target/release/jitter sweep --out target/demo/out -- "${job[@]}" </dev/null || status=$?
[ "$status" = 1 ] || { echo "jitter should have found the bug, but exited with $status" >&2; exit 1; }
