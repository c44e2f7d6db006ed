/* ranks: 3; expect: wrong
 * An output rank writes one frame per step from a block of each worker, taken with any tag.
 * The tag holds the step, but is never checked; a step takes 2 s.
 * Breaks when one worker's second block is matched before the other worker's first. */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdio.h>
#include <time.h>

static void work_ms(long ms)
{
    struct timespec t = { ms / 1000, ms % 1000 * 1000000L };
    nanosleep(&t, NULL);
}

enum { STEPS = 2 };

int main(int argc, char **argv)
{
    int rank, size, torn = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 0; step < STEPS; step++) {
        int block = step;
        if (rank > 0) {
            if (step > 0)
                work_ms(2000);
            MPI_Send(&block, 1, MPI_INT, 0, step, MPI_COMM_WORLD);
            continue;
        }
        for (int i = 1; i < size; i++) {
            MPI_Recv(&block, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
            torn |= block != step;
        }
    }
    if (rank == 0)
        puts(torn ? "a frame mixes two steps" : "frames ok");
    MPI_Finalize();
    return torn;
}
