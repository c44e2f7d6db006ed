/* ranks: 2; expect: clean
 * MPICH only. The poll callback of MPIX_Grequest_start tests an inner receive. With an argument
 * the inner receive is a persistent one with a named source. */
#include <mpi.h>
#include <stdio.h>

static MPI_Request inner_request, outer_request;
static int value = -1, is_complete;

static int poll_operation(void *state, MPI_Status *status)
{
    (void)state, (void)status;
    if (!is_complete) {
        MPI_Test(&inner_request, &is_complete, MPI_STATUS_IGNORE);
        if (is_complete) MPI_Grequest_complete(outer_request);
    }
    return MPI_SUCCESS;
}
static int wait_operation(int count, void **states, double timeout, MPI_Status *status)
{
    (void)count, (void)states, (void)timeout;
    while (!is_complete) poll_operation(NULL, status);
    return MPI_SUCCESS;
}
static int query_status(void *state, MPI_Status *status) { return (void)state, (void)status, MPI_SUCCESS; }
static int free_state(void *state) { return (void)state, MPI_SUCCESS; }
static int cancel_operation(void *state, int complete) { return (void)state, (void)complete, MPI_SUCCESS; }

int main(int argc, char **argv)
{
    int rank, expected = 42, failed = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        if (argc > 1) {
            MPI_Recv_init(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &inner_request);
            MPI_Start(&inner_request);
        } else {
            MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &inner_request);
        }
        MPIX_Grequest_start(query_status, free_state, cancel_operation, poll_operation,
                            wait_operation, NULL, &outer_request);
        MPI_Send(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD);
        MPI_Wait(&outer_request, MPI_STATUS_IGNORE);
        failed = value != expected;
        printf("value %d\n", value);
    } else {
        MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&expected, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return failed;
}
