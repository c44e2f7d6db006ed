/* ranks: 4; expect: clean
 * Correct user operations that invite false positives. With an argument, faulty ones. */
#include "test.h"

#include <math.h>
#include <stddef.h>

#define OPERATION(name, type)                                                  \
    static void name##_one(const type *a, type *b);                            \
    static void name(void *in, void *inout, int *length, MPI_Datatype *unused) \
    {                                                                          \
        (void)unused;                                                          \
        for (int i = 0; i < *length; i++)                                      \
            name##_one((type *)in + i, (type *)inout + i);                     \
    }                                                                          \
    static void name##_one(const type *a, type *b)

typedef struct { double value; int index; } value_index;
typedef struct { int index; float value; } index_value;
typedef struct { double value; int index; int payload; char name[8]; } labelled;
typedef struct { char flag; double sum; short count; } padded;
typedef struct { double values[4]; } matrix;
typedef struct { double high, low; } double_double;
typedef struct { double count, mean, squares; } moments;
typedef struct { int values[4]; } top_four;
typedef struct { int length, prefix, suffix, best; } streak;

OPERATION(sum_double, double) { *b += *a; }
OPERATION(sum_float, float) { *b += *a; }
OPERATION(sum_long_double, long double) { *b += *a; }
OPERATION(norm, double) { *b = sqrt(*a * *a + *b * *b); }
OPERATION(sum_padded, padded) { b->flag |= a->flag, b->sum += a->sum, b->count += a->count; }

OPERATION(argmax, value_index)
{
    if (a->value > b->value || (a->value == b->value && a->index < b->index))
        *b = *a;
}

OPERATION(argmax_labelled, labelled)
{
    if (a->value > b->value || (a->value == b->value && a->index < b->index)) {
        b->value = a->value, b->index = a->index, b->payload = a->payload;
        strcpy(b->name, a->name);
    }
}

OPERATION(lowest_rank, index_value)
{
    if (a->index < b->index)
        *b = *a;
}

OPERATION(product, matrix)
{
    matrix c;
    for (int i = 0; i < 4; i++)
        c.values[i] = a->values[i / 2 * 2] * b->values[i % 2] + a->values[i / 2 * 2 + 1] * b->values[2 + i % 2];
    *b = c;
}

OPERATION(compensated, double_double)
{
    double sum = a->high + b->high, part = sum - a->high;
    double error = (b->high - part) + (a->high - (sum - part)) + a->low + b->low;
    b->high = sum + error, b->low = error - (b->high - sum);
}

OPERATION(merge_moments, moments)
{
    double count = a->count + b->count, delta = b->mean - a->mean;
    b->squares += a->squares + delta * delta * a->count * b->count / count;
    b->mean = a->mean + delta * b->count / count, b->count = count;
}

OPERATION(merge_sorted, top_four)
{
    top_four c;
    for (int i = 0, j = 0, k = 0; k < 4; k++)
        c.values[k] = a->values[i] >= b->values[j] ? a->values[i++] : b->values[j++];
    *b = c;
}

OPERATION(longest_streak, streak)
{
    int across = a->suffix + b->prefix, best = a->best > b->best ? a->best : b->best;
    b->prefix = a->prefix == a->length ? a->length + b->prefix : a->prefix;
    b->suffix = b->suffix == b->length ? b->length + a->suffix : b->suffix;
    b->best = across > best ? across : best, b->length += a->length;
}

/* It aborts on any value that the program does not produce. */
OPERATION(checked_sum, index_value)
{
    if (a->value != 2 * a->index || b->value != 2 * b->index)
        abort();
    b->index += a->index, b->value += a->value;
}

OPERATION(no_tie_break, value_index) { if (a->value >= b->value) *b = *a; }
OPERATION(no_tie_break_small, index_value) { if (a->value < b->value) *b = *a; }
OPERATION(average, double) { *b = (*a + *b) / 2; }
OPERATION(subtract, int) { *b = *a - *b; }

static MPI_Datatype create_array_type(int count, MPI_Datatype part)
{
    MPI_Datatype type;
    MPI_Type_contiguous(count, part, &type);
    MPI_Type_commit(&type);
    return type;
}

static MPI_Datatype create_struct_type(int *lengths, MPI_Aint *offsets, MPI_Datatype *parts, MPI_Aint extent)
{
    MPI_Datatype inner, type;
    MPI_Type_create_struct(3, lengths, offsets, parts, &inner);
    MPI_Type_create_resized(inner, 0, extent, &type);
    MPI_Type_commit(&type);
    return type;
}

