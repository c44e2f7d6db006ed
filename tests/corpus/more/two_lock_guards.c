/* ranks: 4; expect: hang
 * Ranks 0 and 1 each guard one block of a distributed array. Ranks 2 and 3 ask for both locks
 * at once and wait for both grants; rank 3 starts 20 ms later.
 * Deadlocks when the two guards grant their first lock to different clients. */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdio.h>
#include <time.h>

static void work_ms(long ms)
{
    struct timespec t = { ms / 1000, ms % 1000 * 1000000L };
    nanosleep(&t, NULL);
}

enum { LOCK, GRANT, UNLOCK, GUARDS = 2, CLIENTS = 2 };

int main(int argc, char **argv)
{
    int rank;
    MPI_Status status;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank < GUARDS) {
        for (int i = 0; i < CLIENTS; i++) {
            MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, LOCK, MPI_COMM_WORLD, &status);
            MPI_Send(NULL, 0, MPI_INT, status.MPI_SOURCE, GRANT, MPI_COMM_WORLD);
            MPI_Recv(NULL, 0, MPI_INT, status.MPI_SOURCE, UNLOCK, MPI_COMM_WORLD, &status);
        }
    } else {
        MPI_Request asks[GUARDS];
        if (rank == 3)
            work_ms(20);
        for (int guard = 0; guard < GUARDS; guard++)
            MPI_Isend(NULL, 0, MPI_INT, guard, LOCK, MPI_COMM_WORLD, &asks[guard]);
        for (int guard = 0; guard < GUARDS; guard++) {
            MPI_Recv(NULL, 0, MPI_INT, guard, GRANT, MPI_COMM_WORLD, &status);
            MPI_Wait(&asks[guard], &status);
        }
        for (int guard = 0; guard < GUARDS; guard++)
            MPI_Send(NULL, 0, MPI_INT, guard, UNLOCK, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    if (rank == 0)
        puts("both updates applied");
    return 0;
}
