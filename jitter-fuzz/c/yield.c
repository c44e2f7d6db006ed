/* Interposes two functions, so that MPICH's ranks can oversubscribe a few cores. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <sched.h>
#include <sys/prctl.h>
#include <time.h>

#ifdef MPICH
enum { YIELD_SLEEP_NS = 20000, IDLE_POLLS_PER_YIELD = 8 };

/* Hydra starts each rank in a session of its own. Linux's autogroups then schedule sessions,
 * and a yield does not pass the core to another rank. A short sleep does. */
int sched_yield(void)
{
    static int has_set_timer_slack;
    if (!has_set_timer_slack)
        has_set_timer_slack = prctl(PR_SET_TIMERSLACK, 1) == 0;
    return nanosleep(&(struct timespec){.tv_nsec = YIELD_SLEEP_NS}, NULL);
}

/* MPICH on UCX spins on this without yielding, so each blocking call would cost a time slice. */
unsigned ucp_worker_progress(void *worker)
{
    static unsigned (*next_progress)(void *), idle_count;
    if (!next_progress)
        *(void **)&next_progress = dlsym(RTLD_NEXT, "ucp_worker_progress");
    unsigned event_count = next_progress(worker);
    if (!event_count && ++idle_count % IDLE_POLLS_PER_YIELD == 0)
        sched_yield();
    return event_count;
}
#endif
