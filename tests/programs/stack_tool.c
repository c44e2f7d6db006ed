/* A profiling tool that counts the receives and sends that it sees. With -DLOADER it is instead a
 * small PnMPI: it loads $MODULE with local scope, passes it the program's calls and its arguments,
 * and counts what the module passes down under the X names. */
#include "test.h"
#include <dlfcn.h>

static int receive_count, send_count;

#ifdef LOADER
#define BELOW(name) XMPI_##name
static void *module;

__attribute__((constructor)) static void load_module(void)
{
    module = dlopen(getenv("MODULE"), RTLD_LAZY);
    ((void (*)(void))dlsym(module, "PNMPI_RegistrationPoint"))();
}

const char *PNMPI_Service_GetArgumentSelf(const char *key)
{
    return getenv(equals(key, "seed") ? "ARGUMENT_SEED" : "ARGUMENT_CONFIG");
}

#define ABOVE(name, parameters, arguments) \
    int MPI_##name parameters { return ((int (*) parameters)dlsym(module, "MPI_" #name)) arguments; }
ABOVE(Init, (int *argc, char ***argv), (argc, argv))
ABOVE(Finalize, (void), ())
ABOVE(Barrier, (MPI_Comm comm), (comm))
ABOVE(Send, (const void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm),
      (buffer, count, type, peer, tag, comm))
ABOVE(Recv, (void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
                MPI_Status *status),
      (buffer, count, type, peer, tag, comm, status))
#else
#define BELOW(name) MPI_##name
#endif

int BELOW(Init)(int *argc, char ***argv)
{
    return PMPI_Init(argc, argv);
}

int BELOW(Send)(const void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm)
{
    send_count++;
    return PMPI_Send(buffer, count, type, peer, tag, comm);
}

int BELOW(Recv)(void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
                MPI_Status *status)
{
    receive_count++;
    return PMPI_Recv(buffer, count, type, peer, tag, comm, status);
}

int BELOW(Finalize)(void)
{
    PMPI_Comm_rank(WORLD, &rank);
    fprintf(stderr, "tool: rank %d made %d receives and %d sends\n", rank, receive_count, send_count);
    return PMPI_Finalize();
}
