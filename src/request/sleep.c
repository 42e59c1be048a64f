/* No wake-up is lost, since a sleeper first says that it sleeps and then looks once more: each transport in its `arm`,
 * and this file for the other threads of the process. See docs/internals/waiting.md. */
#include "request/sleep.h"

#include "request/progress.h"
#include "team/tl.h"
#include "util/clock.h"
#include "util/log.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { MOST_DESCRIPTORS = 32, NAPS_PER_IDLE_TIME = 16 };

static const double SHORTEST_NAP = 20e-6, LONGEST_NAP = 2e-3;
static const double IDLE_SLEEP = 0.25; /* with no request there is little for the watchdog to do */

struct poll_set {
    enum sleep_kind kind;
    unsigned count;
    struct pollfd descriptors[MOST_DESCRIPTORS + 1]; /* the last is for the threads of this process */
};

static struct context_sleep *sleep_of(const struct ucc_context *context)
{
    return &context_requests(context)->sleep;
}

void sleep_init(struct ucc_context *context)
{
    context->thread_event = context->loop_timer = sleep_of(context)->loop_descriptor = -1;
    condition_init(&sleep_of(context)->watch_ended);
}

static void close_if_open(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

void sleep_destroy(struct ucc_context *context)
{
    close_if_open(&context->thread_event);
    close_if_open(&context->loop_timer);
    close_if_open(&sleep_of(context)->loop_descriptor);
    pthread_cond_destroy(&sleep_of(context)->watch_ended);
}

double nap_after(double idle_seconds)
{
    return fmin(SHORTEST_NAP + idle_seconds / NAPS_PER_IDLE_TIME, LONGEST_NAP);
}

static void limit(struct poll_set *set, enum sleep_kind kind)
{
    if (kind < set->kind)
        set->kind = kind;
}

static void arm_fabric(struct fabric *fabric, struct poll_set *set)
{
    for (unsigned left = fabric->started; left && set->kind != SLEEP_NOT_YET; left &= left - 1) {
        const struct tl *tl = components[__builtin_ctz(left)]->tl;
        int descriptor = -1;
        limit(set, tl->arm && set->count < MOST_DESCRIPTORS ? tl->arm(fabric, &descriptor) : SLEEP_BRIEFLY);
        if (descriptor >= 0)
            set->descriptors[set->count++] = (struct pollfd){descriptor, POLLIN};
    }
}

static void arm(struct ucc_context *context, struct poll_set *set)
{
    set->count = 0;
    set->kind = list_empty(&context_requests(context)->streams) ? SLEEP_UNTIL_WOKEN : SLEEP_BRIEFLY;
    if (context->host->wait_policy == WAIT_SPIN) {
        set->kind = SLEEP_BRIEFLY;
    } else {
        list_for_each (node, &context->fabrics)
            arm_fabric(container_of(node, struct fabric, in_context), set);
    }
    if (!list_empty(&context->finished) || !list_empty(&context->notices) || !list_empty(&context->failing) ||
        !list_empty(&context_requests(context)->completed))
        set->kind = SLEEP_NOT_YET;
    /* Arming takes back the signs of earlier events, which another sleeper may not have seen yet. */
    if (set->kind == SLEEP_NOT_YET)
        context_changed(context);
}

/* Until the watchdog's next look, which is what finds a dead peer, or a request's deadline. */
static double time_to_sleep(struct ucc_context *context, const struct poll_set *set, double nap)
{
    const struct context_health *health = context_health(context);
    double seconds = IDLE_SLEEP;
    if (context_running(context)) {
        double now = clock_now();
        seconds = fmin(health->next_watch + 2 * clock_coarse_tick(), health->next_deadline) - now;
    }
    sleep_of(context)->counts.sleeps++;
    sleep_of(context)->counts.naps += set->kind == SLEEP_BRIEFLY;
    seconds = set->kind == SLEEP_BRIEFLY ? fmin(seconds, nap) : seconds;
    return fmax(seconds, SHORTEST_NAP);
}

/* The fence pairs with that of context_wake. */
static bool is_needless(struct ucc_context *context, const struct sleeper *sleeper)
{
    atomic_thread_fence(memory_order_seq_cst);
    return context_must_abort(context) || (sleeper->is_done && sleeper->is_done(sleeper->argument));
}

static bool has_thread_event(struct ucc_context *context)
{
    if (context->thread_event < 0)
        context->thread_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (context->thread_event < 0 && !sleep_of(context)->has_warned) {
        log_message(LOG_WARN, "cannot make an event descriptor: %s; waits take short naps", strerror(errno));
        sleep_of(context)->has_warned = true;
    }
    return context->thread_event >= 0;
}

static enum sleep_end await_descriptors(struct poll_set *set, double seconds)
{
    struct timespec timeout = timespec_of(seconds);
    int ready = ppoll(set->descriptors, set->count, &timeout, NULL);
    const struct pollfd *event = &set->descriptors[set->count - 1];
    if (event->revents)
        (void)eventfd_read(event->fd, &(eventfd_t){0});
    return ready > 0 ? SLEEP_WOKEN : SLEEP_TIMED_OUT;
}

static enum sleep_end watch_descriptors(struct ucc_context *context, const struct sleeper *sleeper)
{
    struct context_sleep *sleep = sleep_of(context);
    struct poll_set set;
    arm(context, &set);
    if (set.kind == SLEEP_NOT_YET)
        return SLEEP_NOT_BEGUN;
    if (has_thread_event(context))
        atomic_fetch_or(&context->sleepers, SLEEPER_THREAD);
    else
        limit(&set, SLEEP_BRIEFLY);
    set.descriptors[set.count++] = (struct pollfd){context->thread_event, POLLIN};
    double seconds = fmin(time_to_sleep(context, &set, sleeper->nap), sleeper->most);
    sleep->is_watched = true;
    sleep->is_watched_by_progress_thread = !sleeper->is_done;

    context_unlock_unchanged(context);
    enum sleep_end end = is_needless(context, sleeper) ? SLEEP_NOT_BEGUN : await_descriptors(&set, seconds);
    bool interrupted = !(atomic_fetch_and(&context->sleepers, ~(unsigned)SLEEPER_THREAD) & SLEEPER_THREAD);
    context_lock(context);

    sleep->interruptions += interrupted;
    sleep->counts.wakeups += end == SLEEP_WOKEN;
    sleep->is_watched = sleep->is_watched_by_progress_thread = false;
    sleep->watches++;
    pthread_cond_broadcast(&sleep->watch_ended);
    return end;
}

static enum sleep_end follow(struct ucc_context *context, const struct sleeper *sleeper)
{
    struct context_sleep *sleep = sleep_of(context);
    unsigned watches = sleep->watches;
    /* That thread makes way, or each message would have to wake two threads in a row. */
    if (sleep->is_watched_by_progress_thread)
        context_changed(context);
    context_unlock_unchanged(context);
    bool needless = is_needless(context, sleeper);
    context_lock(context);
    struct timespec until = timespec_of(clock_now() + fmin(sleeper->most, IDLE_SLEEP));
    if (needless || sleep->watches != watches)
        return SLEEP_NOT_BEGUN;
    sleep->counts.sleeps++;
    (void)pthread_cond_timedwait(&sleep->watch_ended, &context->lock, &until);
    /* The watcher does what there is to do, so this one need not spin again. */
    return SLEEP_TIMED_OUT;
}

enum sleep_end context_sleep(struct ucc_context *context, const struct sleeper *sleeper)
{
    struct context_sleep *sleep = sleep_of(context);
    sleep->threads += sleeper->is_done != NULL;
    enum sleep_end end = sleep->is_watched ? follow(context, sleeper) : watch_descriptors(context, sleeper);
    sleep->threads -= sleeper->is_done != NULL;
    return end;
}

static bool loop_watches(struct ucc_context *context, int descriptor)
{
    struct epoll_event event = {.events = EPOLLIN};
    return epoll_ctl(sleep_of(context)->loop_descriptor, EPOLL_CTL_ADD, descriptor, &event) == 0 || errno == EEXIST;
}

static ucc_status_t open_loop_descriptor(struct ucc_context *context)
{
    int *descriptor = &sleep_of(context)->loop_descriptor;
    if (*descriptor >= 0)
        return UCC_OK;
    if ((*descriptor = epoll_create1(EPOLL_CLOEXEC)) >= 0 &&
        (context->loop_timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) >= 0 &&
        loop_watches(context, context->loop_timer))
        return UCC_OK;
    ucc_status_t status = log_failure(UCC_ERR_NO_RESOURCE, "cannot make the context's descriptor: %s", strerror(errno));
    close_if_open(descriptor);
    close_if_open(&context->loop_timer);
    return status;
}

ucc_status_t tutti_context_descriptor(ucc_context_h context, int *descriptor)
{
    if (!context || !descriptor)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_context_descriptor: the %s is NULL",
                           context ? "place for the descriptor" : "context");
    context_lock(context);
    ucc_status_t status = open_loop_descriptor(context);
    *descriptor = sleep_of(context)->loop_descriptor;
    context_unlock_unchanged(context);
    return status;
}

