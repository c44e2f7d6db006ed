/* ranks: 3; expect: clean
 * The datatype of pending wildcard receives and sends is freed, and another takes its handle and
 * memory, before they complete. */
#include "../../programs/test.h"

int main(int argc, char **argv)
{
    int data[2][8] = { { 0 } }, sent[8] = { 1, 9, 2, 9, 3, 9, 4, 9 };
    MPI_Datatype evens, decoy;
    MPI_Request requests[2] = { MPI_REQUEST_NULL, MPI_REQUEST_NULL };
    init_mpi(&argc, &argv);
    MPI_Type_vector(4, 1, 2, MPI_INT, &evens);
    MPI_Type_commit(&evens);
    for (int i = 0; rank == 0 && i < 2; i++) {
        MPI_Recv_init(data[i], 1, evens, MPI_ANY_SOURCE, 0, WORLD, &requests[i]);
        MPI_Start(&requests[i]);
    }
    if (rank > 0)
        MPI_Isend(sent, 1, evens, 0, 0, WORLD, requests);
    MPI_Type_free(&evens);
    CHECK(evens == MPI_DATATYPE_NULL);
    MPI_Type_contiguous(4, MPI_INT, &decoy);
    MPI_Type_commit(&decoy);
    MPI_Barrier(WORLD);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; rank == 0 && i < 16; i++)
        CHECK(data[i / 8][i % 8] == (i % 2 ? 0 : i % 8 / 2 + 1));
    if (rank == 0)
        puts("the stride was kept");
    MPI_Finalize();
    return 0;
}
