/* ranks: 4; expect: crash
 * In each of six cycles rank 0 gathers refinement flags with a wildcard, and an MPI_Reduce ends
 * the cycle. After the remesh of cycle 3, which takes 20 ms, the flags are twice as long.
 * Breaks with a truncation error when a rank leaves the reduction of cycle 3 early and its
 * longer flags are matched in place of another rank's short ones. */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdio.h>
#include <time.h>

static void work_ms(long ms)
{
    struct timespec t = { ms / 1000, ms % 1000 * 1000000L };
    nanosleep(&t, NULL);
}

enum { CYCLES = 6, REMESH = 3, CELLS = 4 };

int main(int argc, char **argv)
{
    int rank, size, cells = CELLS, flags[2 * CELLS] = { 0 }, total = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int cycle = 0; cycle < CYCLES; cycle++) {
        if (rank > 0)
            MPI_Send(flags, cells, MPI_INT, 0, 0, MPI_COMM_WORLD);
        for (int i = 1; rank == 0 && i < size; i++)
            MPI_Recv(flags, cells, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Reduce(&cells, &total, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
        if (cycle == REMESH) {
            cells *= 2;
            work_ms(20);
        } else {
            MPI_Barrier(MPI_COMM_WORLD);
        }
    }
    if (rank == 0)
        printf("%d cells\n", total);
    MPI_Finalize();
    return 0;
}
