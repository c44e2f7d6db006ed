/* ranks: 3; expect: wrong
 * A race whose output, source line and file name all look like markup. */
#include "test.h"

static int receive_from_any(void);

int main(int argc, char **argv)
{
    int first = 1, second;
    init_mpi(&argc, &argv);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        first = receive_from_any();
        MPI_Recv(&second, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
        puts("</pre><script>document.title='ran'</script> {{data}} &amp;");
    } else {
        sleep_ms(50 * (rank - 1));
        MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD); /* </script><!--<script> */
    }
    MPI_Finalize();
    return first != 1;
}

#line 1 "<img src=x onerror=document.title='ran'>.c"
static int receive_from_any(void)
{
    int value;
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    return value;
}
