/* ranks: 2; expect: clean
 * Open MPI 5 with --with-ft ulfm: the call that argv[1] names returns MPIX_ERR_REVOKED, and the
 * error handler runs once. */
#include "../test.h"
#include <mpi-ext.h>

static int handler_calls;

static void count_error(MPI_Comm *communicator, int *code, ...)
{
    (void)communicator, (void)code;
    handler_calls++;
}

int main(int argc, char **argv)
{
    int value = 0, code = MPI_SUCCESS, error_class;
    MPI_Comm communicator;
    MPI_Errhandler handler;
    MPI_Request request;
    init_mpi(&argc, &argv);
    MPI_Comm_dup(WORLD, &communicator);
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(communicator, handler);
    MPI_Barrier(WORLD);
    if (rank == 1) {
        sleep_ms(20);
        MPIX_Comm_revoke(communicator);
    } else {
        if (equals(argv[1], "recv"))
            code = MPI_Recv(&value, 1, MPI_INT, 1, 0, communicator, MPI_STATUS_IGNORE);
        if (equals(argv[1], "probe"))
            code = MPI_Probe(MPI_ANY_SOURCE, 0, communicator, MPI_STATUS_IGNORE);
        while (equals(argv[1], "iprobe") && code == MPI_SUCCESS)
            code = MPI_Iprobe(MPI_ANY_SOURCE, 0, communicator, &value, MPI_STATUS_IGNORE);
        if (equals(argv[1], "irecv")) {
            MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, communicator, &request);
            code = MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
        MPI_Error_class(code, &error_class);
        CHECK(error_class == MPIX_ERR_REVOKED && handler_calls == 1);
    }
    MPI_Barrier(WORLD);
    return MPI_Finalize();
}
