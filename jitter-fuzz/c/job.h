static void handle_mpi_error(MPI_Comm *comm, int *code, ...)
{
    fprintf(stderr, "rank %d: MPI error %d\n", world_rank, *code);
    MPI_Abort(*comm, EXIT_FAILURE);
}

/* Usage: PROGRAM [DIRECTORY [SECONDS]]. Each rank appends its log to DIRECTORY/RANK.log, or prints it.
 * SECONDS is the timeout of each program. The FUZZ_ variables select other code paths in jitter. */
static void begin_job(int *argc, char ***argv)
{
    enum { BSEND_BUFFER_BYTES = 16 << 20, DEFAULT_TIMEOUT_SECONDS = 10 };
    char log_path[4096], host[257] = "";
    Dl_info provider = {.dli_fname = ""};
    int provided;
    MPI_Errhandler handler;
    if (getenv("FUZZ_THREAD_MULTIPLE"))
        MPI_Init_thread(argc, argv, MPI_THREAD_MULTIPLE, &provided);
    else
        MPI_Init(argc, argv);
    if (getenv("FUZZ_OWN_HANDLER")) {
        MPI_Comm_create_errhandler(handle_mpi_error, &handler);
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
        MPI_Errhandler_free(&handler);
    }
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &control_comm);
    MPI_Buffer_attach(malloc(BSEND_BUFFER_BYTES), BSEND_BUFFER_BYTES);
    if (*argc > 1) {
        snprintf(log_path, sizeof log_path, "%s/%d.log", (*argv)[1], world_rank);
        log_descriptor = open(log_path, O_WRONLY | O_CREAT | O_APPEND, 0666);
    }
    timeout_seconds = *argc > 2 ? atoi((*argv)[2]) : DEFAULT_TIMEOUT_SECONDS;
    signal(SIGALRM, handle_timeout);
    gethostname(host, sizeof host - 1);
    dladdr(dlsym(RTLD_DEFAULT, "MPI_Recv"), &provider);
    LOG("host %s\nprovider %s\n", host, provider.dli_fname);
    flush_log();
    comms[0] = MPI_COMM_WORLD;
    for (int i = 0; i < MAX_OBJECTS; i++)
        types[i] = MPI_INT;
    alarm(timeout_seconds);
}

/* The barrier keeps this program's wildcards from matching the next program's messages. The log
 * is flushed before it, so that a crash in the next program is not attributed to this one. */
static void end_program(void)
{
    log_entry();
    flush_log();
    MPI_Pcontrol(1);
    MPI_Barrier(control_comm);
    for (int i = 0; i < MAX_TASKS; i++) {
        free(tasks[i].buffer);
        tasks[i].buffer = NULL;
    }
    for (int i = 0; i < MAX_OBJECTS; i++) {
        if (types[i] != MPI_INT)
            MPI_Type_free(&types[i]);
        types[i] = MPI_INT;
    }
    LOG("end\n");
    alarm(timeout_seconds);
}

static int end_job(void)
{
    void *buffer;
    int byte_count;
    flush_log();
    MPI_Buffer_detach(&buffer, &byte_count);
    free(buffer);
    MPI_Comm_free(&control_comm);
    return MPI_Finalize();
}
