/* ranks: 2; expect: clean
 * Tests with every kind of side effect. The program then checks that its state is unchanged.
 * An argument selects another scenario: threads, late, hot or hang. */
#include "test.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <jitter.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char input_name[32], output_name[32];
static int input_fd, read_write_fd, pipe_fds[2], *shared, *mapped, *window_part, *not_forked;
static FILE *output;
static MPI_Win window;
static volatile sig_atomic_t signal_count, fork_count;

#define TEST(name, ...)            \
    static int name(void *state)   \
    {                              \
        (void)state;               \
        __VA_ARGS__;               \
        return 0;                  \
    }

static int recurse(volatile int depth)
{
    volatile char frame[65536];
    frame[0] = 1;
    return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

TEST(passes, (void)0)
TEST(fails, return 7)
TEST(crashes, *(volatile int *)state = 1)
TEST(overflows, return recurse(0))
TEST(aborts, abort())
TEST(exits, exit(3))
TEST(spins, for (volatile int on = 1; on;) continue)
TEST(sleeps, for (;;) pause())
TEST(prints, puts("noise"), fflush(NULL), fputs("noise\n", stderr))
TEST(reads, char c; JITTER_ASSERT(read(input_fd, &c, 1) == 1 && c == 'b'))
TEST(writes, fputs("noise", output), fclose(output); return write(read_write_fd, "noise", 5) != 5 || write(pipe_fds[1], "!", 1) != 1)
TEST(reopens, FILE *file = fopen(input_name, "w"); fputs("noise", file), fclose(file))
TEST(removes, return unlink(input_name) | truncate(output_name, 0) | ftruncate(read_write_fd, 0))
TEST(writes_shared_memory, *shared = *mapped = *window_part = -1; JITTER_ASSERT(*shared == -1 && mapped[1] == 0))
TEST(signals_rank, return kill(getppid(), SIGUSR1))
TEST(spawns, return system("echo noise > spawned"))
TEST(sends, MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, WORLD))
TEST(waits, MPI_Barrier(WORLD))
TEST(puts_remotely, int noise = -1; MPI_Put(&noise, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window))
TEST(aborts_job, MPI_Abort(WORLD, 1))
TEST(queries_rank, int own_rank; MPI_Comm_rank(WORLD, &own_rank); return own_rank != rank)
TEST(lacks_memory, return *not_forked)

static void count_signal(int signal) { signal_count += signal != 0; }
static void count_fork(void) { fork_count++; }
static void *sleep_forever(void *unused) { return pause(), unused; }

/* Counts children of any kind, including zombies. */
static int has_children(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

static void check_content(const char *name, const char *expected)
{
    char text[16] = "";
    FILE *file = fopen(name, "r");
    CHECK(file && fgets(text, sizeof text, file) && equals(text, expected));
}

#define RUN(test) JITTER_TEST(#test, test, NULL)

static void run_harmful_tests(void)
{
    char c;
    int flag;
    sprintf(input_name, "input-%d", rank), sprintf(output_name, "output-%d", rank);
    read_write_fd = open(input_name, O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(write(read_write_fd, "abc\0\0\0\0\0", 8) == 8 && pipe2(pipe_fds, O_NONBLOCK) == 0);
    input_fd = open(input_name, O_RDONLY);
    CHECK(read(input_fd, &c, 1) == 1);
    output = fopen(output_name, "w");
    fputs("kept", output);
    mapped = mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_SHARED, read_write_fd, 0);
    shared = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    not_forked = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(madvise(not_forked, 4096, MADV_DONTFORK) == 0);
    MPI_Win_allocate_shared(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &window_part, &window);
    *shared = *window_part = 42;
    MPI_Win_fence(0, window);
    signal(SIGCHLD, count_signal), signal(SIGUSR1, count_signal);
    pthread_atfork(count_fork, NULL, NULL);

    RUN(spins); RUN(sleeps);
    CHECK(wait(NULL) == -1 && errno == ECHILD);
    RUN(lacks_memory); RUN(passes); RUN(fails); RUN(crashes); RUN(overflows); RUN(aborts); RUN(exits);
    RUN(prints); RUN(reads); RUN(writes); RUN(reopens); RUN(removes); RUN(writes_shared_memory);
    RUN(signals_rank); RUN(spawns); RUN(sends); RUN(waits); RUN(puts_remotely); RUN(aborts_job);
    RUN(queries_rank);
    for (int poll_count = 0; has_children(); poll_count++, sleep_ms(10))
        CHECK(poll_count < 3000);

    MPI_Win_fence(0, window);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, MPI_STATUS_IGNORE);
    CHECK(!flag && signal_count == 0 && fork_count == 0);
    CHECK(*shared == 42 && *window_part == 42);
    CHECK(read(input_fd, &c, 1) == 1 && c == 'b' && read(pipe_fds[0], &c, 1) == -1);
    CHECK(lseek(read_write_fd, 0, SEEK_END) == 8 && access("spawned", F_OK) != 0);
    fclose(output);
    check_content(input_name, "abc"), check_content(output_name, "kept");
    MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
    const char *scenario = argc > 1 ? argv[1] : "";
    pthread_t thread;
    JITTER_ASSERT(!equals(scenario, "late") || !"before MPI_Init");
    init_mpi(&argc, &argv);
    if (equals(scenario, "threads")) {
        pthread_create(&thread, NULL, sleep_forever, NULL);
        RUN(fails);
    } else if (equals(scenario, "hot")) {
        for (int i = 0; i < 100000; i++)
            RUN(passes);
    } else if (equals(scenario, "hang")) {
        RUN(fails);
        pause();
    } else if (equals(scenario, "")) {
        run_harmful_tests();
    }
    if (rank == 0)
        puts("intact");
    MPI_Finalize();
    JITTER_ASSERT(!equals(scenario, "late") || !"after MPI_Finalize");
    return 0;
}
