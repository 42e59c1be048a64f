#include "request/admission.h"

#include "health/watchdog.h"

enum {
    LEAST_BYTES = 32 * KIB, /* a million shorter ones may wait, and need little more than their own buffers */
    LEAST_CHARGE = MIB,     /* the segments in flight, for which a step may take scratch only later */
};

static size_t total_bytes(const struct task *task)
{
    return whole_bytes(task->coll.kind, task->coll.bytes, task->group->size);
}

bool admission_applies(const struct task *task)
{
    return task->group->size > 1 && !task->group->shape.shares_memory && task->coll.kind != COLL_BCAST &&
           total_bytes(task) >= LEAST_BYTES;
}

/* Each team may run one, so that it never waits for another team's late rank. */
static bool has_room(const struct team *team)
{
    const struct context_requests *context = context_requests(team->context);
    return context->charged < context->scratch_limit || !team_requests(team)->charged;
}

static ucc_status_t admit(struct request *request)
{
    struct task *task = &request->post.task;
    const size_t *in_use = &task->group->pool->scratch_bytes, before = *in_use;
    ucc_status_t status = task_start(task);
    request->charge = status == UCC_OK ? 0 : max_size(*in_use - before, min_size(total_bytes(task), LEAST_CHARGE));
    team_requests(request->post.team)->charged += request->charge;
    context_requests(request->post.team->context)->charged += request->charge;
    return status;
}

ucc_status_t admission_start(struct request *request)
{
    struct team_health *team = team_health(request->post.team);
    if (request->post.flags & REQUEST_ON_STREAM)
        return task_start(&request->post.task);
    if (list_empty(&team->held) && has_room(request->post.team))
        return admit(request);
    list_append(&team->held, &request->in_held);
    held_begin(&request->post);
    return UCC_INPROGRESS;
}

static void stop_holding(struct request *request)
{
    list_remove(&request->in_held);
    list_remove(&request->post.task.finished);
    request->post.flags &= ~(POST_QUEUED | POST_HELD);
}

static void admit_held(struct request *request)
{
    stop_holding(request);
    if (admit(request) == UCC_OK)
        task_finish(&request->post.task);
}

bool admission_end(struct request *request)
{
    struct team *team = request->post.team;
    struct list *held = &team_health(team)->held;
    if (request->post.flags & POST_HELD) {
        bool has_failed = team->status != UCC_OK;
        (has_failed ? stop_holding : admit_held)(request);
        return has_failed;
    }
    team_requests(team)->charged -= request->charge;
    context_requests(team->context)->charged -= request->charge;
    context_health(team->context)->next_release = 0;
    request->charge = 0;
    while (!list_empty(held) && team->status == UCC_OK && has_room(team))
        admit_held(container_of(held->next, struct request, in_held));
    return true;
}
