/* ranks: 5; expect: clean
 * A barrier on an intercommunicator waits for the whole remote group. Open MPI 4.1's MPI_Ibarrier
 * does not, so it cannot stand in for one. Each rank in turn enters late. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int argc, char **argv)
{
    int rank, early = 0;
    MPI_Comm half, inter;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank % 2, 0, &inter);
    for (int late = 0; late < 5; late++) {
        if (rank == late)
            usleep(5000);
        double entered = now();
        MPI_Barrier(inter);
        double left = now();
        MPI_Bcast(&entered, 1, MPI_DOUBLE, late, MPI_COMM_WORLD);
        early += rank % 2 != late % 2 && left < entered;
    }
    if (early)
        fprintf(stderr, "rank %d left a barrier before the other group had entered\n", rank);
    else if (rank == 0)
        puts("barriers waited");
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
    MPI_Finalize();
    return early != 0;
}
