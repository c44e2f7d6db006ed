/* ranks: 2; expect: clean
 * MPI_Waitall completes a persistent collective beside a wildcard receive. It needs MPI 4. */
#include "../test.h"

int main(int argc, char **argv)
{
    int sum, value;
    MPI_Request requests[3];
    MPI_Status statuses[3];
    init_mpi(&argc, &argv);
    MPI_Allreduce_init(&size, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[0]);
    for (int step = 0; step < 3; step++) {
        sum = 0;
        MPI_Start(&requests[0]);
        MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, step, WORLD, &requests[1]);
        MPI_Issend(&step, 1, MPI_INT, 1 - rank, step, WORLD, &requests[2]);
        MPI_Waitall(3, requests, statuses);
        CHECK(sum == 4 && value == step && statuses[1].MPI_SOURCE == 1 - rank);
        CHECK(requests[0] != MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
    }
    MPI_Request_free(&requests[0]);
    return MPI_Finalize();
}
