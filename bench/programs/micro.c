/* Times one pattern on two ranks through the MPI_ names, which a layer intercepts, and through the
 * PMPI_ names, which bypass it. The two alternate, so that both run under the same system load.
 * Usage: micro PATTERN named|wild COUNT [INTS]. Prints both times of each trial, in ns per step. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TRIAL_COUNT = 15 };

/* jitter binds a program's imports of the PMPI_ names to itself, so these come from dlsym. */
#define FOR_EACH_CALL(X) \
    X(Send) X(Recv) X(Isend) X(Irecv) X(Sendrecv) X(Wait) X(Waitall) X(Test) X(Testany) X(Iprobe) \
    X(Allreduce) X(Barrier)
#define DECLARE_NATIVE(call) static __typeof__(MPI_##call) *native_##call;
#define LOAD_NATIVE(call) native_##call = dlsym(RTLD_DEFAULT, "PMPI_" #call);
FOR_EACH_CALL(DECLARE_NATIVE)

#define SELECT(call) (is_layered ? MPI_##call : native_##call)

static int rank, source, count, int_count, *buffer;
static MPI_Request *requests;
static MPI_Status *statuses;

static double time_pingpong(int is_layered)
{
    double start_time = PMPI_Wtime();
    for (int i = 0; i < count; i++) {
        if (rank == 0)
            SELECT(Send)(buffer, int_count, MPI_INT, 1, 0, MPI_COMM_WORLD);
        SELECT(Recv)(buffer, int_count, MPI_INT, source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1)
            SELECT(Send)(buffer, int_count, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    return (PMPI_Wtime() - start_time) / (2 * count);
}

/* `count` requests are outstanding on each side. */
static double time_rate(int is_layered)
{
    int round_count = 1 + 40000 / count;
    double start_time = PMPI_Wtime();
    for (int round = 0; round < round_count; round++) {
        for (int i = 0; rank == 1 && i < count; i++)
            SELECT(Irecv)(buffer + i * int_count, int_count, MPI_INT, source, 0, MPI_COMM_WORLD,
                          &requests[i]);
        for (int i = 0; rank == 0 && i < count; i++)
            SELECT(Isend)(buffer + i * int_count, int_count, MPI_INT, 1, 0, MPI_COMM_WORLD,
                          &requests[i]);
        SELECT(Waitall)(count, requests, statuses);
        if (rank == 1)
            SELECT(Send)(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD);
        else
            SELECT(Recv)(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return (PMPI_Wtime() - start_time) / (round_count * count);
}

static double time_halo(int is_layered)
{
    double start_time = PMPI_Wtime();
    for (int i = 0; i < count; i++) {
        for (int slot = 0; slot < 2; slot++)
            SELECT(Irecv)(buffer + slot * int_count, int_count, MPI_INT, source, slot,
                          MPI_COMM_WORLD, &requests[slot]);
        for (int slot = 2; slot < 4; slot++)
            SELECT(Isend)(buffer + slot * int_count, int_count, MPI_INT, 1 - rank, slot - 2,
                          MPI_COMM_WORLD, &requests[slot]);
        SELECT(Waitall)(4, requests, statuses);
    }
    return (PMPI_Wtime() - start_time) / count;
}

static double time_sendrecv(int is_layered)
{
    double start_time = PMPI_Wtime();
    for (int i = 0; i < count; i++)
        SELECT(Sendrecv)(buffer, int_count, MPI_INT, 1 - rank, 0, buffer + int_count, int_count,
                         MPI_INT, source, 0, MPI_COMM_WORLD, statuses);
    return (PMPI_Wtime() - start_time) / count;
}

static double time_allreduce(int is_layered)
{
    double start_time = PMPI_Wtime();
    for (int i = 0; i < count; i++)
        SELECT(Allreduce)(buffer, buffer + int_count, int_count, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    return (PMPI_Wtime() - start_time) / count;
}

/* Defines a function that times `count` unsuccessful polls of a receive, or for a message. */
#define DEFINE_POLL_TIMER(name, call, ...)                                                 \
    static double name(int is_layered)                                                     \
    {                                                                                      \
        int outputs[2];                                                                    \
        SELECT(Irecv)(buffer, int_count, MPI_INT, source, 0, MPI_COMM_WORLD, requests);    \
        double start_time = PMPI_Wtime();                                                  \
        for (int i = 0; i < count; i++)                                                    \
            SELECT(call)(__VA_ARGS__);                                                     \
        double elapsed = PMPI_Wtime() - start_time;                                        \
        native_Barrier(MPI_COMM_WORLD);                                                    \
        SELECT(Send)(buffer + int_count, int_count, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD); \
        SELECT(Wait)(requests, statuses);                                                  \
        return elapsed / count;                                                            \
    }
DEFINE_POLL_TIMER(time_test, Test, requests, outputs, MPI_STATUS_IGNORE)
DEFINE_POLL_TIMER(time_testany, Testany, 1, requests, outputs, outputs + 1, statuses)
DEFINE_POLL_TIMER(time_iprobe, Iprobe, source, 1, MPI_COMM_WORLD, outputs, statuses)

int main(int argc, char **argv)
{
    FOR_EACH_CALL(LOAD_NATIVE)
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    source = strcmp(argv[2], "wild") == 0 ? MPI_ANY_SOURCE : 1 - rank;
    count = atoi(argv[3]);
    int_count = argc > 4 ? atoi(argv[4]) : 2;
    const struct { const char *name; double (*run)(int); } patterns[] = {
        { "rate", time_rate }, { "halo", time_halo }, { "sendrecv", time_sendrecv },
        { "allreduce", time_allreduce }, { "test", time_test }, { "testany", time_testany },
        { "iprobe", time_iprobe },
    };
    double (*time_pattern)(int) = time_pingpong;
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        if (strcmp(argv[1], patterns[i].name) == 0)
            time_pattern = patterns[i].run;
    int slot_count = time_pattern == time_rate ? count : 4;
    buffer = calloc(slot_count, int_count * sizeof *buffer);
    requests = calloc(slot_count, sizeof *requests);
    statuses = calloc(slot_count, sizeof *statuses);
    /* Trial -1 is a warm-up. */
    for (int trial = -1; trial < TRIAL_COUNT; trial++) {
        double step_times[2];
        for (int order = 0; order < 2; order++) {
            int is_layered = (order + trial) & 1;
            native_Barrier(MPI_COMM_WORLD);
            step_times[is_layered] = time_pattern(is_layered);
        }
        if (rank == 0 && trial >= 0)
            printf("result %.1f %.1f\n", step_times[0] * 1e9, step_times[1] * 1e9);
    }
    MPI_Finalize();
    return 0;
}
