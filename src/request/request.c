/* A request from post to finalize. */
#include "request/request.h"

#include "collective/datatype.h"
#include "collective/describe.h"
#include "health/failure.h"
#include "health/watchdog.h"
#include "request/admission.h"
#include "request/cached_args.h"
#include "request/enqueue.h"
#include "request/progress.h"
#include "util/clock.h"
#include "util/log.h"

#include <stdlib.h>

/* The requests that need prepare_run, and those that need more than their memory released. */
#define REQUEST_PREPARED (REQUEST_NUMBERED_AT_POST | REQUEST_HAS_LAYOUT | REQUEST_TRACE_ALL)
#define REQUEST_FINALIZED_WITH_CARE (REQUEST_HAS_BLOCKS | REQUEST_HAS_LAYOUT | REQUEST_TRACE_ALL)

void request_trace(const struct request *request, const char *event)
{
    const struct task *task = &request->post.task;
    log_always("%s %s on rank %u of team %u: %s, by %s/%s", event,
               describe_post(&task->envelope, request->post.team->rank).text, request->post.team->rank,
               team_number(request->post.team), describe_arguments(&task->envelope).text,
               task->choice.algorithm->component, task->choice.algorithm->name);
}

static void for_each_layout(struct request *request, void (*call)(struct buffer))
{
    for (size_t side = 0; side < ARRAY_LENGTH(request->bound); side++) {
        if (request->bound[side].accessor)
            call(request->bound[side]);
    }
}

static NOINLINE void prepare_run(struct request *request)
{
    if (request->post.flags & REQUEST_NUMBERED_AT_POST)
        request->post.task.envelope.tag = request->post.task.group->sequence++;
    if (request->post.flags & REQUEST_HAS_LAYOUT)
        for_each_layout(request, datatype_begin);
    if (request->post.flags & REQUEST_TRACE_ALL)
        request_trace(request, "post");
}

/* Under the lock, so no atomic addition is needed. */
static void context_count_running(struct ucc_context *context, int change)
{
    atomic_store_explicit(&context_health(context)->running, context_running(context) + (size_t)change,
                          memory_order_relaxed);
}

static void list_tag(struct request *request)
{
    request->post.key.envelope = request->post.task.envelope;
    request->post.key.peer = 0;
    match_add(&context_health(request->post.team->context)->tags, &request->post.key);
}

static NOINLINE void keep_running(struct request *request)
{
    struct ucc_context *context = request->post.team->context;
    __atomic_store_n(&request->handle.status, UCC_INPROGRESS, __ATOMIC_RELAXED);
    list_append(&team_health(request->post.team)->running, &request->post.link);
    context_count_running(context, 1);
    if (request->post.flags & POST_TAGGED)
        list_tag(request);
    if (request->post.flags & POST_TIMEOUT) {
        request->post.deadline = clock_now() + request->post.timeout;
        if (request->post.deadline < context_health(context)->next_deadline)
            context_health(context)->next_deadline = request->post.deadline;
    }
    if (unlikely(context_requests(context)->thread) && !(request->post.flags & REQUEST_AWAITED))
        progress_thread_wake(context);
}

static NOINLINE void note_use(struct task *task)
{
    tag_uses_take(&task->group->tag_uses, &task->envelope);
    if (unlikely(team_health(task->group->team)->refused_tags))
        refusal_withdraw(task->group, &task->envelope);
}

static ALWAYS_INLINE bool must_queue(struct request *request)
{
    if (!(request->post.flags & POST_TAGGED))
        return false;
    struct task *task = &request->post.task;
    struct match_table *tags = &context_health(request->post.team->context)->tags;
    *tag_uses_sum(&task->group->tag_uses, task->envelope.tag) += hash_word(hash_word(1, task->envelope.tag), 0) | 1;
    task->envelope.team = request->post.team->serial;
    if (task->group->tag_uses.needs_look || use_is_counted(&task->envelope))
        note_use(task);
    return unlikely(tags->count) && match_find(tags, &task->envelope, 0);
}

static ALWAYS_INLINE ucc_status_t note_start(struct request *request, ucc_status_t status)
{
    struct team *team = request->post.team;
    request->journal_number = journal_record(team_journal(team), team->serial, &request->post.task.envelope, status);
    if (status == UCC_INPROGRESS)
        keep_running(request);
    return status;
}

static ALWAYS_INLINE ucc_status_t start_task(struct request *request)
{
    return unlikely(request->post.flags & POST_LIMITED) ? admission_start(request) : task_start(&request->post.task);
}

