/* ranks: 4; expect: wrong
 * Rank 0 polls with MPI_Testsome for reports of tasks made and finished, and ends the run when
 * the two counts agree. Task 1 spawns task 2, which spawns task 3, 10 ms apart; each worker
 * reports a spawn and its own end on separate requests.
 * Breaks when a task's end is reported before its spawn and no other task is known to be open. */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdio.h>
#include <time.h>

static void work_ms(long ms)
{
    struct timespec t = { ms / 1000, ms % 1000 * 1000000L };
    nanosleep(&t, NULL);
}

enum { WORKERS = 3, SPAWNED = 1, FINISHED, TASK, REPORTS = 2 * WORKERS - 1 };

static int coordinate(void)
{
    MPI_Request requests[REPORTS];
    MPI_Status statuses[REPORTS];
    int slots[REPORTS], ready[REPORTS], open = 1, finished = 0, count;
    for (int i = 0; i < REPORTS; i++) {
        int tag = i % 2 == 0 && i < REPORTS - 1 ? SPAWNED : FINISHED;
        MPI_Irecv(&slots[i], 1, MPI_INT, i / 2 + 1, tag, MPI_COMM_WORLD, &requests[i]);
    }
    while (open > 0) {
        MPI_Testsome(REPORTS, requests, &count, ready, statuses);
        for (int k = 0; k < count; k++) {
            open += statuses[k].MPI_TAG == SPAWNED ? 1 : -1;
            finished += statuses[k].MPI_TAG == FINISHED;
        }
    }
    MPI_Waitall(REPORTS, requests, statuses);
    printf("%d of %d tasks in the result\n", finished, WORKERS);
    return finished != WORKERS;
}

int main(int argc, char **argv)
{
    int rank, task = 0, early = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        early = coordinate();
    } else {
        if (rank > 1)
            MPI_Recv(&task, 1, MPI_INT, rank - 1, TASK, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank < WORKERS) {
            MPI_Send(&task, 1, MPI_INT, 0, SPAWNED, MPI_COMM_WORLD);
            work_ms(10);
            MPI_Send(&task, 1, MPI_INT, rank + 1, TASK, MPI_COMM_WORLD);
        }
        work_ms(10);
        MPI_Send(&task, 1, MPI_INT, 0, FINISHED, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return early;
}