static void run_reduction(MPI_User_function *function, int commutes, void *operand, int count, MPI_Datatype type)
{
    static long double result[2000];
    static int call_count;
    MPI_Request request;
    MPI_Op op;
    MPI_Op_create(function, commutes, &op);
    switch (call_count++ % 4) {
    case 0:
        MPI_Allreduce(operand, result, count, type, op, WORLD);
        break;
    case 1:
        MPI_Reduce(operand, result, count, type, op, 0, WORLD);
        break;
    case 2:
        MPI_Scan(operand, result, count, type, op, WORLD);
        break;
    default:
        MPI_Iallreduce(operand, result, count, type, op, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Op_free(&op);
}

#define RAW(type) create_array_type(sizeof(type), MPI_BYTE)

int main(int argc, char **argv)
{
    init_mpi(&argc, &argv);
    double doubles[1000], x = sin(rank + 1.0) * 1e3;
    float floats[3] = { (float)x, rank % 2 ? 1e8f : -1e8f, 0.1f * rank };
    long double third = x / 3.0L;
    value_index value_indices[500];
    labelled label;
    padded pad;
    memset(value_indices, 0x11 * rank, sizeof value_indices);
    memset(&label, 0x11 * rank + 1, sizeof label);
    memset(&pad, 0x11 * rank + 1, sizeof pad);
    for (int i = 0; i < 1000; i++)
        doubles[i] = i % 7 ? x / (i + 1) : rank == 1 ? 1 : rank % 2 ? 1e16 : -1e16;
    for (int i = 0; i < 500; i++)
        value_indices[i].value = cos(i + 7.0 * rank), value_indices[i].index = 10 * rank + 3;
    label.value = rank / 2, label.index = 50 - rank, label.payload = rank * rank + 70;
    strcpy(label.name, rank % 2 ? "odd" : "even");
    pad.flag = rank & 1, pad.sum = x, pad.count = 1;
    index_value pair = { rank, 2.0f * rank }, other = { rank, (float)x };
    int number = 3 * rank + 1;

    if (argc > 1) {
        value_index tied = { 1.5, rank };
        run_reduction(no_tie_break, 1, value_indices, 500, MPI_DOUBLE_INT);
        run_reduction(no_tie_break, 1, value_indices, 1, RAW(value_index));
        run_reduction(no_tie_break, 1, &tied, 1, MPI_DOUBLE_INT);
        run_reduction(no_tie_break_small, 1, &other, 1, RAW(index_value));
        run_reduction(average, 1, &x, 1, MPI_DOUBLE);
        run_reduction(subtract, 0, &number, 1, MPI_INT);
        return MPI_Finalize();
    }
    MPI_Datatype label_type = create_struct_type(
        (int[]){ 1, 2, 8 }, (MPI_Aint[]){ 0, offsetof(labelled, index), offsetof(labelled, name) },
        (MPI_Datatype[]){ MPI_DOUBLE, MPI_INT, MPI_CHAR }, sizeof label);
    MPI_Datatype pad_type = create_struct_type(
        (int[]){ 1, 1, 1 }, (MPI_Aint[]){ 0, offsetof(padded, sum), offsetof(padded, count) },
        (MPI_Datatype[]){ MPI_CHAR, MPI_DOUBLE, MPI_SHORT }, sizeof pad);
    top_four sorted = { { 90 - 20 * rank, 25 + rank * rank % 3, 20 - rank, 3 * rank } };
    streak run = rank % 2 ? (streak){ 5, 5, 5, 5 } : (streak){ 9, 1 + rank % 3, 2, 4 };
    run_reduction(sum_double, 1, doubles, 1000, MPI_DOUBLE);
    run_reduction(sum_double, 1, doubles, 1, RAW(double));
    run_reduction(sum_float, 1, floats, 3, MPI_FLOAT);
    run_reduction(sum_long_double, 1, &third, 1, MPI_LONG_DOUBLE);
    run_reduction(norm, 1, doubles + 1, 5, MPI_DOUBLE);
    run_reduction(sum_padded, 1, &pad, 1, pad_type);
    run_reduction(sum_padded, 1, &pad, 1, RAW(padded));
    run_reduction(argmax, 1, value_indices, 500, MPI_DOUBLE_INT);
    run_reduction(argmax, 1, value_indices, 2, RAW(value_index));
    run_reduction(argmax_labelled, 1, &label, 1, label_type);
    run_reduction(lowest_rank, 1, &other, 1, RAW(index_value));
    run_reduction(product, 0, &(matrix){ { x, 0.3, -1.7, 1 / x } }, 1, create_array_type(4, MPI_DOUBLE));
    run_reduction(compensated, 1, &(double_double){ x / 7, 0 }, 1, create_array_type(2, MPI_DOUBLE));
    run_reduction(compensated, 1, &(double_double){ x / 7, 0 }, 1, RAW(double_double));
    run_reduction(merge_moments, 1, &(moments){ 3 + rank, 1e9 + x / 1e3, 0.7 }, 1, create_array_type(3, MPI_DOUBLE));
    run_reduction(merge_sorted, 1, &sorted, 1, create_array_type(4, MPI_INT));
    run_reduction(longest_streak, 0, &run, 1, create_array_type(4, MPI_INT));
    run_reduction(checked_sum, 1, &pair, 1, RAW(index_value));
    return MPI_Finalize();
}
