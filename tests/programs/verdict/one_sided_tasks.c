/* ranks: 3; expect: differ
 * The ranks share a task counter whose update is not atomic, so tasks are done more than once. */
#include "../test.h"

int main(int argc, char **argv)
{
    int *counter, task, completed = 0, total;
    MPI_Win window;
    init_mpi(&argc, &argv);
    MPI_Win_allocate(sizeof *counter, sizeof *counter, MPI_INFO_NULL, WORLD, &counter, &window);
    *counter = 0;
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(0, window);
    for (;; completed++) {
        MPI_Fetch_and_op(NULL, &task, MPI_INT, 0, 0, MPI_NO_OP, window);
        MPI_Win_flush(0, window);
        if (++task > 100)
            break;
        sleep_ms(task % 2);
        MPI_Accumulate(&task, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_REPLACE, window);
        MPI_Win_flush(0, window);
    }
    MPI_Win_unlock_all(window);
    MPI_Reduce(&completed, &total, 1, MPI_INT, MPI_SUM, 0, WORLD);
    if (rank == 0)
        printf("tasks completed %d\n", total);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
