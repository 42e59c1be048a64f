#include "request/yield.h"

#include "util/base.h"
#include "util/clock.h"

#include <sched.h>
#include <sys/resource.h>

/* The pause grows while each trial loses a slice again, so that the trials cost little. */
enum { GROWTH = 4, MOST_SLICES = 64 };
static const double LONGEST_SLICE = 20 * SHORTEST_TIME_SLICE;

/* Reading the clock adds a twentieth to a yield, so with no sign of trouble only some are timed. */
enum { UNTIMED_YIELDS = 6 };

static _Thread_local struct {
    double paused_until;
    unsigned slices, untimed;
    long switches;
} yields;

bool yielding_is_costly(double now)
{
    return now < yields.paused_until;
}

bool yield_unless_costly(void)
{
    if (yields.untimed) {
        yields.untimed--;
        sched_yield();
        return true;
    }
    double start = clock_now();
    if (yielding_is_costly(start))
        return false;
    sched_yield();
    double end = clock_now(), slice = end - start < LONGEST_SLICE ? end - start : LONGEST_SLICE;
    if (slice > SHORTEST_TIME_SLICE) {
        yields.slices =
            start - yields.paused_until < slice ? (unsigned)min_size(GROWTH * (size_t)yields.slices, MOST_SLICES) : 1;
        yields.paused_until = end + yields.slices * slice;
    } else if (end - yields.paused_until > LONGEST_SLICE) {
        yields.untimed = UNTIMED_YIELDS;
    }
    return true;
}

bool has_lost_core(void)
{
    struct rusage usage;
    if (getrusage(RUSAGE_THREAD, &usage) || usage.ru_nivcsw == yields.switches)
        return false;
    yields.switches = usage.ru_nivcsw;
    return true;
}
