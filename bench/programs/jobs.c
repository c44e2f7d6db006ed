/* Complete jobs. Usage: jobs ring|farm|halo|poll|gather|empty COUNT.
 * Rank 0 prints its seconds in MPI_Init and MPI_Finalize, its seconds between them, and its peak
 * memory in kilobytes. */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

static int rank, size;

static double read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

/* Spins for CPU time, so that a descheduled rank makes no progress. */
static void simulate_work(double seconds)
{
    double deadline = read_clock(CLOCK_THREAD_CPUTIME_ID) + seconds;
    while (read_clock(CLOCK_THREAD_CPUTIME_ID) < deadline) {}
}

static void run_ring(int hop_count)
{
    for (int round = 0; round < hop_count / size; round++) {
        if (rank == 0)
            MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank > 0)
            MPI_Send(NULL, 0, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD);
    }
}

/* Workers sleep 0.3 ms for each task, which simulates a node with a core for each worker. */
static void run_farm(int task_count)
{
    MPI_Status status;
    for (int request = 0; rank == 0 && request < task_count + size - 1; request++) {
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
        MPI_Send(NULL, 0, MPI_INT, status.MPI_SOURCE, request < task_count, MPI_COMM_WORLD);
    }
    while (rank > 0) {
        MPI_Sendrecv(NULL, 0, MPI_INT, 0, 0, NULL, 0, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_WORLD,
                     &status);
        if (status.MPI_TAG == 0)
            break;
        nanosleep(&(struct timespec){ 0, 300000 }, NULL);
    }
}

static void run_halo(int step_count)
{
    static double incoming[2][512], outgoing[2][512];
    for (int step = 0; step < step_count; step++) {
        MPI_Request requests[4];
        for (int direction = 0; direction < 2; direction++) {
            int peer = (rank + (direction ? 1 : size - 1)) % size;
            MPI_Irecv(incoming[direction], 512, MPI_DOUBLE, peer, direction, MPI_COMM_WORLD,
                      &requests[direction]);
            MPI_Isend(outgoing[direction], 512, MPI_DOUBLE, peer, !direction, MPI_COMM_WORLD,
                      &requests[2 + direction]);
        }
        for (int index, i = 0; i < 4; i++)
            MPI_Waitany(4, requests, &index, MPI_STATUS_IGNORE);
        simulate_work(20e-6);
        if (step % 10 == 0)
            MPI_Allreduce(MPI_IN_PLACE, outgoing[0], 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
}

/* Each rank sends to the others in turn, and polls between short pieces of work. */
static void run_poll(int message_count)
{
    MPI_Request request = MPI_REQUEST_NULL;
    for (int sent = 0, received = 0; sent < message_count || received < message_count;) {
        int flag;
        MPI_Status status;
        MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
        if (flag && sent < message_count)
            MPI_Isend(NULL, 0, MPI_INT, (rank + 1 + sent++ % (size - 1)) % size, 0, MPI_COMM_WORLD,
                      &request);
        simulate_work(2e-6);
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &flag, &status);
        if (flag) {
            MPI_Recv(NULL, 0, MPI_INT, status.MPI_SOURCE, 0, MPI_COMM_WORLD, &status);
            received++;
        }
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Rank 0 receives `message_count` messages from any source. Senders lead by at most one burst. */
static void run_gather(int message_count)
{
    int burst_size = size > 3 ? 1 : 250;
    for (int received = 0; received < message_count; received += burst_size * (size - 1)) {
        for (int i = 0; rank == 0 && i < burst_size * (size - 1); i++)
            MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; rank > 0 && i < burst_size; i++)
            MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv)
{
    const struct { const char *name; void (*run)(int); } jobs[] = {
        { "ring", run_ring }, { "farm", run_farm }, { "halo", run_halo },
        { "poll", run_poll }, { "gather", run_gather },
    };
    struct rusage usage;
    double init_start = read_clock(CLOCK_MONOTONIC);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    double work_start = read_clock(CLOCK_MONOTONIC);
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++)
        if (strcmp(argv[1], jobs[i].name) == 0)
            jobs[i].run(atoi(argv[2]));
    double work_end = read_clock(CLOCK_MONOTONIC);
    getrusage(RUSAGE_SELF, &usage);
    MPI_Finalize();
    if (rank == 0)
        printf("result %.6f %.6f %ld\n",
               work_start - init_start + read_clock(CLOCK_MONOTONIC) - work_end,
               work_end - work_start, usage.ru_maxrss);
    return 0;
}
