/* ranks: 3; expect: wrong
 * Each launch leaves state.dat. With `refuse`, a launch that finds it fails. With `checkpoint`, it
 * skips a race that fails if rank 2 is matched first. */
#include "race.h"
#include <unistd.h>

int main(int argc, char **argv)
{
    init_mpi(&argc, &argv);
    int has_state = access("state.dat", F_OK) == 0, first = 0;
    MPI_Barrier(WORLD);
    if (equals(argv[1], "refuse") || !has_state)
        first = receive_in_any_order(WORLD);
    if (rank == 0)
        fclose(fopen("state.dat", "w"));
    MPI_Finalize();
    return equals(argv[1], "refuse") ? has_state : first == 2;
}
