/* Libraries that interpose between libjitter.so and the MPI.
 *   IO_PROFILER    defines the profiling names too, as Darshan does
 *   FAILING_IRECV  fails every MPI_Irecv
 *   EXTENSION      adds a function that takes a request and bypasses every tool */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

#ifdef IO_PROFILER
int MPI_Init(int *argc, char ***argv)
{
    int (*init)(int *, char ***) = dlsym(RTLD_NEXT, "PMPI_Init");
    return init(argc, argv);
}

int PMPI_Init(int *argc, char ***argv)
{
    return MPI_Init(argc, argv);
}

int MPI_Finalize(void)
{
    int (*finalize)(void) = dlsym(RTLD_NEXT, "PMPI_Finalize");
    PMPI_Barrier(MPI_COMM_WORLD);
    fputs("the profiler wrote its log\n", stderr);
    return finalize();
}

int PMPI_Finalize(void)
{
    return MPI_Finalize();
}
#endif

#ifdef FAILING_IRECV
int MPI_Irecv(void *buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm communicator,
              MPI_Request *request)
{
    (void)buffer, (void)count, (void)type, (void)source, (void)tag, (void)communicator, (void)request;
    return MPI_ERR_NO_MEM;
}
#endif

#ifdef EXTENSION
int MPIX_Mock_wait(MPI_Request *request)
{
    return PMPI_Wait(request, MPI_STATUS_IGNORE);
}
#endif
