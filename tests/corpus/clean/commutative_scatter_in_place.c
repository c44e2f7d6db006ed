/* ranks: 4; expect: clean
 * A truly commutative user operation on a type with gaps and a lower bound gives the same answer
 * in any order, in each form of reduction, in place or not, and leaves the gaps alone. */
#include "../../programs/test.h"

typedef struct { int gap, value, tail; } Cell;

static void add(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((Cell *)right)[i].value += ((Cell *)left)[i].value;
}

int main(int argc, char **argv)
{
    const int counts[] = { 1, 0, 2, 1 }, firsts[] = { 0, 1, 1, 3 }, one = 1;
    MPI_Datatype shifted, cell;
    MPI_Op op;
    init_mpi(&argc, &argv);
    MPI_Type_create_indexed_block(1, 1, &one, MPI_INT, &shifted);
    MPI_Type_create_resized(shifted, 0, sizeof(Cell), &cell);
    MPI_Type_commit(&cell);
    MPI_Op_create(add, 1, &op);
    for (int form = 0; form < 8; form++) {
        Cell in[4], out[4];
        int in_place = form % 2 && (form / 2 != 0 || rank == 2), first = 0, count = 4;
        for (int i = 0; i < 4; i++)
            in[i] = out[i] = (Cell){ -1, (i + 1) << (4 * rank), -1 };
        const void *from = in_place ? MPI_IN_PLACE : in;
        if (form / 2 == 0)
            MPI_Reduce(from, out, 4, cell, op, 2, WORLD), count = rank == 2 ? 4 : 0;
        else if (form / 2 == 1)
            MPI_Allreduce(from, out, 4, cell, op, WORLD);
        else if (form / 2 == 2)
            MPI_Reduce_scatter_block(from, out, 1, cell, op, WORLD), first = rank, count = 1;
        else
            MPI_Reduce_scatter(from, out, counts, cell, op, WORLD), first = firsts[rank],
            count = counts[rank];
        for (int i = 0; i < count; i++)
            CHECK(out[i].value == (first + i + 1) * 0x1111 && out[i].gap == -1);
    }
    if (rank == 0)
        puts("8 reductions agree");
    MPI_Finalize();
    return 0;
}
