/* A replacement for libjitter.so with one fault: a wildcard receive reports the wrong tag. */
#include <mpi.h>

int MPI_Recv(void *buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
             MPI_Status *status)
{
    int code = PMPI_Recv(buffer, count, type, source, tag, comm, status);
    if (source == MPI_ANY_SOURCE && status != MPI_STATUS_IGNORE)
        status->MPI_TAG++;
    return code;
}
