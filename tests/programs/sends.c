/* ranks: 2; expect: differ
 * Rank 0 prints the shortest and the longest time that each kind of send took, in microseconds. */
#include "test.h"

enum { ROUNDS = 8 };

typedef int BlockingSend(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int RequestSend(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

int main(int argc, char **argv)
{
    static char bsend_buffer[1 << 16];
    BlockingSend *blocking_sends[] = { MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend };
    RequestSend *request_sends[] = { MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend,
                             MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init };
    init_mpi(&argc, &argv);
    MPI_Buffer_attach(bsend_buffer, sizeof bsend_buffer);
    for (int kind = 0; kind < 14; kind++) {
        double min_seconds = 1e9, max_seconds = 0;
        for (int round = 0; round < ROUNDS; round++) {
            int value = rank ? -1 : round, unused;
            MPI_Request request = MPI_REQUEST_NULL;
            if (rank == 1)
                MPI_Irecv(&value, 1, MPI_INT, 0, kind, WORLD, &request);
            MPI_Barrier(WORLD);
            double start_time = MPI_Wtime();
            if (rank == 0 && kind < 4)
                blocking_sends[kind](&value, 1, MPI_INT, 1, kind, WORLD);
            else if (rank == 0 && kind < 12)
                request_sends[kind - 4](&value, 1, MPI_INT, 1, kind, WORLD, &request);
            else if (rank == 0 && kind == 12)
                MPI_Sendrecv(&value, 1, MPI_INT, 1, kind, &unused, 1, MPI_INT, MPI_PROC_NULL, 0,
                             WORLD, MPI_STATUS_IGNORE);
            else if (rank == 0)
                MPI_Sendrecv_replace(&value, 1, MPI_INT, 1, kind, MPI_PROC_NULL, 0, WORLD,
                                     MPI_STATUS_IGNORE);
            if (rank == 0 && kind >= 8 && kind < 12)
                MPI_Start(&request);
            double elapsed = MPI_Wtime() - start_time;
            min_seconds = elapsed < min_seconds ? elapsed : min_seconds;
            max_seconds = elapsed > max_seconds ? elapsed : max_seconds;
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            if (request != MPI_REQUEST_NULL)
                MPI_Request_free(&request);
            CHECK(value == round);
        }
        if (rank == 0)
            printf("%.0f %.0f\n", min_seconds * 1e6, max_seconds * 1e6);
    }
    MPI_Finalize();
    return 0;
}
