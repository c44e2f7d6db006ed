/* ranks: 3; expect: differ
 * Rank 0 polls for wildcard messages with each call in turn, alone and in short and long arrays.
 * It prints how often each poll missed and each matched source, which a replay must repeat. */
#include "test.h"

enum { MAX_REQUESTS = 70, TAG = 7 };
enum call { TEST, TESTALL, TESTANY, TESTSOME, IPROBE, IMPROBE, CALL_COUNT };

static MPI_Request requests[MAX_REQUESTS];
static int values[MAX_REQUESTS];

/* One poll of `length` requests, or for a message. Returns the number of completed messages. */
static int poll_once(enum call call, int length, MPI_Status *statuses)
{
    int found = 0, indices[MAX_REQUESTS];
    MPI_Message message;
    MPI_Status *status = statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses;
    switch (call) {
    case TEST:
        MPI_Test(requests, &found, status);
        break;
    case TESTALL:
        MPI_Testall(length, requests, &found, statuses);
        return found * length;
    case TESTANY:
        MPI_Testany(length, requests, indices, &found, status);
        CHECK(found ? requests[indices[0]] == MPI_REQUEST_NULL : indices[0] == MPI_UNDEFINED);
        break;
    case TESTSOME:
        MPI_Testsome(length, requests, &found, indices, statuses);
        for (int i = 0; statuses != MPI_STATUSES_IGNORE && i < found; i++)
            CHECK(statuses[i].MPI_SOURCE == values[indices[i]]);
        break;
    case IPROBE:
        MPI_Iprobe(MPI_ANY_SOURCE, TAG, WORLD, &found, status);
        if (found)
            MPI_Recv(values, 1, MPI_INT, MPI_ANY_SOURCE, TAG, WORLD, status);
        break;
    default:
        MPI_Improbe(MPI_ANY_SOURCE, TAG, WORLD, &found, &message, status);
        if (found)
            MPI_Mrecv(values, 1, MPI_INT, &message, status);
    }
    return found;
}

static void receive_by_polling(enum call call, int length, MPI_Status *statuses)
{
    long miss_count = 0;
    for (int i = 0; call < IPROBE && i < length; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, MPI_ANY_SOURCE, TAG, WORLD, &requests[i]);
    for (int received_count = 0; received_count < length;) {
        int flag, found = poll_once(call, length, statuses);
        MPI_Request null_request = MPI_REQUEST_NULL;
        received_count += found;
        miss_count += !found;
        MPI_Test(&null_request, &flag, MPI_STATUS_IGNORE);
        CHECK(flag);
    }
    printf("call %d missed %ld times:", call, miss_count);
    for (int i = 0; i < length; i++) {
        CHECK(call >= IPROBE || requests[i] == MPI_REQUEST_NULL);
        printf(" %d", values[i]);
    }
    printf("\n");
}

int main(int argc, char **argv)
{
    const int lengths[] = { 1, 1, 4, MAX_REQUESTS };
    static MPI_Status statuses[MAX_REQUESTS];
    init_mpi(&argc, &argv);
    for (int call = 0; call < CALL_COUNT; call++) {
        for (int variant = 0; variant < (call == TEST || call >= IPROBE ? 2 : 4); variant++) {
            if (rank == 0)
                receive_by_polling(call, lengths[variant], variant % 2 ? MPI_STATUSES_IGNORE : statuses);
            else
                sleep_ms(1);
            for (int i = 0; i < lengths[variant]; i++)
                if (rank == 1 + (i + variant) % 2)
                    MPI_Send(&rank, 1, MPI_INT, 0, TAG, WORLD);
            MPI_Barrier(WORLD);
        }
    }
    MPI_Finalize();
    return 0;
}
