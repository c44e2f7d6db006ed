/* ranks: 3; expect: differ. Stored fixtures hold the line numbers of this file: keep them.
 * argv[1] selects a scenario. Natively, the message of rank 1 arrives first. */
#include <jitter.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static const char *scenario;
static int rank, size;

static int is_scenario(const char *name) { return strcmp(scenario, name) == 0; }

/* Returns, on rank 0, the source that was matched first. */
static int gather_in_any_order(int message_count)
{
    int first_source = 1, source;
    if (rank > 0) {
        usleep(100000 * (rank - 1));
        MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
    }
    for (int index = 0; rank == 0 && index < message_count; index++) {
        MPI_Recv(&source, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
        if (index == 0) first_source = source;
    }
    return first_source;
}

static int run_wildcard_scenario(void)
{
    int value, first_source = gather_in_any_order(is_scenario("deadlock") ? 1 : size - 1);
    if (rank > 0) return 0;
    if (is_scenario("deadlock")) MPI_Recv(&value, 1, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE);
    if (is_scenario("stdout")) printf("first source %d\n", first_source);
    if (is_scenario("file")) {
        FILE *file = fopen("result.txt", "w");
        fprintf(file, "first source %d\n", first_source);
        fclose(file);
    }
    if (is_scenario("assertion")) JITTER_ASSERT(first_source == 1);
    if (first_source == 1) return 0;
    if (is_scenario("abort")) MPI_Abort(WORLD, 5);
    if (is_scenario("signal")) raise(SIGSEGV);
    if (is_scenario("stall")) pause();
    return is_scenario("exit") ? 4 : 0;
}

static int wait_for_any(void)
{
    int values[2], first_index = 0;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    if (rank > 0) return gather_in_any_order(0) != 1;
    for (int index = 0; index < 2; index++)
        MPI_Irecv(&values[index], 1, MPI_INT, index + 1, 0, WORLD, &requests[index]);
    MPI_Waitany(2, requests, &first_index, MPI_STATUS_IGNORE);
    MPI_Waitall(2, requests, statuses);
    return first_index != 0;
}

static int test_once(void)
{
    int value, is_complete = 1;
    MPI_Request request;
    if (rank == 1) MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
    if (rank > 0) return 0;
    usleep(200000);
    MPI_Probe(1, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(&value, 1, MPI_INT, 1, 0, WORLD, &request);
    MPI_Test(&request, &is_complete, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return !is_complete;
}

static int exchange_messages(void)
{
    int sent = rank, received, next = (rank + 1) % size, previous = (rank + size - 1) % size;
    MPI_Request request = MPI_REQUEST_NULL;
    if (is_scenario("buffering")) MPI_Send(&sent, 1, MPI_INT, next, 0, WORLD);
    else MPI_Isend(&sent, 1, MPI_INT, next, 0, WORLD, &request);
    if (rank == 0) sent++;
    MPI_Recv(&received, 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return 0;
}

/* Not commutative, although it is declared so: the result spells the order of the operands. */
static void append_digits(void *input, void *in_out, int *count, MPI_Datatype *datatype)
{
    int *result = in_out, scale = 10;
    (void)count, (void)datatype;
    while (scale <= *result) scale *= 10;
    *result += *(int *)input * scale;
}

static int reduce_digits(void)
{
    int digit = rank + 1, result;
    MPI_Op operation;
    MPI_Op_create(append_digits, 1, &operation);
    MPI_Reduce(&digit, &result, 1, MPI_INT, operation, 0, WORLD);
    MPI_Op_free(&operation);
    if (rank == 0) printf("order %d\n", result);
    return 0;
}

int main(int argc, char **argv)
{
    int status;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    scenario = argv[1];
    MPI_Barrier(WORLD);
    if (is_scenario("waitany")) status = wait_for_any();
    else if (is_scenario("poll")) status = test_once();
    else if (is_scenario("buffering") || is_scenario("send-buffer")) status = exchange_messages();
    else if (is_scenario("reduction")) status = reduce_digits();
    else status = run_wildcard_scenario();
    MPI_Finalize();
    return status;
}
