/* Execution engines: a triggered post waits until the caller sets its event, or until a CUDA stream comes to it. */
#include "request/progress.h"
#include "request/stream.h"
#include "util/log.h"

#include <math.h>
#include <stdlib.h>

struct engine_event {
    ucc_ev_t event;
    struct list link;
};

/* Both events of a post are made with it, so that neither can be lost for want of memory. */
struct trigger {
    struct list link; /* in `waiting`, then in `running` */
    struct ucc_ee *engine;
    struct request *request;
    struct engine_event *posted, *completed;
};

struct ucc_ee {
    struct ucc_context *context;
    struct team *team; /* only compared, as it may be gone */
    struct list waiting, running;
    struct list events, taken; /* not yet given to the caller, and not yet acknowledged */
    size_t unclaimed;          /* events that were set before their posts */
    struct device *device;     /* NULL on the CPU; a stream has no triggers, and only counts its requests */
    void *stream;
    size_t on_stream;
};

ucc_status_t pucc_ee_create(ucc_team_h team, const ucc_ee_params_t *params, ucc_ee_h *result)
{
    if (!team || !params || !result)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_ee_create: %s is NULL",
                           !team     ? "the team"
                           : !params ? "params"
                                     : "the place for the engine");
    if ((unsigned)params->ee_type >= UCC_EE_LAST)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_ee_create: unknown engine type %d", (int)params->ee_type);
    if (params->ee_type != UCC_EE_CPU_THREAD && params->ee_type != UCC_EE_CUDA_STREAM)
        return log_failure(UCC_ERR_NOT_SUPPORTED, "ucc_ee_create: this library does not support ROCm streams");
    struct ucc_ee made = {team_of(team)->context, team_of(team), .stream = params->ee_context};
    if (params->ee_type == UCC_EE_CUDA_STREAM)
        TRY(stream_attach(made.context, made.stream, "ucc_ee_create", &made.device));
    struct ucc_ee *engine = malloc(sizeof *engine);
    if (!engine)
        return log_failure(UCC_ERR_NO_MEMORY, "ucc_ee_create: no memory");
    *engine = made;
    list_init(&engine->waiting);
    list_init(&engine->running);
    list_init(&engine->events);
    list_init(&engine->taken);
    context_lock(engine->context);
    context_requests(engine->context)->engines++;
    context_unlock(engine->context);
    *result = engine;
    return UCC_OK;
}

static void free_events(struct list *events)
{
    list_for_each (node, events)
        free(container_of(node, struct engine_event, link));
}

ucc_status_t pucc_ee_destroy(ucc_ee_h engine)
{
    if (!engine)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_ee_destroy: the engine is NULL");
    context_lock(engine->context);
    bool in_use = !list_empty(&engine->waiting) || !list_empty(&engine->running) || engine->on_stream;
    context_requests(engine->context)->engines -= !in_use;
    context_unlock(engine->context);
    if (in_use)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_ee_destroy: a request of the engine is still in progress");
    free_events(&engine->events);
    free_events(&engine->taken);
    free(engine);
    return UCC_OK;
}

static void fire(struct trigger *trigger)
{
    struct ucc_ee *engine = trigger->engine;
    list_remove(&trigger->link);
    list_append(&engine->running, &trigger->link);
    list_append(&engine->events, &trigger->posted->link);
    request_start_triggered(trigger->request);
}

void engine_request_completed(struct request *request)
{
    if (request->post.flags & REQUEST_ON_STREAM) {
        stream_request_completed(request);
        return;
    }
    struct trigger *trigger = request->trigger;
    request->post.flags &= ~REQUEST_TRIGGERED;
    list_append(&trigger->engine->events, &trigger->completed->link);
    list_remove(&trigger->link);
    free(trigger);
}

static struct trigger *trigger_new(struct ucc_ee *engine, const ucc_ev_t *event)
{
    struct trigger *trigger = malloc(sizeof *trigger);
    struct engine_event *posted = malloc(sizeof *posted), *completed = malloc(sizeof *completed);
    if (!trigger || !posted || !completed) {
        free(trigger);
        free(posted);
        free(completed);
        return NULL;
    }
    posted->event = completed->event = *event;
    posted->event.ev_type = UCC_EVENT_COLLECTIVE_POST;
    completed->event.ev_type = UCC_EVENT_COLLECTIVE_COMPLETE;
    *trigger = (struct trigger){{0}, engine, request_of(event->req), posted, completed};
    return trigger;
}

static ucc_status_t check_event(const struct ucc_ee *engine, const ucc_ev_t *event, const char *function)
{
    if (!engine || !event)
        return log_failure(UCC_ERR_INVALID_PARAM, "%s: the %s is NULL", function, engine ? "event" : "engine");
    return UCC_OK;
}

static ucc_status_t check_trigger(const struct ucc_ee *engine, const ucc_ev_t *event, const char *function)
{
    ucc_status_t status = check_event(engine, event, function);
    if (status == UCC_OK && event->ev_type != UCC_EVENT_COMPUTE_COMPLETE)
        return log_failure(UCC_ERR_INVALID_PARAM, "%s: the event has type %d, and must be UCC_EVENT_COMPUTE_COMPLETE",
                           function, (int)event->ev_type);
    return status;
}

