/* ranks: 2; expect: hang
 * Rank 0 calls MPI_Ibarrier and then a blocking collective, and rank 1 the same two the other way
 * round. argv[1] names the blocking one. */
#include "../test.h"

int main(int argc, char **argv)
{
    int ranks[2];
    MPI_Request request;
    init_mpi(&argc, &argv);
    for (int step = 0; step < 2; step++) {
        if (step == rank) {
            MPI_Ibarrier(WORLD, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        } else if (equals(argv[1], "Allgather")) {
            MPI_Allgather(&rank, 1, MPI_INT, ranks, 1, MPI_INT, WORLD);
        } else {
            MPI_Barrier(WORLD);
        }
    }
    return MPI_Finalize();
}
