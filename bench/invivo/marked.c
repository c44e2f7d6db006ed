/* Times JITTER_TEST against a baseline. Each scenario prints both times for each round.
 *     unsampled          ns per loop step: without, and with a test that is never sampled
 *     stall MIB          us in fork(), and in a sampled test, with that much dirty memory
 *     overhead MIB       s for the steps of a stencil: without, and with a test in each step */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../c-headers/jitter.h"

static double *cells;
static size_t cell_count;
static int rank;

static int check_first_cell(void *state)
{
    return !(*(double *)state < 1e300);
}

static void print_result(double baseline, double marked)
{
    if (rank == 0)
        printf("result %g %g\n", baseline, marked);
}

static void time_unsampled(void)
{
    const long step_count = 20000000;
    for (int round = 0; round < 15; round++) {
        double start_time = MPI_Wtime();
        for (long i = 0; i < step_count; i++)
            __asm__ volatile("" ::: "memory");
        double split_time = MPI_Wtime();
        for (long i = 0; i < step_count; i++) {
            __asm__ volatile("" ::: "memory");
            JITTER_TEST("unsampled", check_first_cell, cells);
        }
        print_result((split_time - start_time) * 1e9 / step_count,
                     (MPI_Wtime() - split_time) * 1e9 / step_count);
    }
}

/* Pages that are still write-protected from the last fork would make the next one cheaper. */
static void dirty_pages(void)
{
    usleep(5000 + cell_count / 500);
    for (size_t i = 0; i < cell_count; i += 512)
        cells[i] += 1;
}

static void time_stall(void)
{
    for (int round = 0; round < 61; round++) {
        dirty_pages();
        double start_time = MPI_Wtime();
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        double baseline = MPI_Wtime() - start_time;
        waitpid(child, NULL, 0);
        dirty_pages();
        start_time = MPI_Wtime();
        JITTER_TEST("stall", check_first_cell, cells);
        print_result(baseline * 1e6, (MPI_Wtime() - start_time) * 1e6);
    }
}

/* Writes one slice of the memory, and then synchronizes the ranks. */
static void run_step(long step_index)
{
    const size_t slice_length = 1 << 16;
    double *slice = cells + step_index % (cell_count / slice_length) * slice_length, sum = 0;
    for (size_t i = 1; i < slice_length; i++)
        sum += slice[i] = 0.5 * (slice[i] + slice[i - 1]);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

/* The overhead budget also accrues in the baseline loop, and is spent in the marked loop. The
 * overhead is therefore the difference between the loops, divided by twice the baseline. */
static void time_overhead(void)
{
    const long step_count = 1000;
    for (int round = 0; round < 31; round++) {
        double start_time = MPI_Wtime();
        for (long i = 0; i < step_count; i++)
            run_step(i);
        double split_time = MPI_Wtime();
        for (long i = 0; i < step_count; i++) {
            run_step(i);
            JITTER_TEST("overhead", check_first_cell, cells);
        }
        print_result(split_time - start_time, MPI_Wtime() - split_time);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    cell_count = (size_t)(argc > 2 ? atoi(argv[2]) : 1) << 17;
    cells = malloc(cell_count * sizeof *cells);
    for (size_t i = 0; i < cell_count; i++)
        cells[i] = 1 + i % 7;
    const char *scenario = argc > 1 ? argv[1] : "";
    void (*run_scenario)(void) = strcmp(scenario, "stall") == 0      ? time_stall
                                 : strcmp(scenario, "overhead") == 0 ? time_overhead
                                                                     : time_unsampled;
    run_scenario();
    return MPI_Finalize();
}
