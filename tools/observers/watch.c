/* A status is published before its callback runs, so another thread may post the request again, or finalize it,
 * while that callback is still to come. Hence the two counts in struct watched. */
#include "watch.h"

#include <stdbool.h>
#include <stdlib.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct watched {
    ucc_coll_req_h request;
    ucc_coll_req_h *awaited_handle; /* where init will put the request; NULL once it has been read */
    struct watch *watch;
    ucc_coll_callback_t callback; /* the application's */
    struct run run;
    bool running;
    unsigned callbacks_due;
    unsigned holders; /* the request, and a call that is under way */
    UT_hash_handle hh;
};

/* Down to `completed`, these run under the lock. */

static void release(struct watched *watched, unsigned holders)
{
    watched->holders -= holders;
    if (!watched->holders && !watched->callbacks_due)
        free(watched);
}

static struct watched *find(struct watch *watch, ucc_coll_req_h request)
{
    struct watched *watched;
    HASH_FIND_PTR(watch->requests, &request, watched);
    return watched;
}

// NOLINTNEXTLINE(readability-function-size): the size is that of the hash macro
static void insert(struct watched *watched)
{
    /* If the table is out of memory its posts are missed, but its callback must go on working: so it stays. */
    HASH_ADD_PTR(watched->watch->requests, request, watched);
}

static void adopt(struct watched *watched)
{
    if (!watched->awaited_handle)
        return;
    watched->request = *watched->awaited_handle;
    watched->awaited_handle = NULL;
    watched->watch->services->describe_request(watched->request, &watched->run.request);
    insert(watched);
    watched->holders++;
}

static void settle(struct watched *watched, ucc_status_t status)
{
    if (!watched->running || status == UCC_INPROGRESS || status == UCC_OPERATION_INITIALIZED)
        return;
    watched->running = false;
    watched->run.ended = nanoseconds(CLOCK_MONOTONIC);
    watched->run.status = status;
    watched->watch->record(watched->watch, &watched->run);
}

/* Returns false if it is running already, which the library will refuse. */
static bool begin_run(struct watched *watched)
{
    watched->callbacks_due++;
    if (watched->running)
        return false;
    watched->running = true;
    watched->run.posted = nanoseconds(CLOCK_MONOTONIC);
    return true;
}

static void completed(void *data, ucc_status_t status)
{
    struct watched *watched = data;
    struct watch *watch = watched->watch;
    ucc_coll_callback_t callback = watched->callback;
    pthread_mutex_lock(&watch->lock);
    adopt(watched);
    if (watched->callbacks_due && --watched->callbacks_due == 0)
        settle(watched, status);
    release(watched, 0);
    pthread_mutex_unlock(&watch->lock);
    if (callback.cb)
        callback.cb(callback.data, status);
}

static ucc_status_t init_watched(const tutti_link_t *self, ucc_coll_args_t *args, ucc_coll_req_h *request,
                                 ucc_team_h team, bool post)
{
    const tutti_link_t *next = self->next;
    __typeof__(next->calls.collective_init) init =
        post ? next->calls.collective_init_and_post : next->calls.collective_init;
    struct watched *watched = args && request ? malloc(sizeof *watched) : NULL;
    if (!watched)
        return init(next, args, request, team);
    struct watch *watch = self->state;
    *watched = (struct watched){.awaited_handle = request, .watch = watch, .holders = 1};
    if (args->mask & UCC_COLL_ARGS_FIELD_CB)
        watched->callback = args->cb;
    ucc_coll_args_t changed;
    tutti_copy_coll_args(&changed, args);
    changed.mask |= UCC_COLL_ARGS_FIELD_CB;
    changed.cb = (ucc_coll_callback_t){completed, watched};
    if (post)
        begin_run(watched);

    ucc_status_t status = init(next, &changed, request, team);
    pthread_mutex_lock(&watch->lock);
    if (status == UCC_OK)
        adopt(watched);
    else
        watched->callbacks_due = 0;
    release(watched, 1);
    pthread_mutex_unlock(&watch->lock);
    return status;
}

static ucc_status_t on_init(const tutti_link_t *self, ucc_coll_args_t *args, ucc_coll_req_h *request, ucc_team_h team)
{
    return init_watched(self, args, request, team, false);
}

static ucc_status_t on_init_and_post(const tutti_link_t *self, ucc_coll_args_t *args, ucc_coll_req_h *request,
                                     ucc_team_h team)
{
    return init_watched(self, args, request, team, true);
}

/* `event` is NULL for a plain post. */
static ucc_status_t post_watched(const tutti_link_t *self, ucc_coll_req_h request, ucc_ee_h ee, ucc_ev_t *event)
{
    struct watch *watch = self->state;
    pthread_mutex_lock(&watch->lock);
    struct watched *watched = find(watch, request);
    if (watched)
        settle(watched, ucc_collective_test(request));
    bool began = watched && begin_run(watched);
    pthread_mutex_unlock(&watch->lock);

    ucc_status_t status =
        event ? TUTTI_NEXT(self, collective_triggered_post, ee, event) : TUTTI_NEXT(self, collective_post, request);
    if (watched && status != UCC_OK) {
        pthread_mutex_lock(&watch->lock);
        watched->callbacks_due--;
        watched->running &= !began;
        pthread_mutex_unlock(&watch->lock);
    }
    return status;
}

static ucc_status_t on_post(const tutti_link_t *self, ucc_coll_req_h request)
{
    return post_watched(self, request, NULL, NULL);
}

static ucc_status_t on_triggered_post(const tutti_link_t *self, ucc_ee_h ee, ucc_ev_t *event)
{
    return event ? post_watched(self, event->req, ee, event) : TUTTI_NEXT(self, collective_triggered_post, ee, event);
}

/* It leaves the table first, because another thread's init may get the same address before the call returns. */
static ucc_status_t on_collective_finalize(const tutti_link_t *self, ucc_coll_req_h request)
{
    struct watch *watch = self->state;
    pthread_mutex_lock(&watch->lock);
    struct watched *watched = find(watch, request);
    if (watched) {
        settle(watched, ucc_collective_test(request));
        HASH_DEL(watch->requests, watched);
    }
    pthread_mutex_unlock(&watch->lock);

    ucc_status_t status = TUTTI_NEXT(self, collective_finalize, request);
    if (!watched)
        return status;
    pthread_mutex_lock(&watch->lock);
    if (status == UCC_OK)
        release(watched, 1);
    else
        insert(watched);
    pthread_mutex_unlock(&watch->lock);
    return status;
}

void watch_stop(const tutti_link_t *self)
{
    struct watch *watch = self->state;
    pthread_mutex_lock(&watch->lock);
    watch->write_out(watch);
    pthread_mutex_unlock(&watch->lock);
}

/* Python's workers, for one, leave through _exit. */
static ucc_status_t on_finalize(const tutti_link_t *self, ucc_lib_h lib)
{
    watch_stop(self);
    return TUTTI_NEXT(self, finalize, lib);
}

void watch_start(tutti_link_t *self, struct watch *watch)
{
    pthread_mutex_init(&watch->lock, NULL);
    watch->services = self->services;
    self->state = watch;
    self->calls.collective_init = on_init;
    self->calls.collective_init_and_post = on_init_and_post;
    self->calls.collective_post = on_post;
    self->calls.collective_triggered_post = on_triggered_post;
    self->calls.collective_finalize = on_collective_finalize;
    self->calls.finalize = on_finalize;
}
