/* Keeps a worker going for an application that has turned away: by a thread while it computes, and until the peers
 * have everything when it closes or exits. Only UCX runs here, and so nothing of the application's does. */
#include "tl/ucp/module/worker.h"
#include "util/clock.h"
#include "util/thread.h"

#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A peer waits two long naps at most for a first answer. A handshake has several steps, so naps are short after one. */
enum { LONG_NAP_NS = 25000000, SHORT_NAP_NS = 200000, SECOND_NS = 1000000000, MOST_ROUNDS = 256 };

/* For a goodbye to a peer that is owed nothing else, and between looks at the processes of peers. */
static const double COURTESY_SECONDS = 0.1;

static pthread_mutex_t workers_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list workers = {&workers, &workers};

bool worker_drain(struct wire_worker *worker)
{
    detached_free(&worker->spent_detached);
    int round = 0;
    while (round < MOST_ROUNDS && !worker->device_ops && ucp_worker_progress(worker->worker))
        round++;
    worker->has_drained |= round;
    /* This has taken the events that a sleeper is waiting for. */
    if (round && worker->is_armed) {
        worker->is_armed = false;
        (void)ucp_worker_signal(worker->worker);
    }
    return round;
}

static bool progress_if_unused(struct wire_worker *worker)
{
    if (atomic_exchange_explicit(&worker->used, false, memory_order_relaxed) || !worker_try_lock(worker))
        return false;
    bool moved = worker_drain(worker);
    worker_unlock(worker);
    return moved;
}

static void *run(void *argument)
{
    struct wire_worker *worker = argument;
    worker->async_thread_id = (int)syscall(SYS_gettid);
    pthread_setname_np(pthread_self(), "tutti-ucp");
    pthread_mutex_lock(&worker->nap_lock);
    for (size_t nap = LONG_NAP_NS; !worker->dismissed;) {
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_nsec += (long)nap;
        until.tv_sec += until.tv_nsec / SECOND_NS;
        until.tv_nsec %= SECOND_NS;
        if (pthread_cond_timedwait(&worker->dismissal, &worker->nap_lock, &until) == 0)
            continue;
        bool is_back = atomic_load_explicit(&worker->used, memory_order_relaxed);
        nap = progress_if_unused(worker) ? SHORT_NAP_NS : is_back ? LONG_NAP_NS : min_size(2 * nap, LONG_NAP_NS);
    }
    pthread_mutex_unlock(&worker->nap_lock);
    return NULL;
}

static void lock_workers(void)
{
    pthread_mutex_lock(&workers_lock);
}

static void unlock_workers(void)
{
    pthread_mutex_unlock(&workers_lock);
}

/* A forked child has no async threads, and the connections are still its parent's. */
static void forget_in_child(void)
{
    list_init(&workers);
    unlock_workers();
}

__attribute__((constructor)) static void handle_forks(void)
{
    pthread_atfork(lock_workers, unlock_workers, forget_in_child);
}

bool async_thread_start(struct wire_worker *worker)
{
    condition_init(&worker->dismissal);
    pthread_mutex_init(&worker->nap_lock, NULL);
    bool started = thread_start(&worker->async_thread, run, worker) == 0;
    lock_workers();
    if (started)
        list_append(&workers, &worker->in_process);
    unlock_workers();
    return started;
}

static void dismiss(struct wire_worker *worker)
{
    list_remove(&worker->in_process);
    pthread_mutex_lock(&worker->nap_lock);
    worker->dismissed = true;
    pthread_cond_signal(&worker->dismissal);
    pthread_mutex_unlock(&worker->nap_lock);
    pthread_join(worker->async_thread, NULL);
}

void async_thread_stop(struct wire_worker *worker)
{
    lock_workers();
    if (!list_empty(&worker->in_process))
        dismiss(worker);
    unlock_workers();
}

/* A peer that has gone needs nothing, and on RDMA it would take UCX many seconds to find that out. */
static bool is_reachable(struct wire_worker *worker, struct connection *connection, bool looks_at_process)
{
    ucp_tag_recv_info_t info;
    connection->is_broken |=
        !connection->ep || ucp_tag_probe_nb(worker->worker, connection->endpoint->goodbye_tag, UINT64_MAX, 0, &info) ||
        (looks_at_process && worker->needs.has_ended(connection->endpoint));
    return !connection->is_broken;
}

static void say_goodbye(struct wire_worker *worker)
{
    worker_drain(worker);
    list_for_each_item (struct connection, connection, &worker->connections, in_worker) {
        if (is_reachable(worker, connection, true) &&
            detached_send(connection, worker->needs.goodbye_tag, NULL, 0, NULL) && !connection->is_broken &&
            !connection->is_flushing)
            detached_flush(connection);
    }
}

static void await_event(struct wire_worker *worker)
{
    enum sleep_kind kind = worker_arm(worker);
    if (kind == SLEEP_UNTIL_WOKEN)
        ppoll(&(struct pollfd){worker->events_descriptor, POLLIN}, 1, &(struct timespec){0, LONG_NAP_NS}, NULL);
    else if (kind == SLEEP_BRIEFLY)
        nanosleep(&(struct timespec){0, SHORT_NAP_NS}, NULL);
}

static void await_confirmations(struct wire_worker *worker)
{
    double start = clock_now(), looked = start;
    for (bool waits = true; waits;) {
        double now = clock_now();
        bool moved = ucp_worker_progress(worker->worker), looks = now - looked > COURTESY_SECONDS;
        looked = looks ? now : looked;
        waits = false;
        list_for_each_item (struct connection, connection, &worker->connections, in_worker) {
            waits |= connection->is_flushing &&
                     now - start < (connection->is_owed ? worker->needs.patience : COURTESY_SECONDS) &&
                     is_reachable(worker, connection, looks);
        }
        if (waits && !moved)
            await_event(worker);
    }
}

void worker_leave(struct wire_worker *worker)
{
    /* The lock never comes free if this very thread exits from a signal handler. */
    for (double start = clock_now(); !worker_try_lock(worker); sched_yield()) {
        if (clock_now() - start > 10 * COURTESY_SECONDS)
            return;
    }
    if (!worker->has_said_goodbye) {
        say_goodbye(worker);
        await_confirmations(worker);
    }
    worker->has_said_goodbye = true;
    worker_unlock(worker);
}

/* After the application's exit handlers, which may still run collectives, and before UCX's own destructors. The
 * async threads of the other workers go on meanwhile, as their peers may be waiting in the same way. */
__attribute__((destructor)) static void leave_at_exit(void)
{
    lock_workers();
    list_for_each_item (struct wire_worker, worker, &workers, in_process) {
        worker_leave(worker);
        dismiss(worker);
    }
    unlock_workers();
}