/* UCC_INPROGRESS, or the result. */
static ALWAYS_INLINE ucc_status_t start(struct request *request)
{
    struct team *team = request->post.team;
    if (unlikely(request->post.flags & REQUEST_PREPARED))
        prepare_run(request);
    ucc_status_t status = team->status;
    if (unlikely(must_queue(request)) && status == UCC_OK) {
        request->post.flags |= POST_QUEUED;
        list_init(&request->post.task.finished);
        status = UCC_INPROGRESS;
    } else if (likely(status == UCC_OK)) {
        status = start_task(request);
    }
    if (note_start(request, status) != UCC_INPROGRESS && unlikely(request->post.flags & REQUEST_HAS_LAYOUT))
        for_each_layout(request, datatype_end);
    return status;
}

static void start_successor(struct ucc_context *context, struct request *request)
{
    struct request *next = container_of(request->post.key.same_key.next, struct request, post.key.same_key);
    match_remove(&context_health(context)->tags, &request->post.key);
    if (unlikely(team_health(request->post.team)->refused_tags) && next == request)
        refusal_release(request->post.task.group, &request->post.task.envelope);
    if (next == request || request->post.team->status != UCC_OK)
        return;
    next->post.flags &= ~POST_QUEUED;
    if (start_task(next) == UCC_OK)
        task_finish(&next->post.task);
}

void request_continue_as(struct request *request, const struct task *next)
{
    struct team *team = request->post.team;
    struct task *task = &request->post.task;
    journal_update(team_journal(team), request->journal_number, UCC_OK);
    if (request->post.flags & POST_WATCHED)
        watchdog_forget(&request->post);
    request->post.flags &= ~POST_WATCHED;
    start_successor(team->context, request);
    *task = *next;
    list_init(&task->finished);
    bool is_queued = must_queue(request);
    request->journal_number = journal_record(team_journal(team), team->serial, &task->envelope, UCC_INPROGRESS);
    list_tag(request);
    if (is_queued)
        request->post.flags |= POST_QUEUED;
    else if (task_start(task) == UCC_OK)
        task_finish(task);
}

void request_complete(struct task *task)
{
    struct request *request = container_of(task, struct request, post.task);
    if (unlikely(request->post.flags & POST_LIMITED) && !admission_end(request))
        return;
    ucc_status_t result = request->post.team->status;
    struct ucc_context *context = request->post.team->context;
    journal_update(context_health(context)->journal, request->journal_number, result);
    if (unlikely(request->post.flags & REQUEST_HAS_LAYOUT))
        for_each_layout(request, datatype_end);
    if (unlikely(request->post.flags & POST_WATCHED))
        watchdog_forget(&request->post);
    if (request->post.flags & POST_TAGGED)
        start_successor(context, request);
    request->post.flags &= ~(POST_QUEUED | POST_WATCHED);
    request->result = result;
    list_remove(&request->post.link);
    list_append(&context_requests(context)->completed, &request->post.link);
}

void request_start_triggered(struct request *request)
{
    struct ucc_context *context = request->post.team->context;
    request->result = request->post.team->group ? start(request) : UCC_ERR_INVALID_PARAM;
    if (request->result != UCC_INPROGRESS) {
        context_count_running(context, 1);
        list_append(&context_requests(context)->completed, &request->post.link);
    }
}

static ALWAYS_INLINE bool has_callback(const struct request *request)
{
    return request->post.flags & REQUEST_HAS_CALLBACK && request->callback.cb;
}

/* Once the status is out, another thread may finalize the request. */
static ALWAYS_INLINE void publish(struct request *request, ucc_status_t status)
{
    __atomic_store_n(&request->handle.status, status, __ATOMIC_RELEASE);
}

bool requests_deliver(struct ucc_context *context)
{
    bool timed_out = false;
    while (!list_empty(&context_requests(context)->completed)) {
        struct request *request =
            container_of(list_pop(&context_requests(context)->completed), struct request, post.link);
        ucc_status_t status = request->result;
        timed_out |= status == UCC_ERR_TIMED_OUT;
        context_count_running(context, -1);
        if (unlikely(request->post.flags & REQUEST_TRIGGERED))
            engine_request_completed(request);
        if (!has_callback(request)) {
            publish(request, status);
            continue;
        }
        ucc_coll_callback_t callback = request->callback;
        publish(request, status);
        context_unlock(context);
        callback.cb(callback.data, status);
        context_lock(context);
    }
    return timed_out;
}

ucc_status_t request_check_postable(const struct request *request, const char *function)
{
    ucc_status_t status = request->handle.status;
    const char *misuse = NULL;
    if (request->post.team->state == TEAM_DESTROYED)
        misuse = "its team has been destroyed";
    else if (status == UCC_INPROGRESS)
        misuse = "it is still in progress";
    else if (status < 0)
        misuse = "it has failed";
    else if (status == UCC_OK && !(request->post.flags & POST_PERSISTENT))
        misuse = "it has already run, and is not persistent";
    return misuse ? log_failure(UCC_ERR_INVALID_PARAM, "%s: cannot post the request: %s", function, misuse) : UCC_OK;
}

static COLD ucc_status_t refuse_handle(const struct request *request, const char *function)
{
    return log_failure(UCC_ERR_INVALID_PARAM, "%s: the request %s", function,
                       request ? "has already been finalized" : "is NULL");
}

