/* ranks: 4; expect: clean
 * A communicator is freed straight after a collective that some ranks left early, in a region that
 * those ranks keep out of scope. Nothing of jitter's may be pending on it: Open MPI 4.1 crashes. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank, all[4] = { 0 };
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Pcontrol(rank == 0);
    for (int round = 0; round < 5; round++) {
        MPI_Comm copy;
        MPI_Comm_dup(MPI_COMM_WORLD, &copy);
        MPI_Gather(&rank, 1, MPI_INT, all, 1, MPI_INT, 0, copy);
        MPI_Comm_free(&copy);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        printf("gathered %d %d %d %d\n", all[0], all[1], all[2], all[3]);
    MPI_Finalize();
    return 0;
}
