/* Leases that the receiver's adapter reads straight from the source. Nothing can stop an adapter that has the key, so a
 * sender that is cancelled leaves its pages registered, and the receiver trusts what it has read only on the sender's
 * later word. Nobody ever gets a key to a destination. */
#include "tl/ucp/channel.h"

size_t rdma_lend(struct channel *channel, struct flow *flow, char *key)
{
    struct protocol *protocol = channel->protocol;
    const struct transfer *base = base_of(flow->transfer);
    size_t bytes = flow->end - flow->offset, key_bytes = 0;
    preregister_around(protocol, base);
    flow->region =
        protocol->wire->lend(protocol->worker, buffer_address(base->buffer) + flow->offset, bytes, key, &key_bytes);
    flow->stage = flow->region ? STAGE_READ : STAGE_CHUNKS;
    if (!flow->region) {
        report_refusal(protocol, bytes);
        return SIGNAL_BYTES;
    }
    list_remove(&flow->queued.node);
    return key_bytes;
}

enum take_result rdma_take_read(struct channel *channel, uint32_t argument)
{
    list_for_each_item (struct flow, flow, &channel->outflows, in_channel) {
        if (flow->stage == STAGE_READ && flow->id == (argument & ~(uint32_t)READ_REFUSED)) {
            channel->protocol->wire->reclaim(channel->protocol->worker, flow->region);
            flow->region = NULL;
            flow->stage = argument & READ_REFUSED ? STAGE_CHUNKS : STAGE_VERDICT;
            send_enqueue(channel, &flow->queued, MESSAGE_CHUNK);
            return TAKE_OK;
        }
    }
    return TAKE_MALFORMED;
}

static bool begin_read(struct inflow *inflow)
{
    struct channel *channel = inflow->channel;
    const struct flow *flow = &inflow->flow;
    if (!channel->endpoint.has_rdma || channel->state != CHANNEL_OPEN)
        return false;
    preregister_around(channel->protocol, base_of(flow->transfer));
    inflow->op.data = buffer_address(base_of(flow->transfer)->buffer) + flow->offset;
    inflow->op.bytes = flow->end - flow->offset;
    bool has_begun = channel->protocol->wire->read(&channel->endpoint, inflow->key, &inflow->op);
    if (!has_begun)
        report_refusal(channel->protocol, inflow->op.bytes);
    return has_begun;
}

static void give_key_back(struct inflow *inflow, enum stage next)
{
    inflow->flow.stage = (uint8_t)next;
    inflow_post(inflow);
    list_remove(&inflow->flow.queued.node);
    send_enqueue(inflow->channel, &inflow->flow.queued, MESSAGE_READ);
}

static void take_key(struct inflow *inflow)
{
    struct flow *flow = &inflow->flow;
    flow->chunks++;
    if (inflow->op.bytes == SIGNAL_BYTES) {
        flow->stage = STAGE_CHUNKS;
        inflow_post(inflow);
    } else if (!flow->transfer) {
        give_key_back(inflow, STAGE_VERDICT);
    } else if (begin_read(inflow)) {
        flow->stage = STAGE_READ;
    } else {
        give_key_back(inflow, STAGE_CHUNKS);
    }
}

void rdma_advance(struct inflow *inflow)
{
    struct channel *channel = inflow->channel;
    struct flow *flow = &inflow->flow;
    if (flow->transfer && flow->transfer->is_cancelled) {
        transfer_complete(channel->protocol, flow->transfer);
        flow->transfer = NULL;
    }
    if (inflow->op.failed || !inflow->op.bytes || channel->state == CHANNEL_GONE) {
        inflow_end(inflow);
    } else if (flow->stage == STAGE_KEY) {
        take_key(inflow);
    } else if (flow->stage == STAGE_READ) {
        channel->protocol->read_bytes += inflow->op.bytes;
        give_key_back(inflow, STAGE_VERDICT);
    } else {
        flow->offset = flow->end;
        inflow_end(inflow);
    }
}
