/* Messages in device memory, between two ranks whose UCX can take that. */
#include "memory/staging.h"
#include "tl/ucp/channel.h"

bool device_suits(const struct task *task, struct buffer buffer, size_t bytes)
{
    const struct protocol *protocol = ucp_of(task->group->fabric);
    struct staging *staging = staging_of(buffer);
    return staging && protocol->wire->takes_device_memory(protocol->worker) &&
           bytes >= ucp_device_bytes(task->group->config) && staging_device(staging) &&
           !device_module()->has_streams(staging->device);
}

struct scratch device_scratch(struct protocol *protocol, struct ucp_transfer *transfer, size_t bytes)
{
    protocol->device = staging_of(base_of(transfer)->buffer)->device;
    struct scratch scratch = scratch_on_device(protocol->device, bytes);
    protocol->scratches += scratch.address != NULL;
    return scratch;
}

/* After a failure the peer's UCX may still reach into the scratch, so that is never used again. */
void device_release(struct protocol *protocol, struct scratch *scratch, bool wire_has_let_go)
{
    protocol->scratches--;
    if (wire_has_let_go)
        scratch_put(scratch);
}

bool device_copy(struct ucp_transfer *transfer, size_t offset, struct scratch scratch, size_t bytes, bool stores)
{
    const struct transfer *base = base_of(transfer);
    struct staging *staging = staging_of(base->buffer);
    struct buffer users = buffer_at(base->buffer, offset), ours = staging_plain(staging, scratch.address);
    ucc_status_t status = stores ? staging_copy(users, ours, bytes) : staging_copy(ours, users, bytes);
    if (status == UCC_OK)
        status = staging_wait(staging);
    if (status != UCC_OK)
        task_fail(base->task, status, "cannot copy device memory");
    return status == UCC_OK;
}

/* UCX works in the calling thread's CUDA context, and a thread that only makes progress has none. */
bool device_send(struct channel *channel, uint64_t tag, struct wire_op *op)
{
    struct protocol *protocol = channel->protocol;
    device_module()->lend_context(protocol->device);
    bool ended = protocol->wire->send_device(protocol->worker, &channel->endpoint, tag, op);
    device_module()->reclaim_context();
    return ended;
}

void device_receive(struct protocol *protocol, uint64_t tag, struct wire_op *op)
{
    device_module()->lend_context(protocol->device);
    protocol->wire->receive_device(protocol->worker, tag, op);
    device_module()->reclaim_context();
}

bool device_progress(struct protocol *protocol)
{
    device_module()->lend_context(protocol->device);
    bool moved = protocol->wire->progress(protocol->worker);
    device_module()->reclaim_context();
    return moved;
}
