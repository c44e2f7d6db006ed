/* Each word encodes the map x -> high * x + low on 16 bits. Composition does not commute. */
static void compose_affine_maps(void *input, void *input_output, int *count, MPI_Datatype *type)
{
    const uint32_t *left = input;
    uint32_t *right = input_output;
    (void)type;
    for (int i = 0; i < *count; i++) {
        uint32_t factor = right[i] >> 16;
        right[i] = factor * (left[i] >> 16) << 16 | ((factor * left[i] + right[i]) & 0xffff);
    }
}

static void apply_xor(void *input, void *input_output, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((uint32_t *)input_output)[i] ^= ((const uint32_t *)input)[i];
}

static MPI_Op get_reduction_op(const Args *args)
{
    static MPI_Op ordered_op, commutative_op;
    static int is_initialized;
    if (!is_initialized) {
        MPI_Op_create(compose_affine_maps, 0, &ordered_op);
        MPI_Op_create(apply_xor, 1, &commutative_op);
        is_initialized = 1;
    }
    return args->commutative ? commutative_op : args->ordered ? ordered_op : MPI_SUM;
}

/* Returns the output buffer of a collective. This rank's input follows it in memory. */
static uint32_t *init_collective_task(const Args *args)
{
    uint32_t *output = calloc(2 * COLLECTIVE_BUFFER_WORDS, sizeof(uint32_t));
    uint32_t first_index = (uint32_t)(args->id * MAX_RANKS + world_rank) * COLLECTIVE_BUFFER_WORDS;
    for (uint32_t i = 0; i < COLLECTIVE_BUFFER_WORDS; i++)
        output[COLLECTIVE_BUFFER_WORDS + i] = (first_index + i) * 2654435761u | 1u << 16;
    tasks[args->id] =
        (Task){.request = MPI_REQUEST_NULL, .buffer = output, .word_count = COLLECTIVE_BUFFER_WORDS};
    return output;
}

/* Defines a function whose `call` reads `input` and writes `output`. */
#define DEFINE_COLLECTIVE(name, call) \
    static void name(const Args *args) { \
        uint32_t *output = init_collective_task(args), *input = output + COLLECTIVE_BUFFER_WORDS; \
        MPI_Comm comm = comms[args->comm]; \
        (void)input, (void)comm; \
        call; \
        if (!args->nonblocking) complete_task(args->id, MPI_STATUS_IGNORE); }

#define COUNT_AND_TYPE args->count, MPI_UINT32_T

DEFINE_COLLECTIVE(do_barrier, MPI_Barrier(comm))

DEFINE_COLLECTIVE(do_ibarrier, MPI_Ibarrier(comm, &tasks[args->id].request))

DEFINE_COLLECTIVE(do_allreduce,
    CALL_MPI(args, MPI_Allreduce, input, output, COUNT_AND_TYPE, get_reduction_op(args), comm))

DEFINE_COLLECTIVE(do_iallreduce,
    MPI_Iallreduce(input, output, COUNT_AND_TYPE, get_reduction_op(args), comm,
                   &tasks[args->id].request))

DEFINE_COLLECTIVE(do_allgather, MPI_Allgather(input, COUNT_AND_TYPE, output, COUNT_AND_TYPE, comm))

DEFINE_COLLECTIVE(do_alltoall, MPI_Alltoall(input, COUNT_AND_TYPE, output, COUNT_AND_TYPE, comm))

DEFINE_COLLECTIVE(do_reduce_scatter,
    MPI_Reduce_scatter_block(input, output, COUNT_AND_TYPE, get_reduction_op(args), comm))

DEFINE_COLLECTIVE(do_bcast,
    MPI_Bcast(memcpy(output, input, args->count * sizeof *input), COUNT_AND_TYPE, args->root, comm))

DEFINE_COLLECTIVE(do_reduce,
    MPI_Reduce(input, output, COUNT_AND_TYPE, get_reduction_op(args), args->root, comm))

DEFINE_COLLECTIVE(do_gather,
    MPI_Gather(input, COUNT_AND_TYPE, output, COUNT_AND_TYPE, args->root, comm))

DEFINE_COLLECTIVE(do_scan, MPI_Scan(input, output, COUNT_AND_TYPE, get_reduction_op(args), comm))

DEFINE_COLLECTIVE(do_comm_dup, MPI_Comm_dup(MPI_COMM_WORLD, &comms[args->comm]))

DEFINE_COLLECTIVE(do_comm_free, MPI_Comm_free(&comms[args->comm]))

/* The list holds this rank's color, or -1 for MPI_UNDEFINED, and its key. */
static void split_world(const Args *args, MPI_Comm *result)
{
    int color = args->list[0] < 0 ? MPI_UNDEFINED : args->list[0];
    MPI_Comm_split(MPI_COMM_WORLD, color, args->list[1], result);
}

DEFINE_COLLECTIVE(do_comm_split, split_world(args, &comms[args->comm]))

/* The leaders use `control_comm`, where no wildcard of the program can match their messages. */
static void create_intercomm(const Args *args)
{
    MPI_Comm local_comm;
    split_world(args, &local_comm);
    MPI_Intercomm_create(local_comm, 0, control_comm, args->peer, 0, &comms[args->comm]);
    MPI_Comm_free(&local_comm);
}

DEFINE_COLLECTIVE(do_intercomm_create, create_intercomm(args))

/* Defines a function whose `call` builds datatype `id` from `base` and `parameters`. */
#define DEFINE_DATATYPE(name, call) \
    static void name(const Args *args) { \
        MPI_Datatype base = types[args->type], *result = &types[args->id]; \
        const int *parameters = args->list; \
        call; \
        MPI_Type_commit(result); }

DEFINE_DATATYPE(do_type_contiguous, MPI_Type_contiguous(parameters[0], base, result))

DEFINE_DATATYPE(do_type_vector,
    MPI_Type_vector(parameters[0], parameters[1], parameters[2], base, result))

DEFINE_DATATYPE(do_type_indexed,
    MPI_Type_indexed(2, (int[]){parameters[0], parameters[0]}, (int[]){parameters[1], 0}, base, result))

DEFINE_DATATYPE(do_type_struct,
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, parameters[0] * sizeof(int)},
                           (MPI_Datatype[]){base, MPI_INT}, result))

DEFINE_DATATYPE(do_type_resized,
    MPI_Type_create_resized(base, 0, parameters[0] * sizeof(int), result))
