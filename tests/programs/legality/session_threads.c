/* ranks: 2; expect: clean
 * The world model has MPI_THREAD_SINGLE or FUNNELED, and a session has MPI_THREAD_MULTIPLE.
 * Threads exchange messages on the session's communicator. With an argument the session starts first. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static MPI_Comm communicator;

static void *exchange_messages(void *argument)
{
    int rank, tag = (int)(long)argument, value;
    MPI_Comm_rank(communicator, &rank);
    for (int step = 0; step < 20000; step++) {
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Irecv(&value, 1, MPI_INT, 1 - rank, tag, communicator, &requests[0]);
        MPI_Isend(&step, 1, MPI_INT, 1 - rank, tag, communicator, &requests[1]);
        MPI_Waitall(2, requests, statuses);
        if (value != step) MPI_Abort(communicator, 9);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    int provided, length = 64, found;
    char level[64] = "";
    MPI_Info info, session_info;
    MPI_Session session;
    MPI_Group group;
    pthread_t threads[2];
    if (argc == 1) MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "MPI_THREAD_MULTIPLE");
    MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &session);
    if (argc > 1) MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Session_get_info(session, &session_info);
    MPI_Info_get_string(session_info, "thread_level", &length, level, &found);
    MPI_Query_thread(&provided);
    fprintf(stderr, "world level %d, session level %s\n", provided, level);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "threads", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &communicator);
    if (strcmp(level, "MPI_THREAD_MULTIPLE") == 0) {
        for (long tag = 0; tag < 2; tag++) pthread_create(&threads[tag], NULL, exchange_messages, (void *)tag);
        for (int tag = 0; tag < 2; tag++) pthread_join(threads[tag], NULL);
    }
    MPI_Comm_free(&communicator);
    MPI_Group_free(&group);
    MPI_Info_free(&session_info);
    MPI_Info_free(&info);
    MPI_Session_finalize(&session);
    MPI_Finalize();
    return 0;
}
