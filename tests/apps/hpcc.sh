#!/bin/sh
# HPC Challenge on Debian's example input, with a smaller matrix. It verifies each benchmark itself.
. "$(dirname "$0")/common.sh"

sed 's/^1000  *Ns/400 Ns/; s/^80  *NBs/40 NBs/' /usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt
launch_job hpcc
grep -E 'FAILED|^Success=|RandomAccess.*_Errors=' hpccoutf.txt
grep -qx 'Success=1' hpccoutf.txt
if grep -q FAILED hpccoutf.txt; then exit 1; fi
