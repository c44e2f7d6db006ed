#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <mpi.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_TASKS = 512, MAX_LIST_LENGTH = 32, MAX_OBJECTS = 4, MAX_LOG_RECORD_BYTES = 512 };
enum { GUARD_WORDS = 2, MESSAGE_ID_SHIFT = 20, CHECKSUM_MULTIPLIER = 1000003 };
enum { COLLECTIVE_BUFFER_WORDS = 128, MAX_RANKS = 16 };

/* The arguments of one call. `id` identifies a send, receive or collective, with its buffer and
 * request. Communicator 0 is MPI_COMM_WORLD and type 0 is MPI_INT. */
#define FOR_EACH_FIELD(X) \
    X(id) X(comm) X(peer) X(tag) X(type) X(count) X(root) X(send_id) X(level) X(list_length) \
    X(any_source) X(any_tag) X(synchronous) X(buffered) X(ready) X(large_count) X(free_type) \
    X(ignore_status) X(polled) X(single_call) X(nonblocking) X(keep_wildcards) X(commutative) \
    X(ordered) X(replace) X(startall)

#define DECLARE_FIELD(name) int name;

typedef struct {
    FOR_EACH_FIELD(DECLARE_FIELD)
    int list[MAX_LIST_LENGTH];
} Args;

typedef struct {
    enum { OTHER, SEND, RECEIVE } kind;
    Args args;
    MPI_Datatype type;
    MPI_Request request;
    uint32_t *buffer;
    uint32_t initial_marker; /* The id plus 1 of a message that was sent from the buffer, or 0. */
    size_t word_count;
} Task;

static Task tasks[MAX_TASKS];
static MPI_Comm comms[MAX_OBJECTS], control_comm;
static MPI_Datatype types[MAX_OBJECTS];
static int world_rank, log_descriptor = STDOUT_FILENO, timeout_seconds;
static char log_buffer[1 << 16];
static size_t log_length;

static void flush_log(void)
{
    if (write(log_descriptor, log_buffer, log_length) != (ssize_t)log_length) {
        perror("cannot write the log");
        _exit(EXIT_FAILURE);
    }
    log_length = 0;
}

/* Sleeps so that the other ranks can write their logs before the launcher kills them. */
static void handle_timeout(int signal_number)
{
    static const char record[] = "stuck\n";
    (void)signal_number;
    memcpy(log_buffer + log_length, record, sizeof record - 1);
    log_length += sizeof record - 1;
    flush_log();
    sleep(1);
    _exit(EXIT_FAILURE);
}

#define LOG(...) do { \
    log_length += (size_t)sprintf(log_buffer + log_length, __VA_ARGS__); \
    if (log_length > sizeof log_buffer - MAX_LOG_RECORD_BYTES) flush_log(); } while (0)

static long long get_time_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* Marks the start of the program's next instruction. */
static void log_entry(void) { LOG("enter %lld\n", get_time_ns()); }

/* Logs the keyword, the time, the id, whether the request is null, the message in the buffer and the
 * buffer's checksum; then the status's source, tag, elements, count and cancelled flag. */
static void log_event(const char *keyword, int id, const MPI_Status *status)
{
    static const Task null_task;
    const Task *task = id < 0 ? &null_task : &tasks[id];
    uint32_t checksum = 0, marker = 0;
    for (size_t i = 0; task->kind != SEND && i < task->word_count; i++) {
        checksum = checksum * CHECKSUM_MULTIPLIER + task->buffer[i];
        if (!marker && task->buffer[i] >> MESSAGE_ID_SHIFT != task->initial_marker)
            marker = task->buffer[i] >> MESSAGE_ID_SHIFT;
    }
    LOG("%s %lld %d %d %d %u", keyword, get_time_ns(), id,
        id < 0 || task->request == MPI_REQUEST_NULL, (int)marker - 1, checksum);
    if (status != MPI_STATUS_IGNORE && (id < 0 || task->kind == RECEIVE)) {
        int elements, count, cancelled;
        MPI_Get_elements(status, types[task->args.type], &elements);
        MPI_Get_count(status, types[task->args.type], &count);
        MPI_Test_cancelled(status, &cancelled);
        LOG(" %d %d %d %d %d", status->MPI_SOURCE == MPI_ANY_SOURCE ? -1 : status->MPI_SOURCE,
            status->MPI_TAG == MPI_ANY_TAG ? -1 : status->MPI_TAG, elements,
            count == MPI_UNDEFINED ? -1 : count, cancelled != 0);
    }
    LOG("\n");
}

/* Also poisons the buffer of a send, so that a read after completion corrupts the payload. */
static void complete_task(int id, const MPI_Status *status)
{
    log_event("done", id, status);
    if (id >= 0 && tasks[id].kind == SEND)
        memset(tasks[id].buffer, 0xff, tasks[id].word_count * sizeof(uint32_t));
}

/* Returns a poisoned status array, so that a status that the MPI does not set is detected. */
static MPI_Status *prepare_statuses(const Args *args)
{
    static MPI_Status statuses[MAX_LIST_LENGTH];
    return args->ignore_status ? MPI_STATUS_IGNORE : memset(statuses, 0x2a, sizeof statuses);
}

/* Each word of a message holds the id plus 1 and its own offset. A receive buffer is zeroed. */
static void fill_buffer(int id)
{
    for (uint32_t i = 0; i < tasks[id].word_count; i++)
        tasks[id].buffer[i] = tasks[id].kind == SEND ? (uint32_t)(id + 1) << MESSAGE_ID_SHIFT | i : 0;
}

static Task *init_task(const Args *args, int kind)
{
    MPI_Aint lower_bound, extent;
    MPI_Type_get_extent(types[args->type], &lower_bound, &extent);
    Task *task = &tasks[args->id];
    *task = (Task){.kind = kind, .args = *args, .type = types[args->type], .request = MPI_REQUEST_NULL};
    task->word_count = (size_t)(args->count * extent) / sizeof(uint32_t) + GUARD_WORDS;
    task->buffer = malloc(task->word_count * sizeof(uint32_t));
    fill_buffer(args->id);
    if (args->free_type)
        MPI_Type_dup(types[args->type], &task->type);
    return task;
}

static void free_duplicate_type(Task *task)
{
    if (task->args.free_type)
        MPI_Type_free(&task->type);
}

/* Calls the function, or its large-count form. */
#if MPI_VERSION >= 4
#define CALL_MPI(args, function, ...) \
    ((args)->large_count ? function##_c(__VA_ARGS__) : function(__VA_ARGS__))
#else
#define CALL_MPI(args, function, ...) function(__VA_ARGS__)
#endif

#define BUFFER_ARGS(task) (task)->buffer, (task)->args.count, (task)->type

#define PEER_AND_TAG(args) \
    (args)->any_source ? MPI_ANY_SOURCE : (args)->peer, (args)->any_tag ? MPI_ANY_TAG : (args)->tag

#define CALL_BY_MODE(args, send, ssend, bsend, rsend, ...) \
    ((args)->synchronous ? CALL_MPI(args, ssend, __VA_ARGS__) \
     : (args)->buffered  ? CALL_MPI(args, bsend, __VA_ARGS__) \
     : (args)->ready     ? CALL_MPI(args, rsend, __VA_ARGS__) \
                         : CALL_MPI(args, send, __VA_ARGS__))

/* Returns whether to repeat a polling call that gave `flag`, and yields if so. */
static int should_retry(const Args *args, int flag)
{
    if (flag || args->single_call)
        return 0;
    sched_yield();
    return 1;
}
