/* Blocking waits: a waiter spins, then yields, and then sleeps. */
#include "request/progress.h"
#include "request/request.h"
#include "request/yield.h"
#include "util/clock.h"
#include "util/log.h"

#include <math.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* In units of what a sleep costs. A waiter that gave up sooner than its peer can wake would be asleep in turn when
 * that one answers, and so on for ever: so patience grows after a sleep that was over at once. */
enum { LEAST_PATIENCE = 2, MOST_PATIENCE = 16 };

/* A turn in which others had the core has not burnt it, and counts for no more than this part of a unit. */
static const double LONGEST_TURN = 1.0 / 8;

/* It outlasts a wait that has timed out, so that a loop of short waits does not spin in each. */
struct pace {
    double spun, patience;
    double idle_since; /* 0 once something has moved */
    double last_turn;
    bool shares_core; /* its last yield ran another thread, perhaps the very peer that it waited for */
};

static _Thread_local struct pace thread_pace = {.patience = LEAST_PATIENCE};

static double sleep_cost = 10e-6; /* the guess stays where there is no timer */

/* How much longer than asked a short sleep takes, at best. That leaves out the waker's half of the work. */
static void measure_sleep_cost(void)
{
    enum { SAMPLES = 5 };
    const double asked = 20e-6;
    double least = INFINITY;
    int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    for (int sample = 0; timer >= 0 && sample < SAMPLES; sample++) {
        uint64_t expiries;
        double start = clock_now();
        if (timerfd_settime(timer, 0, &(struct itimerspec){.it_value = timespec_of(asked)}, NULL) ||
            read(timer, &expiries, sizeof expiries) < 0)
            continue;
        double excess = clock_now() - start - asked;
        least = excess > 0 && excess < least ? excess : least;
    }
    if (timer >= 0)
        close(timer);
    /* Past this it was not the sleep that took long, but the wait for a core or for a coarse timer. */
    if (least < SHORTEST_TIME_SLICE / MOST_PATIENCE)
        sleep_cost = 2 * least;
    log_message(LOG_DEBUG, "a sleep and a wake-up take about %.1f us", sleep_cost * 1e6);
}

static void count_turn(struct pace *pace, double now)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!pace->idle_since) {
        pthread_once(&once, measure_sleep_cost);
        pace->idle_since = pace->last_turn = now;
        pace->spun = 0;
    }
    double turn = (now - pace->last_turn) / sleep_cost;
    pace->spun += turn < LONGEST_TURN ? turn : LONGEST_TURN;
    pace->last_turn = now;
}

static bool stays_awake(const struct ucc_context *context, struct pace *pace, bool crowded)
{
    if (context->host->wait_policy == WAIT_SLEEP)
        return false;
    /* Where ranks take turns, a peer is as late as all of their turns together. */
    if (crowded)
        return pace->spun < MOST_PATIENCE && yield_unless_costly();
    if (pace->spun < 1 && !pace->shares_core)
        return true;
    if (pace->spun >= pace->patience)
        return false;
    /* The kernel may put ranks that are not bound on one core, however many others are idle. */
    bool has_yielded = yield_unless_costly();
    pace->shares_core = has_yielded && has_lost_core();
    return has_yielded || pace->spun < 1;
}

/* Waiters that are in line for the lock cost one another their turns, so each makes up for that once it has it. */
static void sleep_once(struct ucc_context *context, struct pace *pace, const struct sleeper *sleeper, bool has_polled)
{
    context_lock(context);
    enum sleep_end end = !has_polled && context_poll(context).moved ? SLEEP_NOT_BEGUN : context_sleep(context, sleeper);
    context_unlock_unchanged(context);
    if (end == SLEEP_TIMED_OUT) {
        pace->patience = LEAST_PATIENCE;
        pace->spun = MOST_PATIENCE;
        return;
    }
    if (end == SLEEP_WOKEN) {
        double patience = pace->patience * (clock_now() - pace->last_turn < MOST_PATIENCE * sleep_cost ? 2 : 0.5);
        pace->patience = fmin(fmax(patience, LEAST_PATIENCE), MOST_PATIENCE);
    }
    pace->idle_since = 0;
}

/* The progress thread has stood back while this one slept. */
static void hand_back(struct ucc_context *context)
{
    context_lock(context);
    if (context_requests(context)->thread)
        progress_thread_wake(context);
    context_unlock_unchanged(context);
}

static ucc_status_t wait_until(struct ucc_context *context, tutti_condition_t is_done, void *argument, double seconds)
{
    struct pace *pace = &thread_pace;
    bool spins = context->host->wait_policy == WAIT_SPIN, may_have_slept = pace->idle_since;
    for (double deadline = 0; !is_done(argument);) {
        struct turn turn = context_turn(context, spins);
        if (is_done(argument))
            break;
        double now = clock_now();
        deadline = deadline ? deadline : now + seconds;
        if (turn.moved)
            pace->idle_since = 0;
        if (now >= deadline)
            return UCC_INPROGRESS;
        if (turn.moved || spins)
            continue;
        count_turn(pace, now);
        if (stays_awake(context, pace, turn.crowded))
            continue;
        struct sleeper sleeper = {is_done, argument, deadline - now, nap_after(now - pace->idle_since)};
        /* Beside a busy process every wait sleeps, and a timer before the next tick would make each a third dearer. */
        if (yielding_is_costly(now) && sleeper.most < clock_coarse_tick())
            sleeper.most = clock_coarse_tick();
        sleep_once(context, pace, &sleeper, turn.has_polled);
        may_have_slept = true;
    }
    pace->idle_since = 0;
    if (may_have_slept && context_running(context))
        hand_back(context);
    return UCC_OK;
}

ucc_status_t tutti_context_wait(ucc_context_h context, tutti_condition_t is_done, void *argument, double seconds)
{
    if (!context || !is_done || !(seconds >= 0))
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_context_wait: %s",
                           !context   ? "the context is NULL"
                           : !is_done ? "the condition is NULL"
                                      : "the time is negative or not a number");
    return wait_until(context, is_done, argument, seconds);
}

static ucc_status_t status_of(const struct request *request)
{
    return __atomic_load_n(&request->handle.status, __ATOMIC_ACQUIRE);
}

static int has_ended(void *request)
{
    return status_of(request) != UCC_INPROGRESS;
}

ucc_status_t tutti_collective_wait_for(ucc_coll_req_h request, double seconds)
{
    struct request *self = request_of(request);
    if (!self || !self->post.team || !(seconds >= 0))
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_collective_wait_for: %s",
                           !self              ? "the request is NULL"
                           : !self->post.team ? "the request has already been finalized"
                                              : "the time is negative or not a number");
    wait_until(self->post.team->context, has_ended, self, seconds);
    return status_of(self);
}
