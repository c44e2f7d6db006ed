/* ranks: 3; expect: crash
 * Rank 0 fails as argv[1] says: if rank 2 is matched first, or as argv[2] says. */
#include "race.h"
#include <signal.h>

static void run_livelock(int is_stuck)
{
    /* The ranks keep exchanging messages, and never agree to stop. */
    do {
        MPI_Bcast(&is_stuck, 1, MPI_INT, 0, WORLD);
        MPI_Sendrecv_replace(&size, 1, MPI_INT, (rank + 1) % 3, 1, (rank + 2) % 3, 1, WORLD, MPI_STATUS_IGNORE);
    } while (is_stuck);
}

int main(int argc, char **argv)
{
    init_mpi(&argc, &argv);
    const char *mode = argv[1], *condition = argc > 2 ? argv[2] : "";
    if (rank == 0 && equals(condition, "at-start"))
        raise(SIGSEGV);
    MPI_Barrier(WORLD);
    int first = receive_in_any_order(WORLD);
    int fails = rank == 0 && (equals(condition, "always") || first == (equals(condition, "natively") ? 1 : 2));
    if (equals(mode, "random"))
        fails = rank == 0 && draw_randomly(atoi(condition));
    if (equals(mode, "livelock"))
        run_livelock(fails);
    if (fails && equals(mode, "abort0"))
        MPI_Abort(WORLD, 0);
    if (fails && equals(mode, "abort256"))
        MPI_Abort(WORLD, 256);
    if (fails && equals(mode, "exit0"))
        exit(0);
    if (fails && equals(mode, "kill"))
        raise(SIGKILL);
    if (fails && equals(mode, "segv"))
        raise(SIGSEGV);
    while (fails && equals(mode, "sleep"))
        sleep_ms(1000);
    if (fails && equals(mode, "poll")) {
        MPI_Request request;
        MPI_Irecv(&first, 1, MPI_INT, 1, 0, WORLD, &request);
        for (int is_done = 0; !is_done; sleep_ms(1))
            MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    if (fails && equals(mode, "late-segv"))
        raise(SIGSEGV);
    return fails && (equals(mode, "status") || equals(mode, "random"));
}
