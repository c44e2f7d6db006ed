/* ranks: 4; expect: clean
 * The same MPI_Allreduce on the same operands gives the same bits in every call (rule 11, and the
 * advice to implementors in MPI 4.1, 6.9.1). The operation is a commutative user sum, and
 * some calls lie outside the perturbed region. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void add_doubles(void *input, void *output, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int index = 0; index < *count; index++)
        ((double *)output)[index] += ((double *)input)[index];
}

int main(int argc, char **argv)
{
    int rank, mismatch_count = 0;
    const double operands[] = {0.1, 0.2, 0.3, 0.7};
    double first = 0, result;
    MPI_Op operation;
    /* MPICH 5 itself changes its algorithm, and with it the bits, after this many calls. */
    setenv("MPIR_CVAR_POSIX_NUM_COLLS_THRESHOLD", "0", 1);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Op_create(add_doubles, 1, &operation);
    for (int step = 0; step < 200; step++) {
        MPI_Pcontrol(step % 7 != 6);
        MPI_Allreduce(&operands[rank % 4], &result, 1, MPI_DOUBLE, operation, MPI_COMM_WORLD);
        if (step == 0) first = result;
        mismatch_count += result != first;
    }
    if (rank == 0) printf("%d of 200 results differ from the first\n", mismatch_count);
    MPI_Op_free(&operation);
    MPI_Finalize();
    return mismatch_count != 0;
}
