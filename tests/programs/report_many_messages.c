/* ranks: 4; expect: wrong
 * Each rank passes ROUNDS messages around a ring with wildcard receives. Half-way, rank 0 receives
 * two reports and expects rank 1's before that of the last rank, which works PAUSE ms longer.
 * Arguments: ROUNDS PAUSE. */
#include "test.h"

enum { RING, REPORT };

static int are_reports_swapped(long pause)
{
    int first = 1, second;
    MPI_Barrier(WORLD);
    if (rank == size - 1)
        sleep_ms(pause);
    if (rank == 1 || rank == size - 1)
        MPI_Send(&rank, 1, MPI_INT, 0, REPORT, WORLD);
    if (rank == 0) {
        MPI_Recv(&first, 1, MPI_INT, MPI_ANY_SOURCE, REPORT, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(&second, 1, MPI_INT, MPI_ANY_SOURCE, REPORT, WORLD, MPI_STATUS_IGNORE);
    }
    return first != 1;
}

int main(int argc, char **argv)
{
    enum { BATCH = 50 };
    int is_wrong = 0, token;
    init_mpi(&argc, &argv);
    CHECK(argc == 3);
    int batches = atoi(argv[1]) / BATCH;
    for (int batch = 0; batch < batches; batch++) {
        MPI_Request sends[BATCH];
        if (batch == batches / 2)
            is_wrong = are_reports_swapped(atol(argv[2]));
        for (int i = 0; i < BATCH; i++)
            MPI_Isend(&rank, 1, MPI_INT, (rank + 1) % size, RING, WORLD, &sends[i]);
        for (int i = 0; i < BATCH; i++)
            MPI_Recv(&token, 1, MPI_INT, MPI_ANY_SOURCE, RING, WORLD, MPI_STATUS_IGNORE);
        MPI_Waitall(BATCH, sends, MPI_STATUSES_IGNORE);
    }
    MPI_Finalize();
    return is_wrong;
}
