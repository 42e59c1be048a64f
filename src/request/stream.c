#include "request/stream.h"

#include "memory/device.h"
#include "request/progress.h"
#include "util/log.h"

#include <ucc/api/tutti/progress.h>
#include <ucc/api/tutti/stream.h>

struct stream_post {
    struct list link; /* in context_requests(context)->streams until the request completes */
    struct request *request;
    struct choice choice; /* the request's own */
    struct device_semaphore semaphore;
    size_t *pending;
    bool waiting;
};

static ucc_status_t take_own_algorithm(struct stream_post *on_stream)
{
    on_stream->waiting = false;
    on_stream->request->post.task.choice = on_stream->choice;
    return task_start(&on_stream->request->post.task);
}

static ucc_status_t await_stream(struct task *task)
{
    container_of(task, struct request, post.task)->on_stream->waiting = true;
    return UCC_INPROGRESS;
}

static ucc_status_t stop_waiting(struct task *task)
{
    container_of(task, struct request, post.task)->on_stream->waiting = false;
    return UCC_OK;
}

static const struct algorithm after_stream = {"core", "stream", await_stream, stop_waiting};

const struct device_semaphore *stream_semaphore_of(const struct request *request)
{
    return request->post.flags & REQUEST_ON_STREAM ? &request->on_stream->semaphore : NULL;
}

bool streams_poll(struct ucc_context *context)
{
    bool moved = false;
    list_for_each_item (struct stream_post, on_stream, &context_requests(context)->streams, link) {
        if (!on_stream->waiting || on_stream->request->post.team->status != UCC_OK ||
            !device_module()->reached(&on_stream->semaphore))
            continue;
        if (take_own_algorithm(on_stream) == UCC_OK)
            task_finish(&on_stream->request->post.task);
        moved = true;
    }
    return moved;
}

void stream_request_completed(struct request *request)
{
    struct stream_post *on_stream = request->on_stream;
    request->post.flags &= ~(REQUEST_TRIGGERED | REQUEST_ON_STREAM);
    request->post.task.choice = on_stream->choice;
    device_module()->signal(&on_stream->semaphore, true);
    if (on_stream->pending)
        --*on_stream->pending;
    list_remove(&on_stream->link);
    pool_put(&request->post.team->context->pool, on_stream, sizeof *on_stream);
}

static ucc_status_t refuse_stream(ucc_status_t status, const char *function)
{
    return log_failure(status, "%s: cannot use the stream: %s", function, device_module()->last_error());
}

ucc_status_t stream_attach(struct ucc_context *context, void *stream, const char *function, struct device **device)
{
    if (!device_module())
        return log_failure(UCC_ERR_NOT_SUPPORTED, "%s: no support for device streams: " NO_CUDA, function);
    *device = device_module()->device_of_stream(stream);
    return *device ? tutti_context_start_progress_thread(context) : refuse_stream(UCC_ERR_INVALID_PARAM, function);
}

static ucc_status_t stream_post_new(struct request *request, const char *function, struct stream_post **on_stream)
{
    struct ucc_context *context = request->post.team->context;
    context_lock(context);
    ucc_status_t status = request_check_postable(request, function);
    if (status == UCC_OK && !(*on_stream = pool_get(&context->pool, sizeof **on_stream)))
        status = log_failure(UCC_ERR_NO_MEMORY, "%s: no memory", function);
    context_unlock(context);
    return status;
}

static bool has_device_shortcuts(const struct group *group)
{
    bool found = false;
    for (unsigned left = group->shape.components; left; left &= left - 1)
        found |= components[__builtin_ctz(left)]->works_on_devices;
    return found;
}

static void expect_batches(struct device_semaphore *semaphore, const struct task *task)
{
    const struct collective *coll = &task->coll;
    struct device_fold fold = {UCC_DT_UINT8};
    if (!has_device_shortcuts(task->group) || !buffer_on_device(coll->dst) ||
        (coll->reduction && !device_find_kernel(coll->reduction, &fold)))
        return;
    semaphore->datatype = fold.datatype;
    semaphore->bytes = coll_is_unsized(coll->kind) && !coll_has_root(coll->kind) ? SIZE_MAX : coll->bytes;
}

