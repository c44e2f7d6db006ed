/* ranks: 2; expect: clean
 * A signal handler calls sem_post (async-signal-safe), and the thread that it wakes sends. */
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

static sem_t semaphore;

static void handle_alarm(int number)
{
    (void)number;
    sem_post(&semaphore);
}

static void *send_after_signal(void *argument)
{
    while (sem_wait(&semaphore) != 0) {}
    MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    return argument;
}

int main(int argc, char **argv)
{
    int rank, provided;
    pthread_t thread;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        sem_init(&semaphore, 0, 0);
        signal(SIGALRM, handle_alarm);
        pthread_create(&thread, NULL, send_after_signal, NULL);
        alarm(2);
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        pthread_join(thread, NULL);
    } else {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
