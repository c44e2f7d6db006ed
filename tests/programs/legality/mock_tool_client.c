/* ranks: 2; expect: clean
 * Rank 0 completes a wildcard receive with the call that argv[1] names. For the standard calls, it
 * expects the error of mock_tool.c's MPI_Irecv. */
#include "../test.h"

int MPIX_Mock_wait(MPI_Request *request);

int main(int argc, char **argv)
{
    int value = 0, count, index;
    MPI_Request request;
    MPI_Status status;
    init_mpi(&argc, &argv);
    if (rank == 1) {
        sleep_ms(20);
        MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
        return MPI_Finalize();
    }
    CHECK(MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request) == MPI_SUCCESS);
    if (equals(argv[1], "wait"))
        CHECK(MPI_Wait(&request, &status) == MPI_ERR_NO_MEM);
    if (equals(argv[1], "waitany"))
        CHECK(MPI_Waitany(1, &request, &index, &status) == MPI_ERR_NO_MEM);
    if (equals(argv[1], "waitall"))
        CHECK(MPI_Waitall(1, &request, &status) == MPI_ERR_IN_STATUS && status.MPI_ERROR == MPI_ERR_NO_MEM);
    if (equals(argv[1], "waitsome"))
        CHECK(MPI_Waitsome(1, &request, &count, &index, &status) == MPI_ERR_IN_STATUS
              && status.MPI_ERROR == MPI_ERR_NO_MEM);
#ifdef EXTENSION
    MPIX_Mock_wait(&request);
#else
    MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, &status);
#endif
    CHECK(value == 1 && request == MPI_REQUEST_NULL);
    return MPI_Finalize();
}
