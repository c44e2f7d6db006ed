#!/bin/sh
# A BoomerAMG solve. `make apps` builds hypre_solve.c and names the result in HYPRE_SOLVE.
. "$(dirname "$0")/common.sh"

launch_job "${HYPRE_SOLVE:?is not set; run make apps}"
