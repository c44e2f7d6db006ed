/* ranks: 4; expect: differ
 * Rank 0 unpacks two faces and a corner as MPI_Waitsome reports them. The faces overlap the
 * corner cell with a stale value, and the corner's owner works 20 ms longer.
 * Prints another sum when a face is reported after the corner. */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdio.h>
#include <time.h>

static void work_ms(long ms)
{
    struct timespec t = { ms / 1000, ms % 1000 * 1000000L };
    nanosleep(&t, NULL);
}

enum { N = 4, PEERS = 3 };

int main(int argc, char **argv)
{
    int rank, grid[N][N] = { { 0 } }, halo[PEERS][N], sum = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Request requests[PEERS];
        MPI_Status statuses[PEERS];
        int ready[PEERS], count;
        for (int p = 0; p < PEERS; p++)
            MPI_Irecv(halo[p], N, MPI_INT, p + 1, 0, MPI_COMM_WORLD, &requests[p]);
        for (int left = PEERS; left > 0; left -= count) {
            MPI_Waitsome(PEERS, requests, &count, ready, statuses);
            for (int k = 0; k < count; k++) {
                int p = ready[k];
                for (int i = 0; i < (p == 2 ? 1 : N); i++)
                    grid[p == 0 ? i : 0][p == 1 ? i : 0] = halo[p][i];
            }
        }
        for (int i = 0; i < N * N; i++)
            sum += grid[i / N][i % N];
        printf("boundary sum %d\n", sum);
    } else {
        int edge[N] = { rank == 3 ? 100 : 0, rank, rank, rank };
        if (rank == 3)
            work_ms(20);
        MPI_Send(edge, rank == 3 ? 1 : N, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
