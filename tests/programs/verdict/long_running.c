/* ranks: 3; expect: clean
 * A correct program that takes long: rank 0 computes or sleeps for argv[2] seconds, the ranks
 * exchange argv[2] messages, or rank 0 posts argv[2] wildcard receives at once. */
#include "../test.h"

static void receive_many(int request_count)
{
    MPI_Request *requests = malloc(request_count * sizeof *requests);
    int *values = calloc(request_count, sizeof *values);
    for (int index = 0; index < request_count; index++)
        if (rank == 0)
            MPI_Irecv(&values[index], 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &requests[index]);
        else if (rank == 1 + index % 2)
            MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
    if (rank == 0)
        MPI_Waitall(request_count, requests, MPI_STATUSES_IGNORE);
}

int main(int argc, char **argv)
{
    init_mpi(&argc, &argv);
    int amount = atoi(argv[2]);
    if (equals(argv[1], "irecvs"))
        receive_many(amount);
    for (int step = 0; equals(argv[1], "exchange") && step < amount; step++)
        MPI_Sendrecv_replace(&size, 1, MPI_INT, (rank + 1) % 3, 0, (rank + 2) % 3, 0, WORLD, MPI_STATUS_IGNORE);
    for (double end = MPI_Wtime() + amount; rank == 0 && equals(argv[1], "compute") && MPI_Wtime() < end;) {
    }
    if (rank == 0 && equals(argv[1], "sleep"))
        sleep_ms(1000 * amount);
    MPI_Barrier(WORLD);
    return MPI_Finalize();
}
