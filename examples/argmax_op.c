/* ranks: 4; expect: check
 * A user operation needs no change to be checked. This arg-max has no tie-break. No two loads tie
 * in this run, so its result is correct, but on a tie it would depend on the order of reduction. */
#include <mpi.h>
#include <stdio.h>

struct rank_load {
    double load;
    int rank;
};

static void keep_busiest(void *in, void *inout, int *length, MPI_Datatype *type)
{
    struct rank_load *left = (struct rank_load *)in, *right = (struct rank_load *)inout;
    (void)type;
    for (int i = 0; i < *length; i++)
        if (left[i].load > right[i].load)
            right[i] = left[i];
}

int main(int argc, char **argv)
{
    struct rank_load local, global;
    MPI_Op op;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &local.rank);
    local.load = 0.5 + local.rank * 3 % 4;
    MPI_Op_create(keep_busiest, 1, &op);
    MPI_Reduce(&local, &global, 1, MPI_DOUBLE_INT, op, 0, MPI_COMM_WORLD);
    if (local.rank == 0)
        printf("rank %d is busiest\n", global.rank);
    MPI_Op_free(&op);
    MPI_Finalize();
    return 0;
}
