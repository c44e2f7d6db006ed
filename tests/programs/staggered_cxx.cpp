// ranks: 4; expect: differ
// Rank 0 prints the order in which it receives from senders that start 2 ms apart. With an argument,
// its error handler first throws, which has to unwind through the layer.
#include <mpi.h>

#include <chrono>
#include <iostream>
#include <stdexcept>
#include <thread>

static void raise(MPI_Comm *, int *, ...) { throw std::runtime_error("refused"); }

static int receive(int count)
{
    int value = -1;
    MPI_Recv(&value, count, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return value;
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc > 1) {
        MPI_Errhandler handler;
        MPI_Comm_create_errhandler(raise, &handler);
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
        try {
            receive(-1);
            return 1;
        } catch (const std::runtime_error &) {
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 1; rank == 0 && i < size; i++)
        std::cout << receive(1) << (i + 1 < size ? ' ' : '\n');
    if (rank > 0) {
        std::this_thread::sleep_for(std::chrono::milliseconds(2 * rank));
        MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
