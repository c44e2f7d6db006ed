/* ranks: 2; expect: clean
 * A send's buffer may be unmapped once the reply to a freed send has come, or once
 * MPI_Request_get_status has shown it complete. Nothing may read it after that. */
#include "../../programs/test.h"
#include <sys/mman.h>

int main(int argc, char **argv)
{
    init_mpi(&argc, &argv);
    for (int round = 0; round < 8; round++) {
        int value = round;
        MPI_Request request;
        if (rank == 0) {
            int *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            MPI_Isend(page, 1, MPI_INT, 1, 0, WORLD, &request);
            for (int done = round % 2; !done;)
                MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
            if (round % 2)
                MPI_Request_free(&request);
            MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
            mprotect(page, 4096, PROT_NONE);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        } else {
            MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
            MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
        }
    }
    if (rank == 0)
        puts("freed buffers were left alone");
    MPI_Finalize();
    return 0;
}
