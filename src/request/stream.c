#include "request/stream.h"

#include "memory/device.h"
#include "plan/group.h"
#include "request/progress.h"
#include "util/log.h"

#include <ucc/api/tutti/progress.h>
#include <ucc/api/tutti/stream.h>

struct crossing {
    struct list link; /* in context_requests(context)->streams until the request completes */
    struct request *request;
    struct choice choice; /* the request's own */
    struct device_gate gate;
    size_t *pending;
    bool waiting;
};

static ucc_status_t take_own_algorithm(struct crossing *crossing)
{
    crossing->waiting = false;
    crossing->request->post.task.choice = crossing->choice;
    return task_start(&crossing->request->post.task);
}

static ucc_status_t await_stream(struct task *task)
{
    container_of(task, struct request, post.task)->crossing->waiting = true;
    return UCC_INPROGRESS;
}

static ucc_status_t stop_waiting(struct task *task)
{
    container_of(task, struct request, post.task)->crossing->waiting = false;
    return UCC_OK;
}

static const struct algorithm after_stream = {"core", "stream", await_stream, stop_waiting};

const struct device_gate *stream_gate_of(const struct request *request)
{
    return request->post.flags & REQUEST_ON_STREAM ? &request->crossing->gate : NULL;
}

bool streams_poll(struct ucc_context *context)
{
    bool moved = false;
    list_for_each (node, &context_requests(context)->streams) {
        struct crossing *crossing = container_of(node, struct crossing, link);
        if (!crossing->waiting || crossing->request->post.team->status != UCC_OK ||
            !device_module()->reached(&crossing->gate))
            continue;
        if (take_own_algorithm(crossing) == UCC_OK)
            task_finish(&crossing->request->post.task);
        moved = true;
    }
    return moved;
}

void stream_request_completed(struct request *request)
{
    struct crossing *crossing = request->crossing;
    request->post.flags &= ~(REQUEST_TRIGGERED | REQUEST_ON_STREAM);
    request->post.task.choice = crossing->choice;
    device_module()->lift(&crossing->gate, true);
    if (crossing->pending)
        --*crossing->pending;
    list_remove(&crossing->link);
    pool_put(&request->post.team->context->pool, crossing, sizeof *crossing);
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

static ucc_status_t crossing_new(struct request *request, const char *function, struct crossing **crossing)
{
    struct ucc_context *context = request->post.team->context;
    context_lock(context);
    ucc_status_t status = request_check_postable(request, function);
    if (status == UCC_OK && !(*crossing = pool_get(&context->pool, sizeof **crossing)))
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

static void expect_errands(struct device_gate *gate, const struct task *task)
{
    const struct collective *coll = &task->coll;
    struct device_fold fold = {UCC_DT_UINT8};
    if (!has_device_shortcuts(task->group) || !buffer_on_device(coll->dst) ||
        (coll->reduction && !device_find_kernel(coll->reduction, &fold)))
        return;
    gate->datatype = fold.datatype;
    gate->bytes = coll_is_unsized(coll->kind) && !coll_has_root(coll->kind) ? SIZE_MAX : coll->bytes;
}

static bool place_gate(struct crossing *crossing, struct device *device, void *stream)
{
    const struct device_module *cuda = device_module();
    struct device_gate *gate = &crossing->gate;
    bool holds = crossing->pending;
    if (!cuda->open_gate(device, gate))
        return false;
    expect_errands(gate, &crossing->request->post.task);
    if ((!holds || cuda->announce_hold(gate)) && cuda->enqueue_gate(gate, stream, true))
        return true;
    cuda->lift(gate, false);
    return false;
}

static void begin(struct request *request, struct crossing *crossing)
{
    struct ucc_context *context = request->post.team->context;
    if (crossing->pending)
        ++*crossing->pending;
    list_append(&context_requests(context)->streams, &crossing->link);
    request->crossing = crossing;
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
    struct crossing *crossing = NULL;
    ucc_status_t status = crossing_new(request, function, &crossing);
    if (status != UCC_OK)
        return status;
    *crossing = (struct crossing){.request = request, .choice = request->post.task.choice, .pending = pending};
    bool placed = place_gate(crossing, device, stream);
    context_lock(context);
    if (placed)
        begin(request, crossing);
    else
        pool_put(&context->pool, crossing, sizeof *crossing);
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

/* Leaves *gate without `holds` if there is nothing to wait for. */
static ucc_status_t announce_hold(struct request *request, struct device_gate *gate, const char *function)
{
    if (!(request->post.flags & REQUEST_ON_STREAM))
        return request->handle.status <= UCC_OK
                   ? UCC_OK
                   : log_failure(UCC_ERR_INVALID_PARAM, "%s: the request was not posted after a stream", function);
    bool is_first = !request->crossing->gate.holds;
    if (!device_module()->announce_hold(&request->crossing->gate))
        return refuse_stream(UCC_ERR_NO_RESOURCE, function);
    *gate = request->crossing->gate;
    gate->station = is_first ? gate->station : NULL;
    progress_thread_hurry(request->post.team->context);
    return UCC_OK;
}

ucc_status_t tutti_stream_wait(void *stream, ucc_coll_req_h handle)
{
    struct request *request = request_of(handle);
    struct device_gate gate = {0};
    ucc_status_t status = check_handle(request, __func__);
    if (status != UCC_OK)
        return status;
    struct ucc_context *context = request->post.team->context;
    context_lock(context);
    status = announce_hold(request, &gate, __func__);
    context_unlock(context);
    if (gate.holds && !device_module()->enqueue_gate(&gate, stream, false))
        return refuse_stream(UCC_ERR_NO_RESOURCE, __func__);
    return status;
}
