/* ranks: 3; expect: clean
 * Callbacks call MPI: an error handler joins a barrier that the others call directly, after a bad
 * argument and after a truncation. And the delete callback of MPI_COMM_SELF sends, inside
 * MPI_Finalize, what rank 0 is waiting for. */
#include "../../programs/test.h"

static void meet(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    MPI_Barrier(WORLD);
}

static int sign_off(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)key, (void)value, (void)extra;
    return MPI_Ssend(&rank, 1, MPI_INT, 0, 0, WORLD);
}

int main(int argc, char **argv)
{
    int key, value, sum = 0;
    MPI_Errhandler handler;
    init_mpi(&argc, &argv);
    MPI_Comm_create_errhandler(meet, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    if (rank == 0) {
        MPI_Recv(&value, -1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(&value, 1, MPI_INT, 1, 1, WORLD, MPI_STATUS_IGNORE);
        for (int i = 1; i < size; i++, sum += value)
            MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
        printf("sum %d\n", sum);
    } else {
        MPI_Barrier(WORLD);
        if (rank == 1)
            MPI_Send((int[]){ 1, 2 }, 2, MPI_INT, 0, 1, WORLD);
        MPI_Barrier(WORLD);
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sign_off, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    }
    MPI_Finalize();
    return 0;
}
