#!/bin/sh
# MUMPS's Fortran example, on a 3D Laplacian whose solution is 1, 2, 3, ...
# The example's own 5 x 5 matrix is too small to be shared among ranks.
. "$(dirname "$0")/common.sh"

side=16
awk -v side=$side '
    function add_entry(row, column, value) { line[++entries] = row " " column " " value; rhs[row] += value * column }
    BEGIN {
        n = side ^ 3
        for (row = 1; row <= n; row++) {
            add_entry(row, row, 6)
            for (stride = 1; stride < n; stride *= side) {
                coordinate = int((row - 1) / stride) % side
                if (coordinate > 0) add_entry(row, row - stride, -1)
                if (coordinate < side - 1) add_entry(row, row + stride, -1)
            }
        }
        print n; print entries
        for (i = 1; i <= entries; i++) print line[i]
        for (row = 1; row <= n; row++) print rhs[row]
    }' >matrix
launch_job /usr/lib/mumps/dsimpletest <matrix >output
awk -v n=$((side * side * side)) '
    /Solution is/ { for (i = 3; i <= NF; i++) correct += ($i - (i - 2)) ^ 2 < 1e-12 }
    END { print correct + 0 " of " n " unknowns are correct"; exit correct != n }' output
