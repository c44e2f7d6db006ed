/* ranks: 3; expect: clean
 * Rank 0 prints what docs/clusters.md needs: seconds in MPI_Init, its private KiB, and seconds for
 * one wildcard receive from each other rank. */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdio.h>
#include <time.h>

static double get_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static long read_private_kib(void)
{
    long kib = -1;
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        sscanf(line, "RssAnon: %ld", &kib);
    if (status)
        fclose(status);
    return kib;
}

int main(int argc, char **argv)
{
    int rank, size, value = 0;
    double start_time = get_seconds();
    MPI_Init(&argc, &argv);
    MPI_Barrier(MPI_COMM_WORLD);
    double init_end_time = get_seconds();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank > 0)
        MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    for (int i = 1; rank == 0 && i < size; i++)
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 0)
        printf("%f %ld %f\n", init_end_time - start_time, read_private_kib(), get_seconds() - init_end_time);
    MPI_Finalize();
    return 0;
}
