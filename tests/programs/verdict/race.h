/* The race that the verdict programs share. */
#include "../test.h"

/* Returns, on rank 0, the source that is matched first, natively 1. Other ranks return 0. */
static inline int receive_in_any_order(MPI_Comm communicator)
{
    int first = 0, second;
    if (rank > 0) {
        sleep_ms(rank == 1 ? 0 : 80);
        MPI_Send(&rank, 1, MPI_INT, 0, 0, communicator);
        return 0;
    }
    MPI_Recv(&first, 1, MPI_INT, MPI_ANY_SOURCE, 0, communicator, MPI_STATUS_IGNORE);
    MPI_Recv(&second, 1, MPI_INT, MPI_ANY_SOURCE, 0, communicator, MPI_STATUS_IGNORE);
    return first;
}

/* True with a probability of `percent`, whatever the schedule. */
static inline int draw_randomly(unsigned percent)
{
    unsigned value = 0;
    FILE *file = fopen("/dev/urandom", "r");
    CHECK(fread(&value, sizeof value, 1, file) == 1);
    fclose(file);
    return value % 100 < percent;
}