/* There is no event for the completion: PyTorch takes the next event of a stream for that of its next post. */
static ucc_status_t post_on_stream(struct ucc_ee *engine, const ucc_ev_t *event)
{
    struct engine_event *posted = malloc(sizeof *posted);
    if (!posted)
        return log_failure(UCC_ERR_NO_MEMORY, "ucc_collective_triggered_post: no memory");
    posted->event = *event;
    posted->event.ev_type = UCC_EVENT_COLLECTIVE_POST;
    ucc_status_t status = stream_post(request_of(event->req), engine->device, engine->stream, &engine->on_stream,
                                      "ucc_collective_triggered_post");
    if (status != UCC_OK) {
        free(posted);
        return status;
    }
    context_lock(engine->context);
    list_append(&engine->events, &posted->link);
    context_unlock(engine->context);
    return UCC_OK;
}

static ucc_status_t arm(struct ucc_ee *engine, const ucc_ev_t *event)
{
    struct request *request = request_of(event->req);
    ucc_status_t status = request_check_postable(request, "ucc_collective_triggered_post");
    if (status != UCC_OK)
        return status;
    request->trigger = trigger_new(engine, event);
    if (!request->trigger)
        return log_failure(UCC_ERR_NO_MEMORY, "ucc_collective_triggered_post: no memory");
    request->post.flags |= REQUEST_TRIGGERED;
    __atomic_store_n(&request->handle.status, UCC_INPROGRESS, __ATOMIC_RELAXED);
    list_append(&engine->waiting, &request->trigger->link);
    if (engine->unclaimed) {
        engine->unclaimed--;
        fire(request->trigger);
    }
    return UCC_OK;
}

ucc_status_t pucc_collective_triggered_post(ucc_ee_h engine, ucc_ev_t *event)
{
    TRY(check_trigger(engine, event, "ucc_collective_triggered_post"));
    const struct request *request = request_of(event->req);
    if (!request || request->post.team != engine->team)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_collective_triggered_post: the request is %s",
                           request ? "not one of the engine's team" : "NULL");
    if (engine->device)
        return post_on_stream(engine, event);
    context_lock(engine->context);
    ucc_status_t status = arm(engine, event);
    context_unlock(engine->context);
    return status;
}

ucc_status_t pucc_ee_set_event(ucc_ee_h engine, ucc_ev_t *event)
{
    ucc_status_t status = check_trigger(engine, event, "ucc_ee_set_event");
    if (status != UCC_OK || engine->device)
        return status;
    context_lock(engine->context);
    struct list *chosen = engine->waiting.next;
    list_for_each (node, &engine->waiting) {
        if (container_of(node, struct trigger, link)->request == request_of(event->req))
            chosen = node;
    }
    if (chosen == &engine->waiting)
        engine->unclaimed++;
    else
        fire(container_of(chosen, struct trigger, link));
    context_unlock(engine->context);
    return UCC_OK;
}

ucc_status_t pucc_ee_get_event(ucc_ee_h engine, ucc_ev_t **event)
{
    if (!engine || !event)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_ee_get_event: the %s is NULL",
                           engine ? "place for the event" : "engine");
    context_lock(engine->context);
    struct list *oldest = list_empty(&engine->events) ? NULL : list_pop(&engine->events);
    if (oldest) {
        list_append(&engine->taken, oldest);
        *event = &container_of(oldest, struct engine_event, link)->event;
    }
    context_unlock_unchanged(engine->context);
    return oldest ? UCC_OK : UCC_ERR_NOT_FOUND;
}

ucc_status_t pucc_ee_ack_event(ucc_ee_h engine, ucc_ev_t *event)
{
    TRY(check_event(engine, event, "ucc_ee_ack_event"));
    context_lock(engine->context);
    struct list *node = engine->taken.next;
    while (node != &engine->taken && &container_of(node, struct engine_event, link)->event != event)
        node = node->next;
    bool found = node != &engine->taken;
    if (found) {
        list_remove(node);
        free(container_of(node, struct engine_event, link));
    }
    context_unlock(engine->context);
    return found ? UCC_OK
                 : log_failure(UCC_ERR_INVALID_PARAM, "ucc_ee_ack_event: the event is not from ucc_ee_get_event");
}

/* Or whether none can come without a further call from this thread. */
static int has_event(void *argument)
{
    struct ucc_ee *engine = argument;
    context_lock(engine->context);
    bool has = !list_empty(&engine->events) || (list_empty(&engine->running) && !engine->context->is_multithreaded);
    context_unlock_unchanged(engine->context);
    return has;
}

ucc_status_t pucc_ee_wait(ucc_ee_h engine, ucc_ev_t *event)
{
    TRY(check_event(engine, event, "ucc_ee_wait"));
    ucc_ev_t *next;
    for (;;) {
        tutti_context_wait(engine->context, has_event, engine, INFINITY);
        if (pucc_ee_get_event(engine, &next) == UCC_OK)
            break;
        if (!engine->context->is_multithreaded)
            return log_failure(UCC_ERR_NOT_FOUND, "ucc_ee_wait: no request of the engine runs, so no event can come");
    }
    *event = *next;
    return pucc_ee_ack_event(engine, next);
}
