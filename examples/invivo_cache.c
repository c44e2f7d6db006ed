/* ranks: 2; expect: check
 * An in vivo test. The cache miscounts only once it is full, which its unit test never
 * reaches, and which does not affect the job's output. With an argument it counts correctly. */
#include <jitter.h>
#include <mpi.h>
#include <stdio.h>

enum { CAPACITY = 8 };

struct cache {
    int keys[CAPACITY], used, next, count;
};

static int is_corrected;

static void put_key(struct cache *cache, int key)
{
    int evicts = cache->used == CAPACITY;
    cache->keys[cache->next] = key;
    cache->next = (cache->next + 1) % CAPACITY;
    cache->used += !evicts;
    cache->count += is_corrected ? !evicts : 1;
}

/* This modifies the cache. In vivo it runs on a copy, so the job never sees the extra key. */
static int put_keeps_count(void *state)
{
    struct cache *cache = (struct cache *)state;
    put_key(cache, -1);
    JITTER_ASSERT(cache->count == cache->used);
    return cache->count != cache->used;
}

int main(int argc, char **argv)
{
    static struct cache empty_cache, cache;
    int rank, sum = 0, total;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    is_corrected = argc > 1;
    if (rank == 0)
        printf("unit test %s\n", put_keeps_count(&empty_cache) ? "failed" : "passed");

    for (int step = 0; step < 20; step++) {
        JITTER_TEST("cache", put_keeps_count, &cache);
        put_key(&cache, 100 * rank + step);
    }

    for (int i = 0; i < cache.used; i++)
        sum += cache.keys[i];
    MPI_Reduce(&sum, &total, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("sum of cached keys %d\n", total);
    MPI_Finalize();
    return 0;
}
