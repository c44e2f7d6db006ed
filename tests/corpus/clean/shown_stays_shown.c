/* ranks: 2; expect: clean
 * What a probe or MPI_Request_get_status has shown, every later poll must show too. And small
 * sends may share a handle, yet each buffer is free again after its own wait. */
#include "../../programs/test.h"

int main(int argc, char **argv)
{
    init_mpi(&argc, &argv);
    for (int round = 0; round < 40; round++) {
        int flag = 0, index, a = round, b = round;
        MPI_Request requests[3];
        if (rank == 1) {
            MPI_Isend(&a, 1, MPI_INT, 0, 0, WORLD, &requests[0]);
            MPI_Isend(&b, 1, MPI_INT, 0, 1, WORLD, &requests[1]);
            MPI_Irecv(&index, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[2]);
            MPI_Test(&requests[2], &flag, MPI_STATUS_IGNORE);
            CHECK(flag);
            MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
            a = -1;
            MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
            continue;
        }
        MPI_Probe(MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Iprobe(round % 2 ? 1 : MPI_ANY_SOURCE, 0, WORLD, &flag, MPI_STATUS_IGNORE);
        CHECK(flag);
        MPI_Recv(&a, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(&b, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, requests);
        for (flag = 0; !flag;)
            MPI_Request_get_status(requests[0], &flag, MPI_STATUS_IGNORE);
        if (round % 2)
            MPI_Test(requests, &flag, MPI_STATUS_IGNORE);
        else
            MPI_Testany(1, requests, &index, &flag, MPI_STATUS_IGNORE);
        CHECK(flag && a == round && b == round);
    }
    if (rank == 0)
        puts("nothing was taken back");
    MPI_Finalize();
    return 0;
}
