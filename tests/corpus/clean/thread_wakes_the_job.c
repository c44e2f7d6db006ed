/* ranks: 2; expect: clean
 * Every thread that has called MPI is blocked for a second, until one that never has sends.
 * Later a thread blocks in a collective while the other waits for it outside MPI, with a
 * wildcard receive posted that the peer needs. */
#include "../../programs/test.h"
#include <pthread.h>

static void *wake(void *unused)
{
    sleep_ms(1000);
    MPI_Send(&rank, 1, MPI_INT, 1, 0, WORLD);
    int sum;
    MPI_Scan(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 0, WORLD);
    return unused;
}

int main(int argc, char **argv)
{
    int provided, value, sum;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    CHECK(provided == MPI_THREAD_MULTIPLE);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (rank == 0) {
        pthread_t thread;
        MPI_Request request;
        pthread_create(&thread, NULL, wake, NULL);
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, MPI_STATUS_IGNORE);
        sleep_ms(20);
        MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, &request);
        pthread_join(thread, NULL);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        puts("woken");
    } else {
        MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&value, 1, MPI_INT, 0, 1, WORLD);
        MPI_Scan(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
        MPI_Ssend(&value, 1, MPI_INT, 0, 2, WORLD);
        MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 0, WORLD);
    }
    MPI_Finalize();
    return 0;
}
