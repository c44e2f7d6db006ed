/* ranks: 3; expect: differ
 * Rank 0 prints or writes what argv[1] says. The modes named `clean-*` do not depend on order. */
#include "race.h"

static void write_result(const char *mode, int value)
{
    FILE *file = fopen("result.txt", mode);
    fprintf(file, "converged %d\n", value);
    fclose(file);
}

int main(int argc, char **argv)
{
    init_mpi(&argc, &argv);
    const char *mode = rank == 0 ? argv[1] : "";
    MPI_Barrier(WORLD);
    double start_time = MPI_Wtime();
    int first = receive_in_any_order(WORLD);
    double elapsed = MPI_Wtime() - start_time;
    if (equals(mode, "timed"))
        printf("energy %.9f\n", 1000.0 * first + elapsed * 1e-3);
    if (equals(mode, "table"))
        printf("%.6f\n%.6f\n", (double)first, elapsed);
    if (equals(mode, "stale") && first == 1)
        write_result("w", 42);
    if (equals(mode, "append"))
        write_result("a", first);
    if (equals(mode, "clean-append"))
        write_result("a", 42);
    if (equals(mode, "clean-coarse")) {
        /* The work that is left depends on the order, and the result does not. */
        sleep_ms(first == 1 ? 30 : 130);
        printf("sum 3 in %.1f s\n", MPI_Wtime() - start_time);
    }
    return MPI_Finalize();
}
