/* ranks: 3; expect: check
 * Regions and assertions. Both phases expect their messages in rank order, and only the
 * assertions check that. The first phase is not perturbed; the second causes a finding. */
#include <jitter.h>
#include <mpi.h>
#include <unistd.h>

static int receive_in_rank_order(int rank, int size, int tag)
{
    int ordered = 1, sender;
    if (rank > 0) {
        usleep(50000 * (unsigned)rank);
        MPI_Send(&rank, 1, MPI_INT, 0, tag, MPI_COMM_WORLD);
    }
    for (int expected = 1; rank == 0 && expected < size; expected++) {
        MPI_Recv(&sender, 1, MPI_INT, MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        ordered &= sender == expected;
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return ordered;
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int previous_setting = JITTER_PERTURB(0);
    int setup_ordered = receive_in_rank_order(rank, size, 1);
    JITTER_PERTURB(previous_setting);
    int results_ordered = receive_in_rank_order(rank, size, 2);

    JITTER_ASSERT(setup_ordered);
    JITTER_ASSERT(results_ordered);
    MPI_Finalize();
    return 0;
}
