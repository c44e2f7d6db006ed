/* ranks: 2; expect: clean
 * One strided message that takes long to transfer. argv[1] says how it is received, and argv[2]
 * gives its size in MiB. No rank does anything else meanwhile, and that is no deadlock. */
#include "../test.h"

int main(int argc, char **argv)
{
    MPI_Datatype type;
    MPI_Request request;
    MPI_Message message;
    init_mpi(&argc, &argv);
    size_t byte_count = (size_t)atoi(argv[2]) << 20;
    char *buffer = calloc(byte_count, 2);
    MPI_Type_vector(byte_count / 2, 2, 4, MPI_CHAR, &type);
    MPI_Type_commit(&type);
    if (rank == 0) {
        MPI_Send(buffer, 1, type, 1, 0, WORLD);
        MPI_Send(NULL, 0, MPI_INT, 1, 1, WORLD);
    } else {
        if (equals(argv[1], "imrecv")) {
            MPI_Mprobe(0, 0, WORLD, &message, MPI_STATUS_IGNORE);
            MPI_Imrecv(buffer, 1, type, &message, &request);
        } else {
            MPI_Irecv(buffer, 1, type, equals(argv[1], "wildcard") ? MPI_ANY_SOURCE : 0, 0, WORLD, &request);
        }
        if (equals(argv[1], "freed"))
            MPI_Request_free(&request);
        if (equals(argv[1], "wait"))
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Recv(NULL, 0, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(WORLD);
    MPI_Type_free(&type);
    return MPI_Finalize();
}
