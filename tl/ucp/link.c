/* The wire protocol as a link. */
#include "tl/ucp/channel.h"

static struct channel *begin(struct transfer *base, uint64_t token)
{
    const struct task *task = base->task;
    struct ucp_transfer *transfer = transfer_state(base);
    transfer->entry.envelope = task->envelope;
    transfer->entry.envelope.team = token;
    transfer->entry.envelope.label = base->label;
    transfer->entry.peer = task->group->members[base->peer].peer;
    list_init(&transfer->queued.node);
    transfer->table = NULL;
    transfer->assigned = 0;
    transfer->flows = 0;
    transfer->offered = transfer->finished = transfer->is_readable = transfer->is_cancelled = false;
    transfer->on_device = unlikely(base->buffer.accessor) && device_suits(base->task, base->buffer, base->bytes);
    return channel_to(ucp_of(task->group->fabric), transfer->entry.peer);
}

static ucc_status_t result_of(struct ucp_transfer *transfer)
{
    if (!transfer->finished)
        return UCC_INPROGRESS;
    list_remove(&transfer->queued.node);
    return UCC_OK;
}

static ucc_status_t link_send(struct transfer *base)
{
    struct ucp_transfer *transfer = transfer_state(base);
    struct channel *channel = begin(base, group_token_to(base->task->group, base->peer));
    send_enqueue(channel, &transfer->queued, MESSAGE_OFFER);
    send_pump(channel);
    return result_of(transfer);
}

static ucc_status_t link_receive(struct transfer *base)
{
    struct ucp_transfer *transfer = transfer_state(base);
    receive_start(begin(base, group_token_from(base->task->group, base->peer)), transfer);
    return result_of(transfer);
}

/* Waits only for a read, which needs nothing of the peer's process. */
static ucc_status_t link_cancel(struct transfer *base)
{
    struct ucp_transfer *transfer = transfer_state(base);
    struct channel *channel = channel_to(ucp_of(base->task->group->fabric), transfer->entry.peer);
    transfer_leave_table(transfer);
    list_remove(&transfer->queued.node);
    send_detach(channel, transfer);
    return receive_detach(channel, transfer) ? UCC_OK : UCC_INPROGRESS;
}

const struct link ucp_link = {
    sizeof(struct ucp_transfer), SCORE_FLAT, false, link_send, link_receive, link_cancel, device_suits};
