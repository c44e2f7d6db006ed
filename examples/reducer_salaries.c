/* ranks: 1; expect: check
 * The reducer check, on the example of Csallner, Fegaras and Li: the mean of the first three
 * salaries, reported only above 100,000. This job's own salaries give 0 in any order. */
#include <jitter.h>
#include <mpi.h>
#include <stdio.h>

void high_mean(const void *list, size_t count, void *result)
{
    const int *salaries = (const int *)list;
    long sum = 0, used = 0;
    for (; used < (long)count && used < 3; used++)
        sum += salaries[used];
    if (used > 0 && sum / used > 100000)
        *(long *)result = sum / used;
}

int main(int argc, char **argv)
{
    int salaries[] = { 41000, 52000, 38000, 61000, 47000 };
    long mean = 0;
    MPI_Init(&argc, &argv);
    JITTER_REDUCER("salaries", high_mean, salaries, 5, "i", "l");
    high_mean(salaries, 5, &mean);
    printf("high mean %ld\n", mean);
    MPI_Finalize();
    return 0;
}
