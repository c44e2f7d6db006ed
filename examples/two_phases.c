/* Rank 0 collects a cell count from each worker, and then an error estimate from each.
 * Both phases use one tag, so a fast worker's estimate can be received as a slow worker's count.
 * The work between the phases hides that race in native runs. */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdio.h>
#include <time.h>

static void solve(void)
{
    struct timespec time = { 0, 50 * 1000 * 1000 };
    nanosleep(&time, NULL);
}

static int collect(int workers)
{
    int sum = 0;
    for (int i = 0; i < workers; i++) {
        int value;
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        sum += value;
    }
    return sum;
}

int main(int argc, char **argv)
{
    int rank, size, wrong = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        int cells = collect(size - 1);
        int error = collect(size - 1);
        wrong = cells != 1000 * (size - 1);
        printf("%d cells, error %d: %s\n", cells, error, wrong ? "WRONG" : "ok");
    } else {
        int cells = 1000, error = 3;
        MPI_Send(&cells, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        solve();
        MPI_Send(&error, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return wrong;
}
