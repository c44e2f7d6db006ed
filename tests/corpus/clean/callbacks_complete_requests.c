/* ranks: 2; expect: clean
 * An error handler and the functions of generalized requests complete the program's receives. */
#include <mpi.h>
#include <stdio.h>

static MPI_Request inner_request, outer_request;
static int value, rank;

static int wait_in_query(void *state, MPI_Status *status)
{
    (void)state;
    return MPI_Wait(&inner_request, status);
}

static int free_state(void *state)
{
    (void)state;
    return MPI_SUCCESS;
}

static int cancel_operation(void *state, int is_complete)
{
    (void)state, (void)is_complete;
    return MPI_SUCCESS;
}

static void wait_in_handler(MPI_Comm *communicator, int *code, ...)
{
    (void)communicator, (void)code;
    MPI_Wait(&inner_request, MPI_STATUS_IGNORE);
}

/* Posts the inner receive, and lets rank 1 send its message. */
static void post_inner(void)
{
    value = -1;
    MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &inner_request);
    MPI_Send(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD);
}

static void print_inner(const char *callback)
{
    printf("%s: value %d, null %d\n", callback, value, inner_request == MPI_REQUEST_NULL);
}

int main(int argc, char **argv)
{
    int pair[2] = { 0 }, index;
    MPI_Comm communicator;
    MPI_Errhandler handler;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &communicator);
    MPI_Comm_create_errhandler(wait_in_handler, &handler);
    MPI_Comm_set_errhandler(communicator, handler);
    if (rank == 1)
        MPI_Isend(pair, 2, MPI_INT, 0, 0, communicator, &outer_request);
    for (int step = 0; step < 4; step++) {
        if (rank == 1) {
            MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Send(&step, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
            continue;
        }
        post_inner();
        if (step == 3) {
            /* The message is truncated. */
            MPI_Recv(pair, 1, MPI_INT, 1, 0, communicator, MPI_STATUS_IGNORE);
            print_inner("error handler");
            continue;
        }
        MPI_Grequest_start(wait_in_query, free_state, cancel_operation, NULL, &outer_request);
        MPI_Grequest_complete(outer_request);
        if (step == 0)
            MPI_Wait(&outer_request, MPI_STATUS_IGNORE);
        else if (step == 1)
            MPI_Waitall(1, &outer_request, MPI_STATUSES_IGNORE);
        else
            MPI_Waitany(1, &outer_request, &index, MPI_STATUS_IGNORE);
        print_inner("query");
    }
    MPI_Wait(&outer_request, MPI_STATUS_IGNORE);
    MPI_Errhandler_free(&handler);
    MPI_Comm_free(&communicator);
    return MPI_Finalize();
}
