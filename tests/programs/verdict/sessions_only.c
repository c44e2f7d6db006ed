/* ranks: 3; expect: wrong
 * The race on a session's communicator, with no MPI_Init. It needs MPI 4. */
#include "race.h"

int main(void)
{
    MPI_Session session;
    MPI_Group group;
    MPI_Comm communicator;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "race", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &communicator);
    MPI_Comm_rank(communicator, &rank);
    receive_in_any_order(communicator);
    MPI_Comm_free(&communicator);
    MPI_Group_free(&group);
    return MPI_Session_finalize(&session);
}
