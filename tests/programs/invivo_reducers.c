/* ranks: 1; expect: check
 * Reducers with a fault each. With an argument, each is in its corrected form. */
#include "test.h"

#include <jitter.h>
#include <math.h>

static int is_fixed;

struct record {
    int id;
    unsigned code;
    double value;
};

#define REDUCER(name, element, type)                                   \
    static void name##_of(const element *x, size_t n, type *out);      \
    static void name(const void *list, size_t count, void *result)     \
    {                                                                  \
        name##_of(list, count, result);                                \
    }                                                                  \
    static void name##_of(const element *x, size_t n, type *out)
#define EACH for (size_t i = 0; i < n; i++)

REDUCER(salaries, double, double)
{
    double sum = 0;
    size_t used_count = is_fixed || n < 3 ? n : 3;
    for (size_t i = 0; i < used_count; i++)
        sum += x[i] / used_count;
    *out = sum > 100000 ? sum : 0;
}

REDUCER(argmax, struct record, int)
{
    const struct record *best = x;
    EACH if (x[i].value > best->value || (is_fixed && x[i].value == best->value && x[i].id < best->id))
        best = &x[i];
    *out = best->id;
}

REDUCER(running_mean, float, double)
{
    float mean = 0;
    EACH mean += (x[i] - mean) / (is_fixed || i == 0 ? i + 1 : 2);
    *out = mean;
}

REDUCER(distinct, int, int)
{
    EACH {
        int seen = 0;
        for (size_t j = is_fixed || i < 20 ? 0 : i - 20; j < i; j++)
            seen |= x[j] == x[i];
        *out += !seen;
    }
}

REDUCER(reset_code, struct record, long)
{
    EACH {
        if (x[i].code == 0x5eed1e55u)
            *out = is_fixed ? *out + 7 : 0;
        else
            *out += x[i].id;
    }
}

/* The guard is on a hash of the value, so the value itself is in no comparison. */
REDUCER(hashed_guard, unsigned, unsigned)
{
    EACH {
        if (x[i] * 2654435761u + 12345u == 0xc0ffee11u) {
            if (!is_fixed)
                break;
            continue;
        }
        *out += x[i];
    }
}

REDUCER(nested_guards, struct record, long)
{
    EACH {
        switch (x[i].code) {
        case 0x7a11beefu:
            if ((x[i].id ^ 0x1badf00d) == 0x600dcafe)
                *out = is_fixed ? *out + 3 : *out * 3;
            break;
        case 17:
        case 99:
            *out += 2;
            break;
        default:
            *out += 1;
        }
    }
}

/* The rest are always correct. */

REDUCER(variance, double, double)
{
    double sum = 0, squares = 0;
    EACH sum += x[i], squares += x[i] * x[i];
    *out = sqrt(fabs(squares / n - sum / n * (sum / n)));
}

REDUCER(fragile, int, long)
{
    static const int weights[4] = { 3, 1, 4, 1 };
    EACH {
        if (x[i] == 1000)
            exit(2);
        if (x[i] < 0)
            abort();
        for (volatile int spin = x[i] == 424242; spin;)
            ;
        *out += 1000 / x[i] + *(x[i] > 100 ? (volatile const int *)8 : &weights[x[i] % 4]);
    }
}

REDUCER(stateful, int, long)
{
    static long calls;
    EACH *out += x[i];
    *out += calls++;
}

int main(int argc, char **argv)
{
    struct record records[] = { { 1, 10, 0.1 }, { 2, 20, 7.3 }, { 3, 30, 2.9 } };
    double doubles[] = { 41000.1, 41000.7, 41000.3, 40999.9 };
    float floats[] = { 0.1f, 1e4f, -3.7f };
    int ints[] = { 4, 8, 15, 16 };
    init_mpi(&argc, &argv);
    is_fixed = argc > 1;
    JITTER_REDUCER("salaries", salaries, doubles, 4, "d", "d");
    JITTER_REDUCER("argmax", argmax, records, 3, "i I d", "i");
    JITTER_REDUCER("running_mean", running_mean, floats, 3, "f", "d");
    JITTER_REDUCER("distinct", distinct, ints, 4, "i", "i");
    JITTER_REDUCER("reset_code", reset_code, records, 3, "i I d", "l");
    JITTER_REDUCER("hashed_guard", hashed_guard, ints, 0, "I", "I");
    JITTER_REDUCER("nested_guards", nested_guards, records, 3, "i I d", "l");
    JITTER_REDUCER("variance", variance, doubles, 4, "d", "d");
    JITTER_REDUCER("fragile", fragile, ints, 4, "i", "l");
    JITTER_REDUCER("stateful", stateful, ints, 4, "i", "l");
    if (!is_fixed)
        JITTER_REDUCER("misdescribed", argmax, records, 3, "i I", "i");
    MPI_Finalize();
    return 0;
}
