/* ranks: 3; expect: clean
 * Numerical codes trap floating-point exceptions, and Fortran reports the flags when it stops.
 * So jitter's own arithmetic must raise none. */
#include <fenv.h>
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank, value, sum = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int round = 0; round < 20; round++) {
        if (rank > 0)
            MPI_Send(&rank, 1, MPI_INT, 0, round, MPI_COMM_WORLD);
        for (int i = 0; rank == 0 && i < 2; i++) {
            MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, round, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            sum += value;
        }
        MPI_Bcast(&sum, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    int raised = fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    if (raised)
        fprintf(stderr, "rank %d: floating-point exceptions %#x were raised\n", rank, raised);
    else if (rank == 0)
        printf("sum %d\n", sum);
    MPI_Finalize();
    return raised != 0;
}
