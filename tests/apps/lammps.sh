#!/bin/sh
# LAMMPS's load-balancing example, shortened. LAMMPS stops with an error if it loses an atom; the
# last temperature and energy must also be those of a run on one rank.
. "$(dirname "$0")/common.sh"

sed 's/^run.*/run 500/' /usr/share/lammps/examples/balance/in.balance >input
lmp -in input -log serial -screen none
launch_job lmp -in input -log parallel -screen none
awk '
    $1 == 500 && NF == 6 { temperature[++runs] = $2; energy[runs] = $3; print FILENAME ":" $0 }
    END { exit runs != 2 || (temperature[1] - temperature[2]) ^ 2 + (energy[1] - energy[2]) ^ 2 > 1e-10 }
' serial parallel
