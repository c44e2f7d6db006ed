/* ranks: 3; expect: wrong
 * Rank 0 receives from ranks 1 and 2, natively in that order. argv[1] selects the scenario. */
#include "test.h"
#include <unistd.h>

/* A library's wrapper, which must not hide its caller. */
__attribute__((noinline)) static int receive_from_any(int tag)
{
    int value;
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, MPI_STATUS_IGNORE);
    return value;
}

/* Returns whether rank 2 was matched first. */
static int run_race(int tag)
{
    MPI_Barrier(WORLD);
    if (rank > 0) {
        sleep_ms(40 * (rank - 1));
        MPI_Send(&rank, 1, MPI_INT, 0, tag, WORLD);
        return 0;
    }
    int first = receive_from_any(tag); /* the racing caller */
    receive_from_any(tag);
    return first == 2;
}

/* Each pair sends before it receives, and polls for the end of its send. */
static void rely_on_buffering(void)
{
    int done = 0, value;
    MPI_Request request;
    MPI_Isend(&rank, 1, MPI_INT, (rank + 1) % size, 0, WORLD, &request);
    while (!done)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Recv(&value, 1, MPI_INT, (rank + size - 1) % size, 0, WORLD, MPI_STATUS_IGNORE);
}

/* The root returns early, and sends the message that rank 1 needs before it enters the broadcast. */
static void rely_on_early_exit(void)
{
    int value = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 1)
        MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
    if (rank == 0)
        MPI_Isend(&value, 1, MPI_INT, 1, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Returns whether rank 2 completed first, when rank 0 polls each named source round-robin. */
static int poll_round_robin(int uses_iprobe)
{
    int values[3], polled_source = 2, found = 0;
    MPI_Request requests[3] = { MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL };
    MPI_Barrier(WORLD);
    if (rank > 0) {
        sleep_ms(40 * (rank - 1));
        return MPI_Ssend(&rank, 1, MPI_INT, 0, 0, WORLD);
    }
    for (int source = 1; !uses_iprobe && source <= 2; source++)
        MPI_Irecv(&values[source], 1, MPI_INT, source, 0, WORLD, &requests[source]);
    while (!found) {
        polled_source = 3 - polled_source;
        if (uses_iprobe)
            MPI_Iprobe(polled_source, 0, WORLD, &found, MPI_STATUS_IGNORE);
        else
            MPI_Test(&requests[polled_source], &found, MPI_STATUS_IGNORE);
    }
    for (int source = 1; uses_iprobe && source <= 2; source++)
        MPI_Irecv(&values[source], 1, MPI_INT, source, 0, WORLD, &requests[source]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    return polled_source == 2;
}

/* Returns whether a receive could still be cancelled long after its message was sent. */
static int cancel_late(void)
{
    int value = 0, cancelled = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    if (rank == 1)
        MPI_Isend(&value, 1, MPI_INT, 0, 0, WORLD, &request);
    sleep_ms(20);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
        MPI_Cancel(&request);
    }
    MPI_Wait(&request, &status);
    if (rank == 0 && !MPI_Test_cancelled(&status, &cancelled) && cancelled)
        MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, &status);
    return cancelled;
}

static void add_floats(void)
{
    double terms[] = { 1e17, -1e17, 1 }, sum;
    MPI_Allreduce(&terms[rank], &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    if (rank == 0)
        printf("sum %g\n", sum);
}

int main(int argc, char **argv)
{
    init_mpi(&argc, &argv);
    const char *scenario = argc > 1 ? argv[1] : "";
    int status = 0, is_reordered = 0, number = 0;
    if (equals(scenario, "buffering"))
        rely_on_buffering();
    else if (equals(scenario, "early-exit"))
        rely_on_early_exit();
    else if (equals(scenario, "floats"))
        add_floats();
    else if (strstr(scenario, "-in-turn"))
        status = poll_round_robin(equals(scenario, "probes-in-turn"));
    else if (equals(scenario, "cancel"))
        status = cancel_late();
    else if (!equals(scenario, "no-race"))
        is_reordered = run_race(0);
    if (equals(scenario, "two-bugs"))
        is_reordered |= run_race(1);

    if (rank > 0) {
    } else if (equals(scenario, "fail") || equals(scenario, "two-bugs")) {
        status = is_reordered;
    } else if (equals(scenario, "fail-natively")) {
        status = !is_reordered;
    } else if (equals(scenario, "fail-always")) {
        status = 5;
    } else if (equals(scenario, "markup")) {
        printf("<b>&\"]]>\033[31m\001\377\n");
        status = is_reordered;
    } else if (equals(scenario, "stdin")) {
        status = scanf("%d", &number) != 1 || number != 42 ? 9 : is_reordered;
    } else if (equals(scenario, "timing")) {
        printf("result 7 after %.9f s, process %d\n", MPI_Wtime(), getpid());
    } else if (equals(scenario, "rounding")) {
        printf("took %.9f s for %.9f\n", MPI_Wtime(), 1 + is_reordered * 1e-8);
    } else if (equals(scenario, "file")) {
        FILE *file = fopen("result.txt", "w");
        fprintf(file, "first %d\n", 1 + is_reordered);
        fclose(file);
    } else if (equals(scenario, "flood")) {
        for (int i = 0; i < 400000; i++)
            printf("%099d\n", i);
        status = is_reordered;
    } else if (equals(scenario, "sleep") && is_reordered) {
        fclose(fopen("asleep", "w"));
        sleep_ms(600000);
    }
    MPI_Finalize();
    return status;
}
