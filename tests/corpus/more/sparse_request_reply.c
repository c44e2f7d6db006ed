/* ranks: 4; expect: hang
 * Each rank asks the owners of its off-process columns for their values. It learns how many
 * requests to expect from an MPI_Allreduce, and probes for requests and then for replies with
 * one tag. Assembling the replies takes 100 ms. Runs at any rank count.
 * Deadlocks when a probe for a request sees a faster rank's reply. */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void work_ms(long ms)
{
    struct timespec t = { ms / 1000, ms % 1000 * 1000000L };
    nanosleep(&t, NULL);
}

enum { TAG = 17, COLUMNS = 3, NEIGHBOURS = 2 };

struct message {
    int peer, data[COLUMNS];
};

static int value_of(int column)
{
    return -7 * column - 1;
}

static void post(struct message *m)
{
    MPI_Request request;
    MPI_Isend(m->data, COLUMNS, MPI_INT, m->peer, TAG, MPI_COMM_WORLD, &request);
    MPI_Request_free(&request);
}

static void take(struct message *m)
{
    MPI_Status status;
    MPI_Probe(MPI_ANY_SOURCE, TAG, MPI_COMM_WORLD, &status);
    m->peer = status.MPI_SOURCE;
    MPI_Recv(m->data, COLUMNS, MPI_INT, m->peer, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    int rank, size, bad = 0, total;
    struct message asked[NEIGHBOURS], served[NEIGHBOURS], reply;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int *counts = calloc(size, sizeof *counts);
    for (int n = 0; n < NEIGHBOURS; n++) {
        asked[n].peer = (rank + (n ? 1 : size - 1)) % size;
        for (int i = 0; i < COLUMNS; i++)
            asked[n].data[i] = asked[n].peer * COLUMNS + i;
        counts[asked[n].peer]++;
        post(&asked[n]);
    }
    MPI_Allreduce(MPI_IN_PLACE, counts, size, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (int n = 0; n < counts[rank]; n++)
        take(&served[n]);
    work_ms(100);
    for (int n = 0; n < counts[rank]; n++) {
        for (int i = 0; i < COLUMNS; i++)
            served[n].data[i] = value_of(served[n].data[i]);
        post(&served[n]);
    }
    for (int n = 0; n < NEIGHBOURS; n++) {
        take(&reply);
        for (int i = 0; i < COLUMNS; i++)
            bad += reply.data[i] != value_of(reply.peer * COLUMNS + i);
    }
    MPI_Allreduce(&bad, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d wrong ghost values\n", total);
    free(counts);
    MPI_Finalize();
    return rank == 0 && total;
}
