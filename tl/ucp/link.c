/* The wire protocol as a link. */
#include "tl/ucp/channel.h"

static struct channel *begin(struct transfer *transfer, uint64_t token)
{
    const struct task *task = transfer->task;
    struct passage *passage = transfer_state(transfer);
    passage->entry.envelope = task->envelope;
    passage->entry.envelope.team = token;
    passage->entry.envelope.label = transfer->label;
    passage->entry.peer = task->group->members[transfer->peer].peer;
    list_init(&passage->item.node);
    passage->table = NULL;
    passage->assigned = 0;
    passage->flows = 0;
    passage->offered = passage->finished = false;
    passage->on_device =
        unlikely(transfer->buffer.accessor) && device_suits(transfer->task, transfer->buffer, transfer->bytes);
    return channel_to(ucp_of(task->group->fabric), passage->entry.peer);
}

static ucc_status_t result_of(struct passage *passage)
{
    if (!passage->finished)
        return UCC_INPROGRESS;
    list_remove(&passage->item.node);
    return UCC_OK;
}

static ucc_status_t link_send(struct transfer *transfer)
{
    struct passage *passage = transfer_state(transfer);
    struct channel *channel = begin(transfer, group_token_to(transfer->task->group, transfer->peer));
    send_enqueue(channel, &passage->item, MESSAGE_OFFER);
    send_pump(channel);
    return result_of(passage);
}

static ucc_status_t link_receive(struct transfer *transfer)
{
    struct passage *passage = transfer_state(transfer);
    receive_start(begin(transfer, group_token_from(transfer->task->group, transfer->peer)), passage);
    return result_of(passage);
}

/* Never has to wait, since the wire has no pointer of its own into the transfer's buffer. */
static ucc_status_t link_cancel(struct transfer *transfer)
{
    struct passage *passage = transfer_state(transfer);
    struct channel *channel = channel_to(ucp_of(transfer->task->group->fabric), passage->entry.peer);
    passage_leave_table(passage);
    list_remove(&passage->item.node);
    send_detach(channel, passage);
    receive_detach(channel, passage);
    return UCC_OK;
}

const struct link ucp_link = {sizeof(struct passage), SCORE_FLAT,  false,       link_send,
                              link_receive,           link_cancel, device_suits};
