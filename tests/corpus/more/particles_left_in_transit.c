/* ranks: 4; expect: wrong
 * Particles migrate round a ring in each of five steps. A rank drains its inbox with MPI_Iprobe
 * after an MPI_Allreduce and 10 ms of work, and takes an empty probe to mean that none is left.
 * A particle missed in one step is picked up in the next, so only the last step can lose one.
 * Breaks when a particle of the last step is still in transit at the probe. */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdio.h>
#include <time.h>

static void work_ms(long ms)
{
    struct timespec t = { ms / 1000, ms % 1000 * 1000000L };
    nanosleep(&t, NULL);
}

enum { STEPS = 5 };

static int drain(void)
{
    for (int arrived = 0;; arrived++) {
        int waiting = 0, particle;
        MPI_Status status;
        /* Some libraries only make progress in the first probes. */
        for (int tries = 0; tries < 8 && !waiting; tries++)
            MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &waiting, &status);
        if (!waiting)
            return arrived;
        MPI_Recv(&particle, 1, MPI_INT, status.MPI_SOURCE, 0, MPI_COMM_WORLD, &status);
    }
}

int main(int argc, char **argv)
{
    static char pool[STEPS * (sizeof(int) + MPI_BSEND_OVERHEAD)];
    int rank, size, particles = 100, total;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Buffer_attach(pool, sizeof pool);
    for (int step = 0; step < STEPS; step++) {
        double dt = 1.0 / (rank + 1);
        MPI_Bsend(&step, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD);
        particles--;
        MPI_Allreduce(MPI_IN_PLACE, &dt, 1, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
        work_ms(10);
        particles += drain();
    }
    MPI_Allreduce(&particles, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d particles\n", total);
    MPI_Finalize();
    return rank == 0 && total != 100 * size;
}
