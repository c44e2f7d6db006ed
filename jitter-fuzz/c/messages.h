static void do_send(const Args *args)
{
    Task *task = init_task(args, SEND);
    CALL_BY_MODE(args, MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend,
                 BUFFER_ARGS(task), PEER_AND_TAG(args), comms[args->comm]);
    free_duplicate_type(task);
    complete_task(args->id, MPI_STATUS_IGNORE);
}

static void do_isend(const Args *args)
{
    Task *task = init_task(args, SEND);
    CALL_BY_MODE(args, MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend,
                 BUFFER_ARGS(task), PEER_AND_TAG(args), comms[args->comm], &task->request);
    free_duplicate_type(task);
}

static void do_send_init(const Args *args)
{
    Task *task = init_task(args, SEND);
    CALL_BY_MODE(args, MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init,
                 BUFFER_ARGS(task), PEER_AND_TAG(args), comms[args->comm], &task->request);
    free_duplicate_type(task);
}

static void receive_blocking(Task *task, const Args *args)
{
    MPI_Status *status = prepare_statuses(args);
    CALL_MPI(args, MPI_Recv, BUFFER_ARGS(task), PEER_AND_TAG(args), comms[args->comm], status);
    free_duplicate_type(task);
    complete_task(args->id, status);
}

static void do_recv(const Args *args) { receive_blocking(init_task(args, RECEIVE), args); }

static void do_irecv(const Args *args)
{
    Task *task = init_task(args, RECEIVE);
    CALL_MPI(args, MPI_Irecv, BUFFER_ARGS(task), PEER_AND_TAG(args), comms[args->comm], &task->request);
    free_duplicate_type(task);
}

static void do_recv_init(const Args *args)
{
    Task *task = init_task(args, RECEIVE);
    CALL_MPI(args, MPI_Recv_init, BUFFER_ARGS(task), PEER_AND_TAG(args), comms[args->comm],
             &task->request);
    free_duplicate_type(task);
}

static void do_isend_proc_null(const Args *args)
{
    Task *task = init_task(args, OTHER);
    MPI_Isend(BUFFER_ARGS(task), MPI_PROC_NULL, 0, MPI_COMM_WORLD, &task->request);
}

static void do_irecv_proc_null(const Args *args)
{
    Task *task = init_task(args, OTHER);
    MPI_Irecv(BUFFER_ARGS(task), MPI_PROC_NULL, MPI_ANY_TAG, MPI_COMM_WORLD, &task->request);
}

static void do_pcontrol(const Args *args) { MPI_Pcontrol(args->level); }

/* Sets up the send of the combined send and receive that follows. */
static void do_prepare_send(const Args *args) { init_task(args, SEND); }

static void do_sendrecv(const Args *args)
{
    Task *receive = init_task(args, RECEIVE), *send = &tasks[args->send_id];
    MPI_Status *status = prepare_statuses(args);
    if (args->replace) {
        memcpy(receive->buffer, send->buffer, receive->word_count * sizeof(uint32_t));
        receive->initial_marker = (uint32_t)args->send_id + 1;
        CALL_MPI(args, MPI_Sendrecv_replace, BUFFER_ARGS(receive), PEER_AND_TAG(&send->args),
                 PEER_AND_TAG(args), comms[args->comm], status);
#if MPI_VERSION >= 4
    } else if (args->nonblocking) {
        CALL_MPI(args, MPI_Isendrecv, BUFFER_ARGS(send), PEER_AND_TAG(&send->args),
                 BUFFER_ARGS(receive), PEER_AND_TAG(args), comms[args->comm], &receive->request);
        MPI_Wait(&receive->request, status = MPI_STATUS_IGNORE);
#endif
    } else {
        CALL_MPI(args, MPI_Sendrecv, BUFFER_ARGS(send), PEER_AND_TAG(&send->args),
                 BUFFER_ARGS(receive), PEER_AND_TAG(args), comms[args->comm], status);
    }
    free_duplicate_type(receive);
    free_duplicate_type(send);
    complete_task(args->send_id, MPI_STATUS_IGNORE);
    complete_task(args->id, status);
}

static MPI_Status *probe_message(const Args *args)
{
    MPI_Status *status = prepare_statuses(args);
    int flag = 1;
    if (args->polled)
        do MPI_Iprobe(PEER_AND_TAG(args), comms[args->comm], &flag, status);
        while (should_retry(args, flag));
    else
        MPI_Probe(PEER_AND_TAG(args), comms[args->comm], status);
    if (flag)
        log_event("probed", -1, status);
    return status;
}

static void do_iprobe(const Args *args) { probe_message(args); }

static void do_probe_recv(const Args *args)
{
    const MPI_Status *status = probe_message(args);
    Args receive_args = *args;
    if (!args->keep_wildcards) {
        receive_args.any_source = receive_args.any_tag = 0;
        receive_args.peer = status->MPI_SOURCE;
        receive_args.tag = status->MPI_TAG;
    }
    receive_blocking(init_task(args, RECEIVE), &receive_args);
}

static void do_mprobe_mrecv(const Args *args)
{
    Task *task = init_task(args, RECEIVE);
    MPI_Status *status = prepare_statuses(args);
    MPI_Message message;
    int flag;
    if (args->polled)
        do MPI_Improbe(PEER_AND_TAG(args), comms[args->comm], &flag, &message, status);
        while (should_retry(args, flag));
    else
        MPI_Mprobe(PEER_AND_TAG(args), comms[args->comm], &message, status);
    log_event("probed", -1, status);
    if (args->nonblocking) {
        CALL_MPI(args, MPI_Imrecv, BUFFER_ARGS(task), &message, &task->request);
    } else {
        CALL_MPI(args, MPI_Mrecv, BUFFER_ARGS(task), &message, prepare_statuses(args));
        complete_task(args->id, status);
    }
    free_duplicate_type(task);
}

static void do_cancel(const Args *args) { MPI_Cancel(&tasks[args->id].request); }

/* The cancel races with the message; exactly one of them must succeed. */
static void do_irecv_cancel_recv(const Args *args)
{
    MPI_Status *status = prepare_statuses(args);
    int cancelled;
    do_irecv(args);
    do_cancel(args);
    MPI_Wait(&tasks[args->id].request, status);
    MPI_Test_cancelled(status, &cancelled);
    if (cancelled) {
        free(tasks[args->id].buffer);
        do_recv(args);
    } else {
        complete_task(args->id, status);
    }
}

/* The list holds pairs: a task, and the task whose persistent request and buffer it reuses. */
static void do_start(const Args *args)
{
    MPI_Request requests[MAX_LIST_LENGTH];
    for (int i = 0; i < args->list_length; i += 2) {
        Task moved = tasks[args->list[i + 1]];
        tasks[args->list[i + 1]].buffer = NULL;
        tasks[args->list[i]] = moved;
        fill_buffer(args->list[i]);
        requests[i / 2] = moved.request;
    }
    if (args->startall)
        MPI_Startall(args->list_length / 2, requests);
    else
        MPI_Start(requests);
    for (int i = 0; i < args->list_length; i += 2)
        tasks[args->list[i]].request = requests[i / 2];
}

/* The completion of a freed receive cannot be observed, so its buffer is leaked. */
static void do_request_free(const Args *args)
{
    MPI_Request_free(&tasks[args->id].request);
    if (tasks[args->id].kind == RECEIVE)
        tasks[args->id].buffer = NULL;
}
