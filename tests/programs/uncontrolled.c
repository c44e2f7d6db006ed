/* ranks: 3; expect: clean
 * Nondeterminism that jitter does not control. The argument names the kind. */
#include "test.h"

static int use_atomics(void)
{
    int *counter, one = 1, ticket, sum;
    MPI_Win window;
    MPI_Win_allocate(sizeof *counter, sizeof *counter, MPI_INFO_NULL, WORLD, &counter, &window);
    *counter = 0;
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Fetch_and_op(&one, &ticket, MPI_INT, 0, 0, MPI_SUM, window);
    MPI_Win_unlock(0, window);
    MPI_Allreduce(&ticket, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Win_free(&window);
    return sum;
}

static int use_shared_file_pointer(void)
{
    int all[3] = { 0 }, mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    MPI_File file;
    CHECK(MPI_File_open(WORLD, "shared.tmp", mode, MPI_INFO_NULL, &file) == MPI_SUCCESS);
    MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_sync(file);
    MPI_File_read_at(file, 0, all, 3, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    return all[0] + all[1] + all[2];
}

/* Adds up the ranks of `comm` at its rank 0. */
static int sum_ranks(MPI_Comm comm)
{
    int comm_rank, count, value, sum = 0;
    MPI_Comm_rank(comm, &comm_rank);
    MPI_Comm_size(comm, &count);
    MPI_Barrier(comm);
    for (int i = 1; comm_rank == 0 && i < count; i++, sum += value)
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    if (comm_rank > 0)
        MPI_Send(&comm_rank, 1, MPI_INT, 0, 0, comm);
    MPI_Bcast(&sum, 1, MPI_INT, 0, comm);
    return sum;
}

static int use_spawn(char **argv)
{
    MPI_Comm parent, other, merged;
    MPI_Comm_get_parent(&parent);
    other = parent;
    if (parent == MPI_COMM_NULL)
        MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, WORLD, &other, MPI_ERRCODES_IGNORE);
    else
        rank = -1;
    MPI_Intercomm_merge(other, rank < 0, &merged);
    int sum = sum_ranks(merged);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&other);
    return sum - 3;
}

static int use_session(void)
{
    int sum = 3;
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    sum = sum_ranks(comm);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
#endif
    return sum;
}

int main(int argc, char **argv)
{
    const char *kind = argv[1];
    int uses_world_model = !equals(kind, "only-session");
    if (uses_world_model)
        init_mpi(&argc, &argv);
    int sum = equals(kind, "atomics") ? use_atomics()
              : equals(kind, "file")  ? use_shared_file_pointer()
              : equals(kind, "spawn") ? use_spawn(argv)
                                  : use_session();
    if (rank == 0)
        printf("sum %d\n", sum);
    return uses_world_model ? MPI_Finalize() : 0;
}
