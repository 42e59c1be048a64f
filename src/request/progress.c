#include "request/progress.h"
#include "health/failure.h"
#include "health/watchdog.h"
#include "request/enqueue.h"
#include "request/message.h"
#include "request/stream.h"
#include "request/yield.h"
#include "team/notice.h"
#include "util/clock.h"
#include "util/log.h"

#include <math.h>
#include <sched.h>
#include <ucc/api/tutti/progress.h>

enum {
    IDLE_CALLS_PER_POLL = 256,    /* an idle context still answers its peers now and then */
    BUSY_POLLS_PER_CLOCK = 64,    /* while requests keep completing */
    POLLS_BEFORE_YIELD = 1 << 14, /* about a millisecond: someone that we cannot see may want the core */
    POLLS_PER_YIELD = 64,
    MOST_DRAIN_ROUNDS = 1000,
    LINGERING_POLLS = 32,
    LINGERING_YIELDS = 16,
};

static ALWAYS_INLINE bool poll_transports(struct ucc_context *context)
{
    bool moved = false;
    for (struct list *node = context->fabrics.next; node != &context->fabrics; node = node->next) {
        struct fabric *fabric = container_of(node, struct fabric, in_context);
        for (bool (**poll)(struct fabric *) = fabric->polls; *poll; poll++)
            moved |= (*poll)(fabric);
    }
    while (!list_empty(&context->finished)) {
        struct task *task = container_of(list_pop(&context->finished), struct task, finished);
        task->done(task);
        moved = true;
    }
    return moved;
}

static NOINLINE void watch(struct ucc_context *context)
{
    /* No peer is blamed for what has arrived and only wants reading. */
    for (unsigned round = 0; round < MOST_DRAIN_ROUNDS && list_empty(&context_requests(context)->completed); round++) {
        if (!poll_transports(context) && !messages_match(context))
            break;
    }
    notices_read(context);
    watchdog_look(context);
    if (context_requests(context)->enqueuing_teams)
        enqueued_look(context);
}

static ALWAYS_INLINE struct poll_result poll_once(struct ucc_context *context)
{
    struct poll_result result = {poll_transports(context), false};
    if (++context_requests(context)->polls % BUSY_POLLS_PER_CLOCK == 0 ||
        list_empty(&context_requests(context)->completed)) {
        if (unlikely(clock_coarse() >= context_health(context)->next_watch))
            watch(context);
    }
    if (unlikely(context_health(context)->next_deadline != INFINITY))
        watchdog_check_deadlines(context);
    if (unlikely(!list_empty(&context_requests(context)->streams)))
        result.moved |= streams_poll(context);
    if (unlikely(!list_empty(&context_requests(context)->unmatched)))
        result.moved |= messages_match(context);
    if (unlikely(!list_empty(&context->notices)))
        notices_read(context);
    if (unlikely(!list_empty(&context->failing) || context_must_abort(context)))
        failures_settle(context);
    if (!list_empty(&context_requests(context)->completed))
        result = (struct poll_result){true, requests_deliver(context)};
    return result;
}

struct poll_result context_poll(struct ucc_context *context)
{
    struct poll_result result = poll_once(context);
    if (result.moved)
        context_changed(context);
    return result;
}

static bool is_time_to_yield(bool crowded, const void *waiter, unsigned fruitless_polls)
{
    static _Thread_local const void *last_waiter;
    static _Thread_local unsigned turns;
    if (!crowded && (fruitless_polls < POLLS_BEFORE_YIELD || fruitless_polls % POLLS_PER_YIELD))
        return false;
    /* A thread that drives several ranks in turn is most likely waiting for itself. */
    bool alone = last_waiter == waiter;
    last_waiter = waiter;
    return alone || !crowded || ++turns % (POLLS_PER_YIELD * 16) == 0;
}

void context_idle(bool crowded, const void *waiter, unsigned fruitless_polls)
{
    if (is_time_to_yield(crowded, waiter, fruitless_polls))
        sched_yield();
}

/* A spinning caller gives way to a thread that wants to post, but not for ever: threads that only ask for something
 * under the lock can keep a queue in front of it, and then nobody would poll. */
static bool takes_lock(struct ucc_context *context, bool yields)
{
    static _Thread_local unsigned refusals;
    bool gives_way = refusals < POLLS_PER_YIELD && atomic_load_explicit(&context->lock_waiters, memory_order_relaxed);
    if (!gives_way && !pthread_mutex_trylock(&context->lock)) {
        refusals = 0;
        return true;
    }
    if (++refusals % POLLS_PER_YIELD == 0 && yields)
        sched_yield();
    return false;
}

static NOINLINE ucc_status_t progress(struct ucc_context *context, bool yields, struct turn *turn)
{
    if (context->locking && !takes_lock(context, yields))
        return UCC_OK;
    struct poll_result result = poll_once(context);
    bool waiting = !result.moved && context_running(context);
    unsigned fruitless = context_requests(context)->fruitless_polls =
        waiting ? context_requests(context)->fruitless_polls + 1 : 0;
    bool crowded = context->crowded;
    if (result.moved)
        context_unlock(context);
    else
        context_unlock_unchanged(context);
    if (turn)
        *turn = (struct turn){true, result.moved, crowded};
    if (waiting && yields)
        context_idle(crowded, context, fruitless);
    return result.timed_out ? UCC_ERR_TIMED_OUT : UCC_OK;
}

struct turn context_turn(struct ucc_context *context, bool spins)
{
    struct turn turn = {0};
    progress(context, spins, &turn);
    return turn;
}

/* An MPI that calls through UCC's interface cannot sleep, so it has no better way than to yield. */
static bool may_sleep(const struct ucc_context *context)
{
    enum client_kind kind = context_client(context)->kind;
    return (kind == CLIENT_API || kind == CLIENT_CHECKED_MPI) && context->host->wait_policy != WAIT_SPIN;
}

void context_linger(struct ucc_context *context)
{
    unsigned patience = context->crowded ? LINGERING_YIELDS : LINGERING_POLLS;
    for (unsigned fruitless = 0; fruitless < patience && context_running(context);) {
        if (poll_once(context).moved)
            continue;
        fruitless++;
        if (!context->crowded || !is_time_to_yield(true, context, 0))
            continue;
        if (!may_sleep(context))
            sched_yield();
        else if (!yield_unless_costly())
            return;
    }
}

ucc_status_t pucc_context_progress(ucc_context_h context)
{
    if (unlikely(!context))
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_context_progress: the context is NULL");
    if (!context_running(context) && !context_must_abort(context)) {
        unsigned calls = atomic_load_explicit(&context_requests(context)->idle_calls, memory_order_relaxed) + 1;
        atomic_store_explicit(&context_requests(context)->idle_calls, calls, memory_order_relaxed);
        if (likely(calls % IDLE_CALLS_PER_POLL))
            return UCC_OK;
    }
    return progress(context, true, NULL);
}

int tutti_context_advance(ucc_context_h context)
{
    return context && context_turn(context, true).moved;
}
