/* ranks: 2; expect: clean
 * Rank 0 prints the error class, the handler that heard of it, and the status, for faulty calls
 * and for truncation through each way of completing a receive. None of it may change. */
#include "../../programs/test.h"

static MPI_Comm comm;
static int heard_on_comm, heard_elsewhere;

static void listen_to(MPI_Comm *where, int *code, ...)
{
    (void)code;
    *(*where == comm ? &heard_on_comm : &heard_elsewhere) += 1;
}

static void show(const char *what, int code, const MPI_Status *status)
{
    int class;
    MPI_Error_class(code, &class);
    printf("%s: class %d, heard %d+%d", what, class, heard_on_comm, heard_elsewhere);
    if (status)
        printf(", source %d, tag %d", status->MPI_SOURCE, status->MPI_TAG);
    puts("");
    heard_on_comm = heard_elsewhere = 0;
}

static void faulty_arguments(void)
{
    int x = 0, flag;
    MPI_Status s;
    MPI_Request r;
    show("count", MPI_Recv(&x, -1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &s), NULL);
    show("type", MPI_Recv(&x, 1, MPI_DATATYPE_NULL, MPI_ANY_SOURCE, 0, comm, &s), NULL);
    show("source", MPI_Recv(&x, 1, MPI_INT, 99, 0, comm, &s), NULL);
    show("tag", MPI_Recv(&x, 1, MPI_INT, MPI_ANY_SOURCE, -77, comm, &s), NULL);
    show("comm", MPI_Recv(&x, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_NULL, &s), NULL);
    show("irecv count", MPI_Irecv(&x, -1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &r), NULL);
    show("send count", MPI_Send(&x, -1, MPI_INT, 1, 0, comm), NULL);
    show("send type", MPI_Isend(&x, 1, MPI_DATATYPE_NULL, 1, 0, comm, &r), NULL);
    show("send dest", MPI_Send(&x, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm), NULL);
    show("probe tag", MPI_Iprobe(MPI_ANY_SOURCE, -77, comm, &flag, &s), NULL);
    show("sendrecv", MPI_Sendrecv(&x, 1, MPI_INT, 1, 0, &flag, -1, MPI_INT, 1, 0, comm, &s), NULL);
    show("barrier", MPI_Barrier(MPI_COMM_NULL), NULL);
}

enum { RECV, SENDRECV, WAIT, TEST, WAITALL, WAITANY, WAITSOME, TESTANY, WAYS };

static void truncation(int way)
{
    int x[2], index = -1, flag = 0, code = MPI_SUCCESS;
    MPI_Status s = { 0 };
    MPI_Request r;
    if (way >= WAIT)
        MPI_Irecv(x, 1, MPI_INT, MPI_ANY_SOURCE, way, comm, &r);
    MPI_Barrier(comm);
    if (way == RECV)
        code = MPI_Recv(x, 1, MPI_INT, MPI_ANY_SOURCE, way, comm, &s);
    else if (way == SENDRECV)
        code = MPI_Sendrecv(x, 0, MPI_INT, MPI_PROC_NULL, 0, x + 1, 1, MPI_INT, MPI_ANY_SOURCE, way,
                            comm, &s);
    else if (way == WAIT)
        code = MPI_Wait(&r, &s);
    else if (way == WAITALL)
        code = MPI_Waitall(1, &r, &s);
    else if (way == WAITANY)
        code = MPI_Waitany(1, &r, &index, &s);
    else if (way == WAITSOME)
        code = MPI_Waitsome(1, &r, &flag, &index, &s);
    while (way == TEST && !flag && code == MPI_SUCCESS)
        code = MPI_Test(&r, &flag, &s);
    while (way == TESTANY && !flag && code == MPI_SUCCESS)
        code = MPI_Testany(1, &r, &index, &flag, &s);
    printf("way %d, index %d, freed %d, ", way, index, way >= WAIT && r == MPI_REQUEST_NULL);
    show("truncation", code, &s);
}

int main(int argc, char **argv)
{
    int two[2] = { 0 };
    MPI_Errhandler handler;
    init_mpi(&argc, &argv);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(listen_to, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    if (rank == 0)
        faulty_arguments();
    for (int way = 0; way < WAYS; way++) {
        if (rank == 0) {
            truncation(way);
        } else {
            MPI_Barrier(comm);
            MPI_Send(two, 2, MPI_INT, 0, way, comm);
        }
    }
    MPI_Finalize();
    return 0;
}
