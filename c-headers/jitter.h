/* jitter.h: checks inside a running MPI job, for C99 and C++. See docs/invivo.md.
 *
 * There is nothing to link (before glibc 2.34: -ldl). Without libjitter.so in the process, no test
 * or reducer runs and nothing is reported. Names that end in an underscore are private. */
#ifndef JITTER_H
#define JITTER_H

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

/* A test of the program's state. It passes by returning 0. */
typedef int jitter_test(void *state);

/* A function over `count` elements. `result` is zero-initialized. */
typedef void jitter_reducer(const void *list, size_t count, void *result);

/* Enables or disables perturbation of this rank's later MPI calls. Returns the previous setting. */
#define JITTER_PERTURB(on) jitter_get_entry_()(0, 0, 0, 0, 0, 0, (on) ? 1 : 0, 0, 0, 0, 0)

/* A false condition is a finding, and the program continues. In a test, it fails the test. The
 * condition is evaluated once, with or without the layer. */
#define JITTER_ASSERT(condition) \
    ((void)((condition)          \
                ? 0              \
                : jitter_get_entry_()(1, 0, __FILE__, #condition, 0, 0, __LINE__, 0, 0, 0, 0)))

/* At a sampled call, runs test(state) in a forked copy of this rank while the rank continues.
 * `name` must be constant for a call site. `state` is evaluated at sampled calls only. */
#define JITTER_TEST(name, test, state)                                                         \
    do {                                                                                       \
        static struct jitter_mark_ jitter_site_;                                               \
        if (jitter_is_due_(&jitter_site_)) {                                                   \
            jitter_test *jitter_function_ = (test);                                            \
            jitter_get_entry_()(2, &jitter_site_, (name), 0,                                   \
                                (jitter_callback_ *)jitter_function_, (state), 0, 0, 0, 0, 0); \
        }                                                                                      \
    } while (0)

/* At a sampled call, searches in a forked copy for a list whose order changes `reducer`'s result.
 * `list` points to `count` live elements to start from; there may be none.
 *
 * `element` and `result` describe the members of those two types, which have C layout:
 *     b h i q   signed integers of 1, 2, 4 and 8 bytes (l is q); in capitals, unsigned
 *     f d       float, double
 *     16s       a char[16] that holds text
 *     p         a pointer, or 8 other bytes for which no new values may be generated
 *     x         a byte to ignore
 * A numeric prefix repeats a letter: struct { int id; double position[3]; } is "i 3d". */
#define JITTER_REDUCER(name, reducer, list, count, element, result)                            \
    do {                                                                                       \
        static struct jitter_mark_ jitter_site_;                                               \
        if (jitter_is_due_(&jitter_site_)) {                                                   \
            jitter_reducer *jitter_function_ = (reducer);                                      \
            jitter_get_entry_()(3, &jitter_site_, (name), #reducer,                            \
                                (jitter_callback_ *)jitter_function_, (list), (size_t)(count), \
                                sizeof *(list), (element), (result), jitter_get_hooks_());     \
        }                                                                                      \
    } while (0)

/* The remainder is private implementation. */

#ifdef __cplusplus
extern "C" {
#endif

/* The sampling state of one call site. libjitter.so sets `skip`, the number of calls to omit, and
 * alone uses the other fields. */
struct jitter_mark_ {
    int64_t skip, due, pause;
};

typedef void jitter_callback_(void);

/* `request` is 0 to 3, for the four macros in their order above. */
typedef int jitter_entry_(int request, struct jitter_mark_ *mark, const char *name,
                          const char *text, jitter_callback_ *function, const void *data,
                          size_t count, size_t size, const char *element, const char *result,
                          jitter_callback_ *const *hooks);

/* A race between threads only makes the count inexact. */
static inline int jitter_is_due_(struct jitter_mark_ *mark)
{
    int64_t skip = __atomic_load_n(&mark->skip, __ATOMIC_RELAXED);
    if (__builtin_expect(skip <= 0, 0))
        return 1;
    __atomic_store_n(&mark->skip, skip - 1, __ATOMIC_RELAXED);
    return 0;
}

/* The entry point when libjitter.so is not loaded. It disables the call site. */
static inline int jitter_stub_entry_(int request, struct jitter_mark_ *mark, const char *name,
                                     const char *text, jitter_callback_ *function, const void *data,
                                     size_t count, size_t size, const char *element,
                                     const char *result, jitter_callback_ *const *hooks)
{
    (void)request, (void)name, (void)text, (void)function, (void)data, (void)count, (void)size;
    (void)element, (void)result, (void)hooks;
    if (mark)
        __atomic_store_n(&mark->skip, (int64_t)1 << 62, __ATOMIC_RELAXED);
    return 1;
}

/* Uses dlsym, because a weak symbol stays unresolved in a program that is not position-independent,
 * and when jitter is a PnMPI module. */
static inline jitter_entry_ *jitter_get_entry_(void)
{
    static jitter_entry_ *cached_entry;
    jitter_entry_ *entry = __atomic_load_n(&cached_entry, __ATOMIC_RELAXED);
    if (!entry) {
        void *library = dlopen("libjitter.so", RTLD_LAZY | RTLD_NOLOAD);
        void *symbol = library ? dlsym(library, "jitter_entry_v1") : library;
        __builtin_memcpy(&entry, &symbol, sizeof entry);
        if (!entry) {
            entry = jitter_stub_entry_;
            dlerror();
        }
        __atomic_store_n(&cached_entry, entry, __ATOMIC_RELAXED);
    }
    return entry;
}

/* The callbacks of -fsanitize-coverage=trace-cmp. They are weak, so that a fuzzer's definitions
 * override them, and contain only padding that the sandbox patches with a jump. JITTER_NO_HOOKS
 * omits them. */
#ifndef JITTER_NO_HOOKS

#ifdef __x86_64__
#define JITTER_PATCH_AREA_ __asm__ volatile(".skip 16, 0x90")
#else
#define JITTER_PATCH_AREA_ (void)0
#endif

#define JITTER_FOR_EACH_HOOK_(X)                                        \
    X(cmp1, uint8_t, uint8_t) X(cmp2, uint16_t, uint16_t)               \
    X(cmp4, uint32_t, uint32_t) X(cmp8, uint64_t, uint64_t)             \
    X(const_cmp1, uint8_t, uint8_t) X(const_cmp2, uint16_t, uint16_t)   \
    X(const_cmp4, uint32_t, uint32_t) X(const_cmp8, uint64_t, uint64_t) \
    X(switch, uint64_t, void *) X(cmpf, float, float) X(cmpd, double, double)
#define JITTER_DEFINE_HOOK_(name, left_type, right_type)                                      \
    void __sanitizer_cov_trace_##name(left_type left, right_type right);                      \
    __attribute__((weak)) void __sanitizer_cov_trace_##name(left_type left, right_type right) \
    {                                                                                         \
        (void)left, (void)right;                                                              \
        JITTER_PATCH_AREA_;                                                                   \
    }
#define JITTER_LIST_HOOK_(name, left_type, right_type) \
    (jitter_callback_ *)__sanitizer_cov_trace_##name,

JITTER_FOR_EACH_HOOK_(JITTER_DEFINE_HOOK_)

static inline jitter_callback_ *const *jitter_get_hooks_(void)
{
    static jitter_callback_ *const hooks[] = { JITTER_FOR_EACH_HOOK_(JITTER_LIST_HOOK_) };
    return hooks;
}

#else
#define jitter_get_hooks_() 0
#endif

#ifdef __cplusplus
}
#endif

#endif