/* A caller that is about to wait gains from a few polls here: an MPI that has once entered its own waiting loop polls
 * its other transports, and on a crowded host gives up the core, before it looks at the status again. */
static NOINLINE void linger(const struct request *request)
{
    struct ucc_context *context = request->post.team->context;
    if ((request->post.flags & (REQUEST_AWAITED | POST_TIMEOUT | REQUEST_HAS_CALLBACK)) == REQUEST_AWAITED &&
        context_running(context) == 1)
        context_linger(context);
}

static NOINLINE ucc_status_t post_with_care(struct request *request)
{
    if (!request || !request->post.team)
        return refuse_handle(request, "ucc_collective_post");
    struct ucc_context *context = request->post.team->context;
    context_lock(context);
    if (request->handle.status != UCC_OPERATION_INITIALIZED ||
        atomic_load_explicit(&request->post.team->troubled, memory_order_relaxed)) {
        ucc_status_t refusal = request_check_postable(request, "ucc_collective_post");
        if (refusal != UCC_OK) {
            context_unlock(context);
            return client_check(context_client(context), refusal, "ucc_collective_post");
        }
        failures_settle(context);
    }

    ucc_status_t status = start(request);
    ucc_coll_callback_t callback = request->callback;
    bool lingers = status == UCC_INPROGRESS && !context->locking;
    bool calls_back = status != UCC_INPROGRESS && has_callback(request);
    if (status != UCC_INPROGRESS)
        publish(request, status);
    context_unlock(context);
    if (calls_back)
        callback.cb(callback.data, status);
    else if (lingers)
        linger(request);
    return UCC_OK;
}

ucc_status_t pucc_collective_post(ucc_coll_req_h handle)
{
    const unsigned needs_care = POST_TAGGED | POST_LIMITED | REQUEST_HAS_CALLBACK | REQUEST_PREPARED;
    struct request *request = request_of(handle);
    if (unlikely(!request || !request->post.team || request->post.team->context->locking ||
                 request->post.flags & needs_care || request->handle.status != UCC_OPERATION_INITIALIZED ||
                 atomic_load_explicit(&request->post.team->troubled, memory_order_relaxed)))
        return post_with_care(request);
    if (note_start(request, task_start(&request->post.task)) == UCC_OK)
        publish(request, UCC_OK);
    else
        linger(request);
    return UCC_OK;
}

ucc_status_t pucc_collective_init_and_post(ucc_coll_args_t *args, ucc_coll_req_h *handle, ucc_team_h team)
{
    ucc_status_t status = pucc_collective_init(args, handle, team);
    return status == UCC_OK ? pucc_collective_post(*handle) : status;
}

void team_release(struct team *team)
{
    if (team->state != TEAM_DESTROYED) {
        enqueued_release(team);
        cached_args_release(team);
        journal_remove_team(team_journal(team), team);
        free(team_health(team)->refused_tags);
        team_close(team);
    }
    if (!team_health(team)->requests) {
        list_remove(&team->in_context);
        team_free(team);
    }
}

static ALWAYS_INLINE void request_free(struct request *request, struct ucc_context *context)
{
    request->post.team = NULL;
    pool_put(&context->pool, request, sizeof *request);
}

static NOINLINE ucc_status_t finalize_with_care(struct request *request)
{
    if (!request || !request->post.team)
        return refuse_handle(request, "ucc_collective_finalize");
    struct team *team = request->post.team;
    struct ucc_context *context = team->context;
    bool declines = request->handle.status < 0 && client_request_failed(team, has_callback(request));
    context_lock(context);
    if (declines) {
        team_health(team)->declined_types = ALL_COLL_TYPES;
        cached_args_release(team);
    }
    if (request->handle.status == UCC_INPROGRESS) {
        context_unlock(context);
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_collective_finalize: the request is still in progress");
    }
    if (request->post.flags & REQUEST_TRACE_ALL)
        request_trace(request, "finalize");
    if (request->post.flags & REQUEST_FINALIZED_WITH_CARE)
        request_release_arguments(request);
    if (!--team_health(team)->requests && (team->state == TEAM_DESTROYED || team_requests(team)->is_freed))
        team_release(team);
    request_free(request, context);
    context_unlock(context);
    return UCC_OK;
}

ucc_status_t pucc_collective_finalize(ucc_coll_req_h handle)
{
    struct request *request = request_of(handle);
    struct team *team = request ? request->post.team : NULL;
    if (unlikely(!team || team->context->locking || request->post.flags & REQUEST_FINALIZED_WITH_CARE ||
                 atomic_load_explicit(&team->troubled, memory_order_relaxed) ||
                 request->handle.status == UCC_INPROGRESS))
        return finalize_with_care(request);
    team_health(team)->requests--;
    request_free(request, team->context);
    return UCC_OK;
}
