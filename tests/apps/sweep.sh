#!/bin/sh
# Runs each application with seeds 0 to 19, prints jitter's counters summed over ranks and seeds,
# and then sweeps it. Usage: sweep.sh JITTER OUTPUT_DIRECTORY [APPLICATION...]
set -eu
script_directory=$(cd "$(dirname "$0")" && pwd)
jitter=$1 output_directory=$2
shift 2
[ $# -gt 0 ] || set -- hpcc mumps lammps hypre
seed_count=20

mkdir -p "$output_directory"
failed=0
for app; do
    passed=0
    : >"$output_directory/$app.log"
    for seed in $(seq 0 $((seed_count - 1))); do
        if "$jitter" run --seed "$seed" --config "$script_directory/$app.toml" -- "$script_directory/$app.sh" \
            >>"$output_directory/$app.log" 2>&1; then
            passed=$((passed + 1))
        else
            echo "$app failed with seed $seed; see $output_directory/$app.log"
            failed=1
        fi
    done
    sed -n 's/.*rank [0-9]*: \([0-9]*\) wildcard calls, \([0-9]*\) with a real choice, \([0-9]*\) unc.*/\1 \2 \3/p' \
        "$output_directory/$app.log" | awk -v heading="$app: $passed of $seed_count seeds passed" '
            { calls += $1; choices += $2; uncontrolled += $3 }
            END { printf "%s; %d wildcard calls, %d with a real choice, %d uncontrolled\n", heading, calls, choices, uncontrolled }'
    "$jitter" sweep --runs "$seed_count" --config "$script_directory/$app.toml" --out "$output_directory/$app" -- "$script_directory/$app.sh" || failed=1
done
exit $failed
