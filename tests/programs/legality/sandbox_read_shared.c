/* ranks: 1; expect: clean
 * A correct in vivo test has the kernel write into a shared mapping. */
#include "../test.h"
#include <fcntl.h>
#include <jitter.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { PART_SIZE = 1 << 18 };

static int load_table(void *argument)
{
    char *table = argument;
    struct iovec vector = { table + PART_SIZE - 8, 64 };
    int descriptor = open("/proc/self/exe", O_RDONLY);
    int failed = read(descriptor, table, 64) != 64 || readv(descriptor, &vector, 1) != 64
        || fstat(descriptor, (struct stat *)(table + 2 * PART_SIZE)) != 0
        || !getcwd(table + 3 * PART_SIZE, PART_SIZE) || read(-1, table, 1) != -1;
    close(descriptor);
    return failed || table[1] != 'E';
}

int main(int argc, char **argv)
{
    init_mpi(&argc, &argv);
    char *table = mmap(NULL, 4 * PART_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    JITTER_TEST("load_table", load_table, table);
    MPI_Finalize();
    /* The test's writes never reach the rank. */
    return table[1] != 0;
}