static bool place_semaphore(struct stream_post *on_stream, struct device *device, void *stream)
{
    const struct device_module *cuda = device_module();
    struct device_semaphore *semaphore = &on_stream->semaphore;
    bool holds = on_stream->pending;
    if (!cuda->open_semaphore(device, semaphore))
        return false;
    expect_batches(semaphore, &on_stream->request->post.task);
    if ((!holds || cuda->announce_hold(semaphore)) && cuda->enqueue_semaphore(semaphore, stream, true))
        return true;
    cuda->signal(semaphore, false);
    return false;
}

static void begin(struct request *request, struct stream_post *on_stream)
{
    struct ucc_context *context = request->post.team->context;
    if (on_stream->pending)
        ++*on_stream->pending;
    list_append(&context_requests(context)->streams, &on_stream->link);
    request->on_stream = on_stream;
    request->post.flags |= REQUEST_TRIGGERED | REQUEST_ON_STREAM;
    request->post.task.choice = (struct choice){&after_stream};
    __atomic_store_n(&request->handle.status, UCC_INPROGRESS, __ATOMIC_RELAXED);
    request_start_triggered(request);
    progress_thread_hurry(context);
}

ucc_status_t stream_post(struct request *request, struct device *device, void *stream, size_t *pending,
                         const char *function)
{
    struct ucc_context *context = request->post.team->context;
    struct stream_post *on_stream = NULL;
    TRY(stream_post_new(request, function, &on_stream));
    *on_stream = (struct stream_post){.request = request, .choice = request->post.task.choice, .pending = pending};
    bool placed = place_semaphore(on_stream, device, stream);
    context_lock(context);
    if (placed)
        begin(request, on_stream);
    else
        pool_put(&context->pool, on_stream, sizeof *on_stream);
    context_unlock(context);
    return placed ? UCC_OK : refuse_stream(UCC_ERR_NO_RESOURCE, function);
}

static ucc_status_t check_handle(const struct request *request, const char *function)
{
    if (request && request->post.team)
        return UCC_OK;
    return log_failure(UCC_ERR_INVALID_PARAM, "%s: the request %s", function,
                       request ? "has already been finalized" : "is NULL");
}

ucc_status_t tutti_collective_post_after(ucc_coll_req_h handle, void *stream)
{
    struct request *request = request_of(handle);
    struct device *device = NULL;
    ucc_status_t status = check_handle(request, __func__);
    if (status == UCC_OK)
        status = stream_attach(request->post.team->context, stream, __func__, &device);
    return status == UCC_OK ? stream_post(request, device, stream, NULL, __func__) : status;
}

/* Leaves *semaphore without `holds` if there is nothing to wait for. */
static ucc_status_t announce_hold(struct request *request, struct device_semaphore *semaphore, const char *function)
{
    if (!(request->post.flags & REQUEST_ON_STREAM))
        return request->handle.status <= UCC_OK
                   ? UCC_OK
                   : log_failure(UCC_ERR_INVALID_PARAM, "%s: the request was not posted after a stream", function);
    bool is_first = !request->on_stream->semaphore.holds;
    if (!device_module()->announce_hold(&request->on_stream->semaphore))
        return refuse_stream(UCC_ERR_NO_RESOURCE, function);
    *semaphore = request->on_stream->semaphore;
    semaphore->prelaunch = is_first ? semaphore->prelaunch : NULL;
    progress_thread_hurry(request->post.team->context);
    return UCC_OK;
}

ucc_status_t tutti_stream_wait(void *stream, ucc_coll_req_h handle)
{
    struct request *request = request_of(handle);
    struct device_semaphore semaphore = {0};
    TRY(check_handle(request, __func__));
    struct ucc_context *context = request->post.team->context;
    context_lock(context);
    ucc_status_t status = announce_hold(request, &semaphore, __func__);
    context_unlock(context);
    if (semaphore.holds && !device_module()->enqueue_semaphore(&semaphore, stream, false))
        return refuse_stream(UCC_ERR_NO_RESOURCE, __func__);
    return status;
}
