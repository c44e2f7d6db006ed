/* Runs the programs in DIRECTORY/RANK.calls, so that many programs share one compilation and launch.
 * A line is "NAME FIELD=VALUE ... LIST ...", "enter" or "end". */
#include "runtime.h"
#include "messages.h"
#include "completion.h"
#include "collectives.h"
#include "job.h"

#define FOR_EACH_CALL(X) \
    X(send) X(isend) X(send_init) X(recv) X(irecv) X(recv_init) X(prepare_send) X(sendrecv) \
    X(iprobe) X(probe_recv) X(mprobe_mrecv) X(cancel) X(irecv_cancel_recv) X(start) X(request_free) \
    X(wait) X(get_status) X(waitall) X(waitany) X(waitsome) X(barrier) X(ibarrier) X(allreduce) \
    X(iallreduce) X(allgather) X(alltoall) X(reduce_scatter) X(bcast) X(reduce) X(gather) X(scan) \
    X(comm_dup) X(comm_free) X(comm_split) X(intercomm_create) X(type_contiguous) X(type_vector) \
    X(type_indexed) X(type_struct) X(type_resized) X(isend_proc_null) X(irecv_proc_null) \
    X(pcontrol)

static void abort_with_error(const char *message, const char *name)
{
    fprintf(stderr, "interpreter: %s %s\n", message, name);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static int *find_field(Args *args, const char *name)
{
#define RETURN_IF_NAMED(candidate) if (!strcmp(name, #candidate)) return &args->candidate;
    FOR_EACH_FIELD(RETURN_IF_NAMED)
    abort_with_error("unknown field", name);
    return NULL;
}

static void run_line(char *line)
{
    Args args = {0};
    char *tokenizer_state, *token;
    const char *name = strtok_r(line, " \n", &tokenizer_state);
    while ((token = strtok_r(NULL, " \n", &tokenizer_state))) {
        char *equals = strchr(token, '=');
        if (equals) {
            *equals = '\0';
            *find_field(&args, token) = atoi(equals + 1);
        } else {
            args.list[args.list_length++] = atoi(token);
        }
    }
#define CALL_IF_NAMED(candidate) if (!strcmp(name, #candidate)) do_##candidate(&args); else
    FOR_EACH_CALL(CALL_IF_NAMED)
    if (!strcmp(name, "enter"))
        log_entry();
    else if (!strcmp(name, "end"))
        end_program();
    else
        abort_with_error("unknown call", name);
}

int main(int argc, char **argv)
{
    char path[4096], line[4096];
    begin_job(&argc, &argv);
    snprintf(path, sizeof path, "%s/%d.calls", argc > 1 ? argv[1] : ".", world_rank);
    FILE *input = fopen(path, "r");
    if (!input)
        abort_with_error("cannot read", path);
    while (fgets(line, sizeof line, input))
        run_line(line);
    fclose(input);
    return end_job();
}
