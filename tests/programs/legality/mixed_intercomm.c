/* ranks: 2; expect: clean
 * After a spawn, rank 0 passes MPI_Intercomm_create a communicator that was split from the merged
 * one, and rank 1 passes MPI_COMM_SELF. Both groups hold only ranks of the parent job. */
#include <mpi.h>

int main(int argc, char **argv)
{
    int rank;
    MPI_Comm parent, spawned, merged, local, bridge, joined;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_get_parent(&parent);
    int is_child = parent != MPI_COMM_NULL;
    if (is_child) spawned = parent;
    else MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &spawned, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(spawned, is_child, &merged);
    MPI_Comm_split(merged, is_child ? 2 : rank, 0, &local);
    if (!is_child) {
        MPI_Intercomm_create(rank == 0 ? local : MPI_COMM_SELF, 0, MPI_COMM_WORLD, 1 - rank, 7, &bridge);
        MPI_Intercomm_merge(bridge, rank, &joined);
        MPI_Barrier(joined);
        MPI_Comm_free(&joined);
        MPI_Comm_free(&bridge);
    }
    MPI_Comm_free(&local);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&spawned);
    MPI_Finalize();
    return 0;
}
