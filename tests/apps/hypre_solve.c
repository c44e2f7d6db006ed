/* Solves a 2D Laplacian, whose solution is all ones, with conjugate gradients and BoomerAMG.
 * Each rank assembles the rows of the next one, so that hypre has to find out who sends to whom. */
#include <HYPRE.h>
#include <HYPRE_krylov.h>
#include <HYPRE_parcsr_ls.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>

enum { SIDE = 64, ROWS = SIDE * SIDE };

static HYPRE_BigInt get_first_row(int rank, int ranks) { return rank * ROWS / ranks; }

static HYPRE_IJVector create_vector(HYPRE_BigInt first, HYPRE_BigInt last)
{
    HYPRE_IJVector vector;
    HYPRE_IJVectorCreate(MPI_COMM_WORLD, first, last, &vector);
    HYPRE_IJVectorSetObjectType(vector, HYPRE_PARCSR);
    HYPRE_IJVectorInitialize(vector);
    return vector;
}

static void add_row(HYPRE_IJMatrix matrix, HYPRE_IJVector rhs, HYPRE_BigInt row)
{
    const HYPRE_BigInt neighbours[] = {row - SIDE, row + SIDE, row % SIDE ? row - 1 : -1,
                                       (row + 1) % SIDE ? row + 1 : -1};
    HYPRE_BigInt columns[5] = {row};
    double values[5] = {4, -1, -1, -1, -1};
    HYPRE_Int count = 1;
    for (int i = 0; i < 4; i++)
        if (neighbours[i] >= 0 && neighbours[i] < ROWS)
            columns[count++] = neighbours[i];
    double sum = 5 - count;
    HYPRE_IJMatrixAddToValues(matrix, 1, &count, &row, columns, values);
    HYPRE_IJVectorAddToValues(rhs, 1, &row, &sum);
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    HYPRE_Init();

    const HYPRE_BigInt first = get_first_row(rank, ranks), last = get_first_row(rank + 1, ranks) - 1;
    HYPRE_IJMatrix matrix;
    HYPRE_IJMatrixCreate(MPI_COMM_WORLD, first, last, first, last, &matrix);
    HYPRE_IJMatrixSetObjectType(matrix, HYPRE_PARCSR);
    HYPRE_IJMatrixInitialize(matrix);
    HYPRE_IJVector rhs = create_vector(first, last), solution = create_vector(first, last);
    const int next = (rank + 1) % ranks;
    for (HYPRE_BigInt row = get_first_row(next, ranks); row < get_first_row(next + 1, ranks); row++)
        add_row(matrix, rhs, row);
    HYPRE_IJMatrixAssemble(matrix);
    HYPRE_IJVectorAssemble(rhs);
    HYPRE_IJVectorAssemble(solution);

    void *a, *b, *x;
    HYPRE_IJMatrixGetObject(matrix, &a);
    HYPRE_IJVectorGetObject(rhs, &b);
    HYPRE_IJVectorGetObject(solution, &x);
    HYPRE_Solver cg, amg;
    HYPRE_BoomerAMGCreate(&amg);
    HYPRE_BoomerAMGSetTol(amg, 0);
    HYPRE_BoomerAMGSetMaxIter(amg, 1);
    HYPRE_ParCSRPCGCreate(MPI_COMM_WORLD, &cg);
    HYPRE_ParCSRPCGSetTol(cg, 1e-12);
    HYPRE_ParCSRPCGSetPrecond(cg, HYPRE_BoomerAMGSolve, HYPRE_BoomerAMGSetup, amg);
    HYPRE_ParCSRPCGSetup(cg, a, b, x);
    HYPRE_ParCSRPCGSolve(cg, a, b, x);

    int wrong = HYPRE_GetError() != 0;
    for (HYPRE_BigInt row = first; row <= last; row++) {
        double value;
        HYPRE_IJVectorGetValues(solution, 1, &row, &value);
        wrong += !(fabs(value - 1) < 1e-8);
    }
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d of %d unknowns are wrong\n", wrong, ROWS);
    HYPRE_Finalize();
    MPI_Finalize();
    return wrong != 0;
}
