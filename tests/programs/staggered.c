/* ranks: 5; expect: differ
 * Rank 0 prints the order in which it receives from senders that start 2 ms apart.
 * The argument names the call that it uses. */
#include "test.h"

enum { MAX_RANKS = 64, TAG = 7 };

static MPI_Comm comm;
static MPI_Request requests[MAX_RANKS];
static int values[MAX_RANKS];

/* Receives one message with a wildcard source. Returns the sender. */
static int receive_from_any(const char *mode)
{
    int value = -1, found = 0;
    MPI_Status status;
    MPI_Message message;
    MPI_Request request;
    if (equals(mode, "probe") || equals(mode, "iprobe")) {
        if (equals(mode, "probe"))
            MPI_Probe(MPI_ANY_SOURCE, TAG, comm, &status);
        while (equals(mode, "iprobe") && !found)
            MPI_Iprobe(MPI_ANY_SOURCE, TAG, comm, &found, &status);
        MPI_Recv(&value, 1, MPI_INT, status.MPI_SOURCE, TAG, comm, &status);
    } else if (equals(mode, "mprobe") || equals(mode, "improbe")) {
        if (equals(mode, "mprobe"))
            MPI_Mprobe(MPI_ANY_SOURCE, TAG, comm, &message, &status);
        while (equals(mode, "improbe") && !found)
            MPI_Improbe(MPI_ANY_SOURCE, TAG, comm, &found, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(&value, 1, MPI_INT, &message, &status);
    } else if (equals(mode, "sendrecv")) {
        MPI_Sendrecv(&found, 1, MPI_INT, MPI_PROC_NULL, 0, &value, 1, MPI_INT, MPI_ANY_SOURCE, TAG,
                     comm, &status);
    } else if (equals(mode, "replace")) {
        MPI_Irecv(&found, 1, MPI_INT, 0, 0, comm, &request);
        MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, 0, MPI_ANY_SOURCE, TAG, comm, &status);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(found == -1);
    } else if (equals(mode, "persistent")) {
        MPI_Recv_init(&value, 1, MPI_INT, MPI_ANY_SOURCE, TAG, comm, &request);
        MPI_Start(&request);
        MPI_Wait(&request, &status);
        MPI_Request_free(&request);
#if MPI_VERSION >= 4
    } else if (equals(mode, "large")) {
        MPI_Recv_c(&value, 1, MPI_INT, MPI_ANY_SOURCE, TAG, comm, &status);
    } else if (equals(mode, "isendrecv")) {
        MPI_Request self_request;
        MPI_Irecv(&found, 1, MPI_INT, 0, 0, comm, &self_request);
        MPI_Isendrecv_replace(&value, 1, MPI_INT, 0, 0, MPI_ANY_SOURCE, TAG, comm, &request);
        MPI_Wait(&request, &status);
        MPI_Wait(&self_request, MPI_STATUS_IGNORE);
#endif
    } else {
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, equals(mode, "anytag") ? MPI_ANY_TAG : TAG, comm,
                 &status);
    }
    CHECK(value == status.MPI_SOURCE && status.MPI_TAG == TAG);
    return value;
}

/* Completes some of the named receives. Returns their count, and writes `indices`. */
static int complete_requests(const char *mode, int *indices)
{
    int count = 0;
    if (equals(mode, "waitany")) {
        MPI_Waitany(size - 1, requests, indices, MPI_STATUS_IGNORE);
        return 1;
    }
    if (equals(mode, "testany"))
        MPI_Testany(size - 1, requests, indices, &count, MPI_STATUS_IGNORE);
    else if (equals(mode, "waitsome"))
        MPI_Waitsome(size - 1, requests, &count, indices, MPI_STATUSES_IGNORE);
    else
        MPI_Testsome(size - 1, requests, &count, indices, MPI_STATUSES_IGNORE);
    return count;
}

int main(int argc, char **argv)
{
    init_mpi(&argc, &argv);
    const char *mode = argc > 1 ? argv[1] : "recv";
    int uses_named_sources = strncmp(mode, "wait", 4) == 0 || strncmp(mode, "test", 4) == 0;
    int uses_irecv = equals(mode, "irecv");
    comm = WORLD;
    if (equals(mode, "split")) {
        MPI_Comm_split(WORLD, 0, -rank, &comm);
        MPI_Comm_set_name(comm, "backwards");
        MPI_Comm_rank(comm, &rank);
    }
    if (argc > 2)
        MPI_Pcontrol(atoi(argv[2]));
    for (int i = 0; rank == 0 && (uses_named_sources || uses_irecv) && i < size - 1; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, uses_named_sources ? i + 1 : MPI_ANY_SOURCE, TAG, comm, &requests[i]);
    MPI_Barrier(comm);

    if (rank > 0) {
        sleep_ms(2 * rank);
        MPI_Send(&rank, 1, MPI_INT, 0, TAG, comm);
    } else {
        int order[MAX_RANKS], received_count = 0, indices[MAX_RANKS];
        if (uses_irecv)
            MPI_Waitall(size - 1, requests, MPI_STATUSES_IGNORE);
        while (received_count < size - 1) {
            if (uses_named_sources)
                for (int count = complete_requests(mode, indices), i = 0; i < count; i++)
                    order[received_count++] = values[indices[i]];
            else if (uses_irecv)
                order[received_count] = values[received_count], received_count++;
            else
                order[received_count++] = receive_from_any(mode);
        }
        for (int i = 0; i < received_count; i++)
            printf("%d%c", order[i], i + 1 < received_count ? ' ' : '\n');
    }
    MPI_Finalize();
    return 0;
}
