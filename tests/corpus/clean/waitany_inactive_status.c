/* ranks: 2; expect: clean
 * MPI_Waitany with only an inactive request gives MPI_UNDEFINED and the empty status.
 * MPICH 4.0's MPI_Testany leaves the status unset, so it cannot simply stand in. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    int rank, value = 0, first, second, count;
    MPI_Request request;
    MPI_Status status;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        MPI_Recv_init(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
    else
        MPI_Send_init(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Start(&request);
    MPI_Waitany(1, &request, &first, &status);
    memset(&status, 0x2a, sizeof status);
    MPI_Waitany(1, &request, &second, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    int empty = status.MPI_SOURCE == MPI_ANY_SOURCE && status.MPI_TAG == MPI_ANY_TAG && count == 0;
    int right = first == 0 && second == MPI_UNDEFINED && empty;
    if (!right)
        fprintf(stderr, "rank %d: indices %d and %d, source %d\n", rank, first, second, status.MPI_SOURCE);
    else if (rank == 0)
        printf("received %d, then nothing\n", value);
    MPI_Request_free(&request);
    MPI_Finalize();
    return !right;
}
