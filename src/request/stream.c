#include "request/stream.h"

#include "memory/device.h"
#include "request/enqueue.h"
#include "request/progress.h"
#include "request/stream_copy.h"
#include "util/log.h"

#include <math.h>
#include <string.h>
#include <ucc/api/tutti/progress.h>
#include <ucc/api/tutti/stream.h>

/* Above this, staging in pages gains more by overlapping the copies than it loses by switching contexts. */
enum { MOST_COPIED_BY_STREAM = 256 * KIB };

struct stream_post {
    struct list link; /* in context_requests(context)->streams until the request completes */
    struct request *request;
    struct choice choice; /* the request's own */
    struct device_semaphore semaphore;
    size_t *pending;
    bool waiting;
    struct stream_copy copy;
    bool is_copying_back; /* its semaphore has been signalled */
    bool has_copied;
    bool may_go_direct;
    bool needs_no_device; /* the collective has only host memory to work on */
};

static ucc_status_t take_own_algorithm(struct stream_post *on_stream)
{
    on_stream->waiting = false;
    on_stream->request->post.task.choice =
        on_stream->copy.pinned.address ? stream_copy_begin(&on_stream->copy, on_stream->request) : on_stream->choice;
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

static ucc_status_t go_on_copying(struct task *task)
{
    (void)task;
    return UCC_INPROGRESS;
}

/* The task's `done`. The buffers are the caller's again only when the stream has copied, even after a failure. */
static void copy_back(struct task *task)
{
    static const struct algorithm copying_back = {"core", "stream", NULL, go_on_copying};
    struct stream_post *on_stream = container_of(task, struct request, post.task)->on_stream;
    on_stream->waiting = false;
    on_stream->is_copying_back = true;
    on_stream->request->post.flags &= ~POST_QUEUED;
    task->choice = (struct choice){&copying_back};
    task->done = request_complete;
    list_init(&task->finished);
    device_module()->signal(&on_stream->semaphore, true);
}

const struct device_semaphore *stream_semaphore_of(const struct request *request)
{
    return request->post.flags & REQUEST_ON_STREAM ? &request->on_stream->semaphore : NULL;
}

bool streams_poll(struct ucc_context *context)
{
    bool moved = false;
    list_for_each_item (struct stream_post, on_stream, &context_requests(context)->streams, link) {
        if (on_stream->is_copying_back && !on_stream->has_copied &&
            device_module()->reached(&on_stream->copy.copied_back)) {
            moved = on_stream->has_copied = true;
            task_finish(&on_stream->request->post.task);
        }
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
    request->post.task.done = request_complete;
    if (!on_stream->is_copying_back)
        device_module()->signal(&on_stream->semaphore, true);
    if (on_stream->copy.pinned.address)
        stream_copy_end(&on_stream->copy, request);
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

static bool goes_to_device_shortcut(const struct request *request)
{
    struct task task = request->post.task;
    bool found = false;
    task_choose(&task, task.coll.bytes, false);
    for (unsigned left = task.group->shape.components; left; left &= left - 1) {
        const struct component *component = components[__builtin_ctz(left)];
        found |= component->works_on_devices && !strcmp(component->name, task.choice.algorithm->component);
    }
    return found;
}

static ucc_status_t stream_post_new(struct request *request, const char *function, struct stream_post **on_stream)
{
    struct ucc_context *context = request->post.team->context;
    context_lock(context);
    ucc_status_t status = request_check_postable(request, function);
    if (status == UCC_OK && !(*on_stream = pool_get(&context->pool, sizeof **on_stream)))
        status = log_failure(UCC_ERR_NO_MEMORY, "%s: no memory", function);
    if (status == UCC_OK)
        **on_stream = (struct stream_post){
            .request = request, .choice = request->post.task.choice, .may_go_direct = goes_to_device_shortcut(request)};
    context_unlock(context);
    return status;
}

static void expect_batches(struct device_semaphore *semaphore, const struct task *task)
{
    const struct collective *coll = &task->coll;
    struct device_fold fold = {UCC_DT_UINT8};
    if (!buffer_on_device(coll->dst) || (coll->reduction && !device_find_kernel(coll->reduction, &fold)))
        return;
    semaphore->datatype = fold.datatype;
    semaphore->bytes = coll_is_unsized(coll->kind) && !coll_has_root(coll->kind) ? SIZE_MAX : coll->bytes;
}

static bool has_own_context(const struct request *request, struct device *device)
{
    return device_module()->has_own_context(device, request->post.team->context->host->own_cuda_context);
}

static void choose_how_to_hold(struct stream_post *on_stream, struct device *device)
{
    const struct request *request = on_stream->request;
    const struct collective *coll = &request->post.task.coll;
    bool works_while_held = has_own_context(request, device);
    size_t most_bytes = !works_while_held ? SIZE_MAX : on_stream->may_go_direct ? 0 : MOST_COPIED_BY_STREAM;
    on_stream->needs_no_device =
        (!buffer_on_device(coll->src) && !buffer_on_device(coll->dst)) ||
        (on_stream->pending && stream_copy_open(&on_stream->copy, request, device, most_bytes));
    if (on_stream->pending && !on_stream->needs_no_device && !works_while_held)
        log_warn_once("a triggered v collective or view needs the GPU while its stream is held, and Tutti has no CUDA "
                      "context of its own here: until it has completed, make no CUDA call that waits for that stream");
    if (!on_stream->needs_no_device && on_stream->may_go_direct)
        expect_batches(&on_stream->semaphore, &request->post.task);
}

static bool place_semaphore(struct stream_post *on_stream, struct device *device, void *stream)
{
    const struct device_module *cuda = device_module();
    struct device_semaphore *semaphore = &on_stream->semaphore;
    if (!cuda->open_semaphore(device, semaphore))
        return false;
    choose_how_to_hold(on_stream, device);
    const struct stream_copy *copy = on_stream->copy.pinned.address ? &on_stream->copy : NULL;
    if (on_stream->pending)
        cuda->announce_hold(semaphore);
    if ((!copy || stream_copy_enqueue_before(copy, stream)) && cuda->enqueue_semaphore(semaphore, stream, true) &&
        (!copy || stream_copy_enqueue_after(copy, stream)))
        return true;
    cuda->signal(semaphore, false);
    if (copy)
        cuda->signal(&copy->copied_back, false);
    return false;
}

static void begin(struct request *request, struct stream_post *on_stream)
{
    struct ucc_context *context = request->post.team->context;
    if (on_stream->pending)
        ++*on_stream->pending;
    list_append(&context_requests(context)->streams, &on_stream->link);
    request->on_stream = on_stream;
    request->post.flags = (request->post.flags & ~REQUEST_CAPTURED) | REQUEST_TRIGGERED | REQUEST_ON_STREAM;
    if (on_stream->copy.pinned.address)
        request->post.task.done = copy_back;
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
    if (device_module()->is_capturing(device, stream))
        return enqueue_captured(request, stream, function);
    TRY(stream_post_new(request, function, &on_stream));
    on_stream->pending = pending;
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
    TRY(status);
    /* Each GPU has a default stream, and the one that matters is that of the buffer. */
    const struct collective *coll = &request->post.task.coll;
    struct device *home = !stream && coll->src.accessor == &device_accessor
                              ? device_module()->device_at(buffer_address(coll->src))
                              : NULL;
    return stream_post(request, home ? home : device, stream, NULL, __func__);
}

/* Leaves *semaphore without `holds` if there is nothing to wait for. UCC_INPROGRESS: the host must wait instead. */
static ucc_status_t announce_hold(struct request *request, struct device_semaphore *semaphore, const char *function)
{
    if (!(request->post.flags & REQUEST_ON_STREAM))
        return request->handle.status <= UCC_OK
                   ? UCC_OK
                   : log_failure(UCC_ERR_INVALID_PARAM, "%s: the request was not posted after a stream", function);
    bool is_first = !request->on_stream->semaphore.holds;
    /* The first has its result only later than its semaphore. The second could not be released while the application
     * waits for it inside the driver. */
    if (request->on_stream->copy.pinned.address ||
        (!request->on_stream->needs_no_device && !has_own_context(request, request->on_stream->semaphore.device)))
        return UCC_INPROGRESS;
    device_module()->announce_hold(&request->on_stream->semaphore);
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
    if (request->post.flags & REQUEST_CAPTURED)
        return enqueue_follow(request, stream);
    struct ucc_context *context = request->post.team->context;
    context_lock(context);
    ucc_status_t status = announce_hold(request, &semaphore, __func__);
    context_unlock(context);
    if (status == UCC_INPROGRESS) {
        tutti_collective_wait_for(handle, INFINITY);
        return UCC_OK;
    }
    if (semaphore.holds && !device_module()->enqueue_semaphore(&semaphore, stream, false))
        return refuse_stream(UCC_ERR_NO_RESOURCE, __func__);
    return status;
}
