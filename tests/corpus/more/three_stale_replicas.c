/* ranks: 5; expect: wrong
 * Three stores each keep the last of two checkpoint versions that they receive, and a restart
 * takes the newest that any store has. The writer of version 2 works 15 ms longer.
 * Breaks only when all three stores match version 2 first. */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdio.h>
#include <time.h>

static void work_ms(long ms)
{
    struct timespec t = { ms / 1000, ms % 1000 * 1000000L };
    nanosleep(&t, NULL);
}

enum { STORES = 3, WRITERS = 2 };

int main(int argc, char **argv)
{
    int rank, kept = 0, newest;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank < STORES) {
        for (int i = 0; i < WRITERS; i++)
            MPI_Recv(&kept, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        int version = rank - STORES + 1;
        work_ms(15 * (version - 1));
        for (int store = 0; store < STORES; store++)
            MPI_Send(&version, 1, MPI_INT, store, 0, MPI_COMM_WORLD);
    }
    MPI_Allreduce(&kept, &newest, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 0)
        printf("restarting from version %d\n", newest);
    MPI_Finalize();
    return rank == 0 && newest != WRITERS;
}
