/* ranks: 1; expect: wrong
 * A send buffer is misused before MPI_Wait, as argv[1] says. `late` first fills the trace. */
#include "../test.h"
#include <malloc.h>
#include <sys/mman.h>

int main(int argc, char **argv)
{
    enum { LENGTH = 1 << 20 };
    int incoming;
    MPI_Request request;
    init_mpi(&argc, &argv);
    int *buffer = mmap(NULL, LENGTH, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *block = NULL;
    if (equals(argv[1], "trim")) {
        /* The end of a large block at the top of the heap, which free returns to the kernel. */
        mallopt(M_MMAP_MAX, 0);
        block = calloc(64, LENGTH);
        buffer = (int *)(block + 63 * LENGTH);
    }
    for (int step = 0; equals(argv[1], "late") && step < 300000; step++)
        MPI_Sendrecv(buffer, 1, MPI_INT, 0, 0, &incoming, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Isend(buffer, 1, MPI_INT, 0, 1, MPI_COMM_SELF, &request); /* the faulty send */
    MPI_Recv(&incoming, 1, MPI_INT, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    if (equals(argv[1], "unmap"))
        munmap(buffer, LENGTH);
    else if (equals(argv[1], "protect"))
        mprotect(buffer, LENGTH, PROT_NONE);
    else if (block)
        free(block), malloc_trim(0);
    else
        *buffer = 7;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
