/* ranks: 2; expect: clean
 * A correct program with no wildcard, and with the source of nondeterminism that argv[1] names. */
#include "../test.h"
#include <unistd.h>

static void use_window(const char *mode)
{
    int *memory, value = 1, is_done = 0, peer = 1 - rank;
    MPI_Win window;
    MPI_Group world, group;
    (equals(mode, "shared-window") ? MPI_Win_allocate_shared : MPI_Win_allocate)(
        sizeof value, sizeof value, MPI_INFO_NULL, WORLD, &memory, &window);
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 1, &peer, &group);
    MPI_Win_post(group, 0, window);
    MPI_Win_start(group, 0, window);
    if (equals(mode, "put"))
        MPI_Put(&value, 1, MPI_INT, peer, 0, 1, MPI_INT, window);
    if (equals(mode, "get"))
        MPI_Get(&value, 1, MPI_INT, peer, 0, 1, MPI_INT, window);
    MPI_Win_complete(window);
    while (equals(mode, "win-test") && !is_done)
        MPI_Win_test(window, &is_done);
    if (!is_done)
        MPI_Win_wait(window);
    MPI_Win_free(&window);
    if (equals(mode, "put") && rank == 0)
        printf("process %d\n", getpid());
}

static void use_files(int is_shared)
{
    char path[32];
    snprintf(path, sizeof path, "data-%d", is_shared ? 0 : rank);
    if (rank == 0 || !is_shared)
        fclose(fopen(path, "w"));
    MPI_Barrier(WORLD);
    CHECK(access(path, R_OK) == 0);
}

int main(int argc, char **argv)
{
    int value = 0, has_arrived = 0;
    MPI_Request request;
    MPI_File file;
    init_mpi(&argc, &argv);
    if (equals(argv[1], "pending")) {
        MPI_Irecv(&value, 1, MPI_INT, 1 - rank, 0, WORLD, &request);
        MPI_Send(&has_arrived, 1, MPI_INT, 1 - rank, 0, WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (equals(argv[1], "mpi-file")) {
        MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
        MPI_File_close(&file);
    } else if (strstr(argv[1], "-file")) {
        use_files(equals(argv[1], "shared-file"));
#if MPI_VERSION >= 4
    } else if (equals(argv[1], "partitioned")) {
        if (rank == 0)
            MPI_Psend_init(&value, 1, 1, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &request);
        else
            MPI_Precv_init(&value, 1, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &request);
        MPI_Start(&request);
        if (rank == 0)
            MPI_Pready(0, request);
        while (rank == 1 && !has_arrived)
            MPI_Parrived(request, 0, &has_arrived);
        MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
        MPI_Request_free(&request);
#endif
    } else {
        use_window(argv[1]);
    }
    return MPI_Finalize();
}
