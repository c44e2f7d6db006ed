/* ranks: 4; expect: hang
 * After some matched messages, each rank blocks in a different call that nothing matches. */
#include "test.h"

int main(int argc, char **argv)
{
    static int large[1 << 25];
    int value = 0;
    MPI_Request request;
    init_mpi(&argc, &argv);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    for (int round = 0; round < 10; round++)
        MPI_Sendrecv(&round, 1, MPI_INT, next, 0, &value, 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 0)
        MPI_Recv(&value, 1, MPI_INT, 1, 10, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Send(large, 1 << 25, MPI_INT, 2, 11, WORLD);
    if (rank == 2)
        MPI_Sendrecv(&rank, 1, MPI_INT, 3, 0, &value, 1, MPI_INT, 3, 12, WORLD, MPI_STATUS_IGNORE);
    if (rank == 3) {
        MPI_Irecv(&value, 1, MPI_INT, 0, 13, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    return 0;
}
