/* Returns the requests of the listed tasks; -1 is MPI_REQUEST_NULL. */
static MPI_Request *load_requests(const Args *args)
{
    static MPI_Request requests[MAX_LIST_LENGTH];
    for (int i = 0; i < args->list_length; i++)
        requests[i] = args->list[i] < 0 ? MPI_REQUEST_NULL : tasks[args->list[i]].request;
    return requests;
}

static void store_requests(const Args *args, const MPI_Request *requests)
{
    for (int i = 0; i < args->list_length; i++)
        if (args->list[i] >= 0)
            tasks[args->list[i]].request = requests[i];
}

/* MPI_Wait or MPI_Test, on each request in turn. */
static void do_wait(const Args *args)
{
    MPI_Request *requests = load_requests(args);
    for (int i = 0, flag = 1; i < args->list_length; i++) {
        MPI_Status *status = prepare_statuses(args);
        if (args->polled)
            do MPI_Test(&requests[i], &flag, status); while (should_retry(args, flag));
        else
            MPI_Wait(&requests[i], status);
        store_requests(args, requests);
        if (flag)
            complete_task(args->list[i], status);
    }
}

static void do_get_status(const Args *args)
{
    MPI_Request *requests = load_requests(args);
    for (int i = 0, flag; i < args->list_length; i++) {
        MPI_Status *status = prepare_statuses(args);
        do MPI_Request_get_status(requests[i], &flag, status); while (should_retry(args, flag));
        if (flag)
            log_event("peeked", args->list[i], status);
    }
    if (!args->single_call)
        do_wait(args);
}

static void do_waitall(const Args *args)
{
    MPI_Request *requests = load_requests(args);
    MPI_Status *status = args->ignore_status ? MPI_STATUSES_IGNORE : prepare_statuses(args);
    int flag = 1;
    if (args->polled)
        do MPI_Testall(args->list_length, requests, &flag, status);
        while (should_retry(args, flag));
    else
        MPI_Waitall(args->list_length, requests, status);
    store_requests(args, requests);
    for (int i = 0; flag && i < args->list_length; i++)
        complete_task(args->list[i], args->ignore_status ? MPI_STATUS_IGNORE : &status[i]);
}

static void do_waitany(const Args *args)
{
    MPI_Request *requests = load_requests(args);
    int max_calls = args->single_call ? 1 : args->list_length + 1, flag = 1, index;
    for (int call = 0; call < max_calls; call++) {
        MPI_Status *status = prepare_statuses(args);
        if (args->polled)
            do MPI_Testany(args->list_length, requests, &index, &flag, status);
            while (should_retry(args, flag));
        else
            MPI_Waitany(args->list_length, requests, &index, status);
        store_requests(args, requests);
        /* MPICH 4.0's MPI_Testany leaves the status unset here. */
        if (flag && index == MPI_UNDEFINED)
            log_event("idle", -1, args->polled ? MPI_STATUS_IGNORE : status);
        if (!flag || index == MPI_UNDEFINED)
            break;
        complete_task(args->list[index], status);
    }
}

static void do_waitsome(const Args *args)
{
    MPI_Request *requests = load_requests(args);
    int max_calls = args->single_call ? 1 : args->list_length + 1, count, indices[MAX_LIST_LENGTH];
    for (int call = 0; call < max_calls; call++) {
        MPI_Status *status = args->ignore_status ? MPI_STATUSES_IGNORE : prepare_statuses(args);
        if (args->polled)
            do MPI_Testsome(args->list_length, requests, &count, indices, status);
            while (should_retry(args, count));
        else
            MPI_Waitsome(args->list_length, requests, &count, indices, status);
        store_requests(args, requests);
        if (count == MPI_UNDEFINED) {
            log_event("idle", -1, MPI_STATUS_IGNORE);
            break;
        }
        for (int i = 0; i < count; i++)
            complete_task(args->list[indices[i]],
                          args->ignore_status ? MPI_STATUS_IGNORE : &status[i]);
    }
}