static ucc_status_t arm_loop(struct ucc_context *context)
{
    struct poll_set set;
    atomic_fetch_and(&context->sleepers, ~(unsigned)SLEEPER_LOOP);
    if (context_poll(context).moved)
        return UCC_INPROGRESS;
    arm(context, &set);
    if (set.kind == SLEEP_NOT_YET)
        return UCC_INPROGRESS;
    for (unsigned i = 0; i < set.count; i++) {
        if (!loop_watches(context, set.descriptors[i].fd))
            limit(&set, SLEEP_BRIEFLY);
    }
    struct itimerspec timer = {.it_value = timespec_of(time_to_sleep(context, &set, LONGEST_NAP / 2))};
    (void)timerfd_settime(context->loop_timer, 0, &timer, NULL);
    atomic_fetch_or(&context->sleepers, SLEEPER_LOOP);
    return is_needless(context, &(struct sleeper){0}) ? UCC_INPROGRESS : UCC_OK;
}

ucc_status_t tutti_context_arm(ucc_context_h context)
{
    if (!context)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_context_arm: the context is NULL");
    context_lock(context);
    ucc_status_t status = open_loop_descriptor(context);
    if (status == UCC_OK)
        status = arm_loop(context);
    context_unlock_unchanged(context);
    return status;
}

ucc_status_t tutti_context_wake(ucc_context_h context)
{
    if (!context)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_context_wake: the context is NULL");
    context_wake(context);
    return UCC_OK;
}

ucc_status_t tutti_context_wait_counts(ucc_context_h context, tutti_wait_counts_t *counts)
{
    if (!context || !counts)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_context_wait_counts: the %s is NULL",
                           context ? "place for the counts" : "context");
    context_lock(context);
    *counts = sleep_of(context)->counts;
    context_unlock_unchanged(context);
    return UCC_OK;
}
