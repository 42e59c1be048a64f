/* The outbound side of a channel: turns its queue into messages, one at a time. */
#include "tl/ucp/channel.h"

#include "util/log.h"

/* One send on the wire. */
struct outgoing {
    struct wire_op op;
    struct channel *channel;
    size_t size;
    struct ucp_transfer *lender;  /* whose buffer op.data points into, or NULL */
    struct ucp_transfer *last_of; /* which needs nothing more once this has gone, or NULL */
    bool is_reply;
    struct scratch scratch;  /* holds the message, if that is in device memory */
    _Alignas(8) char room[]; /* the message; or, untouched, where a lent one moves when its transfer is cancelled */
};

void send_enqueue(struct channel *channel, struct queue_entry *queued, enum message_kind kind)
{
    queued->kind = (uint8_t)kind;
    list_append(&channel->queue, &queued->node);
}

static struct outgoing *outgoing_get(struct channel *channel, size_t bytes)
{
    size_t size = sizeof(struct outgoing) + bytes;
    struct outgoing *outgoing = pool_get(channel->protocol->pool, size);
    if (unlikely(!outgoing))
        return NULL;
    outgoing->op.role = ROLE_OUTGOING;
    outgoing->op.data = outgoing->room;
    outgoing->op.bytes = bytes;
    outgoing->channel = channel;
    outgoing->size = size;
    outgoing->lender = outgoing->last_of = NULL;
    outgoing->is_reply = false;
    outgoing->scratch.address = NULL;
    return outgoing;
}

static void outgoing_put(struct outgoing *outgoing)
{
    if (unlikely(outgoing->scratch.address))
        device_release(outgoing->channel->protocol, &outgoing->scratch,
                       outgoing->channel->outgoing != outgoing && !outgoing->op.failed);
    pool_put(outgoing->channel->protocol->pool, outgoing, outgoing->size);
}

static void complete_all(struct protocol *protocol, struct list *transfers)
{
    while (!list_empty(transfers))
        transfer_complete(protocol, queued_transfer(list_pop(transfers)));
}

/* A transfer may not end while its peer needs this process to make progress, or to stay alive. A channel that waits
 * is on the protocol's list, even if those transfers have been cancelled: the wire still watches their messages. */
void send_check_transmitted(struct channel *channel)
{
    struct protocol *protocol = channel->protocol;
    bool is_alone = !channel->outgoing && (int32_t)(channel->confirmed - channel->before_last) >= 0;
    while (protocol->wire->has_left(&channel->endpoint, is_alone ? channel->heard * sizeof(struct header) : 0)) {
        complete_all(protocol, &channel->transmitting);
        if (likely(list_empty(&channel->next_to_transmit))) {
            list_remove(&channel->in_transmitting);
            return;
        }
        list_move_all(&channel->transmitting, &channel->next_to_transmit);
    }
    list_join(&protocol->transmitting, &channel->in_transmitting);
    if (unlikely(channel->endpoint.is_confirmed) && !channel->is_slow) {
        channel->is_slow = true;
        log_message(LOG_WARN,
                    "the socket to rank %u of the context cannot be watched, which takes /proc and Linux 4.19: "
                    "each send waits for a round trip",
                    channel->peer);
    }
}

static void outgoing_end(struct outgoing *outgoing)
{
    struct channel *channel = outgoing->channel;
    struct protocol *protocol = channel->protocol;
    struct ucp_transfer *transfer = outgoing->last_of;
    bool failed = outgoing->op.failed, is_reply = outgoing->is_reply;
    channel->outgoing = NULL;
    outgoing_put(outgoing);

    if (unlikely(failed))
        channel_lose(channel);
    else if (unlikely(!channel->in_touch))
        channel_touched(channel);
    if (!transfer || (failed && !is_reply))
        return;
    if (unlikely(channel->state != CHANNEL_OPEN)) {
        transfer_complete(protocol, transfer);
    } else if (!list_empty(&channel->in_transmitting)) {
        list_append(&channel->next_to_transmit, &transfer->queued.node);
    } else {
        list_append(&channel->transmitting, &transfer->queued.node);
        /* In an exchange, the peer's message is about to confirm the one before: see serve_transmitting. */
        if (channel->before_last == channel->confirmed + 1 && !channel->last_was_data)
            list_append(&protocol->transmitting, &channel->in_transmitting);
        else
            send_check_transmitted(channel);
    }
}

static void outgoing_launch(struct outgoing *outgoing, enum message_kind kind, unsigned id, size_t argument)
{
    struct channel *channel = outgoing->channel;
    struct protocol *protocol = channel->protocol;
    uint64_t tag = make_tag(kind, id, protocol->fabric->rank, argument);
    channel->outgoing = outgoing;
    if (outgoing->last_of)
        base_of(outgoing->last_of)->is_leaving = true;
    /* Data is confirmed with the header that follows it. */
    channel->before_last = channel->sent + (channel->last_was_data || kind >= MESSAGE_PUSH);
    channel->last_was_data = kind >= MESSAGE_PUSH;
    channel->sent += !channel->last_was_data;
    if (likely(unlikely(outgoing->scratch.address) ? device_send(channel, tag, &outgoing->op)
                                                   : protocol->wire->send(protocol->worker, &channel->endpoint, tag,
                                                                          &outgoing->op, outgoing->lender != NULL)))
        outgoing_end(outgoing);
}

void send_ended(struct wire_op *op)
{
    struct outgoing *outgoing = container_of(op, struct outgoing, op);
    struct channel *channel = outgoing->channel;
    outgoing_end(outgoing);
    send_pump(channel);
}

static void launch_control(struct outgoing *outgoing, enum message_kind kind, const struct envelope *envelope,
                           size_t length, size_t argument)
{
    struct channel *channel = outgoing->channel;
    struct header header = {*envelope, length, (uint32_t)channel->heard,
                            (uint32_t)min_size(channel->freed, UINT32_MAX)};
    channel->freed -= header.freed;
    memcpy(outgoing->room, &header, sizeof header);
    outgoing_launch(outgoing, kind, 0, argument);
}

static bool read_source(struct ucp_transfer *transfer, size_t offset, void *to, size_t bytes)
{
    struct transfer *base = base_of(transfer);
    ucc_status_t status = buffer_read(buffer_at(base->buffer, offset), to, bytes);
    if (unlikely(status != UCC_OK))
        task_fail(base->task, status, "cannot read the source buffer");
    return status == UCC_OK;
}

static struct flow *outflow_get(struct channel *channel, struct ucp_transfer *transfer, size_t bytes, uint32_t id)
{
    struct flow *flow = pool_get(channel->protocol->pool, sizeof *flow);
    if (!flow)
        return NULL;
    size_t offset = transfer ? transfer->assigned : 0;
    *flow = (struct flow){.transfer = transfer, .offset = offset, .end = offset + bytes, .id = id};
    flow->queued.kind = id ? MESSAGE_CHUNK : MESSAGE_PUSH;
    list_append(&channel->outflows, &flow->in_channel);
    if (transfer) {
        transfer->assigned += bytes;
        transfer->flows++;
    }
    return flow;
}

static void outflow_put(struct channel *channel, struct flow *flow)
{
    if (flow->transfer)
        flow->transfer->flows--;
    if (flow->region)
        channel->protocol->wire->reclaim(channel->protocol->worker, flow->region);
    list_remove(&flow->queued.node);
    list_remove(&flow->in_channel);
    pool_put(channel->protocol->pool, flow, sizeof *flow);
}

static bool affords(const struct channel *channel, size_t bytes)
{
    return channel->credit_taken + MESSAGE_COST + bytes <= channel->protocol->limits.credit;
}

/* The functions that send an item return false when memory is short, and then leave it at the head of the queue. */
static bool send_opening(struct channel *channel, struct ucp_transfer *transfer)
{
    const struct limits *limits = &channel->protocol->limits;
    size_t length = base_of(transfer)->bytes, carried = min_size(length, limits->eager);
    bool on_credit = affords(channel, carried);
    if (unlikely(channel->endpoint.has_rdma))
        transfer->is_readable = length >= channel->protocol->rdma_bytes && !base_of(transfer)->buffer.accessor;
    size_t way = transfer->on_device ? OFFER_ON_DEVICE : transfer->is_readable ? OFFER_READABLE : 0;
    if (unlikely(way) || (unlikely(!on_credit) && (carried < length || length > TINY_BYTES)))
        carried = 0;
    size_t inlined = carried == length && length <= limits->inlined ? length : 0, pushed = carried - inlined;

    struct outgoing *outgoing = outgoing_get(channel, sizeof(struct header) + inlined);
    if (unlikely(!outgoing))
        return false;
    struct flow *push = pushed ? outflow_get(channel, transfer, pushed, 0) : NULL;
    if (unlikely(pushed && !push)) {
        outgoing_put(outgoing);
        return false;
    }
    list_remove(&transfer->queued.node);
    if (push) {
        list_append(channel->queue.next, &push->queued.node);
    } else if (unlikely(!read_source(transfer, 0, outgoing->room + sizeof(struct header), inlined))) {
        outgoing_put(outgoing);
        return true;
    }

    transfer->assigned = carried;
    transfer->offered = !on_credit || carried < length;
    if (transfer->offered)
        transfer_enter(transfer, &channel->protocol->offers);
    else if (!push)
        outgoing->last_of = transfer;
    channel->credit_taken += MESSAGE_COST + carried;
    launch_control(outgoing, transfer->offered ? MESSAGE_OFFER : MESSAGE_EAGER, &transfer->entry.envelope, length,
                   way | pushed);
    return true;
}

/* Its `op.bytes` is 0 if the source cannot be read. */
static struct outgoing *load_data(struct channel *channel, const struct flow *flow, size_t bytes)
{
    struct ucp_transfer *transfer = flow->transfer;
    struct scratch scratch = {0};
    if (unlikely(flow->on_device) && transfer)
        scratch = device_scratch(channel->protocol, transfer, bytes);
    struct outgoing *outgoing = outgoing_get(channel, scratch.address ? 0 : bytes);
    if (!outgoing) {
        if (scratch.address)
            device_release(channel->protocol, &scratch, true);
        return NULL;
    }
    if (scratch.address) {
        outgoing->scratch = scratch;
        outgoing->op.data = scratch.address;
        outgoing->op.bytes = device_copy(transfer, flow->offset, scratch, bytes, false) ? bytes : 0;
    } else if (transfer && !base_of(transfer)->buffer.accessor) {
        outgoing->op.data = buffer_address(base_of(transfer)->buffer) + flow->offset;
        outgoing->lender = transfer;
    } else if (transfer && !read_source(transfer, flow->offset, outgoing->room, bytes)) {
        outgoing->op.bytes = 0;
    }
    return outgoing;
}

/* Without a transfer, a flow ends with an empty message, which frees the receive that the peer has posted. */
static bool send_data(struct channel *channel, struct flow *flow)
{
    struct ucp_transfer *transfer = flow->transfer;
    struct outgoing *outgoing = load_data(channel, flow, transfer ? flow_next_bytes(channel, flow) : 0);
    if (!outgoing)
        return false;
    size_t bytes = outgoing->op.bytes;
    if (bytes && !transfer->offered)
        outgoing->last_of = transfer;

    enum message_kind kind = flow->queued.kind;
    uint32_t id = flow->id, chunk = flow->chunks++;
    flow->offset += bytes;
    if (bytes && flow->offset < flow->end) {
        list_remove(&flow->queued.node);
        send_enqueue(channel, &flow->queued, kind);
    } else {
        outflow_put(channel, flow);
    }
    outgoing_launch(outgoing, kind, id, chunk);
    return true;
}

/* The sender's two messages in a lease that is read. In between, the flow is in no queue. */
static bool send_key_or_verdict(struct channel *channel, struct flow *flow)
{
    struct outgoing *outgoing = outgoing_get(channel, LONGEST_KEY);
    if (!outgoing)
        return false;
    uint32_t id = flow->id, chunk = flow->chunks++;
    outgoing->room[0] = 0;
    outgoing->op.bytes = SIGNAL_BYTES;
    if (flow->stage == STAGE_KEY)
        outgoing->op.bytes = rdma_lend(channel, flow, outgoing->room);
    else
        outflow_put(channel, flow);
    outgoing_launch(outgoing, MESSAGE_CHUNK, id, chunk);
    return true;
}

static bool send_short(struct channel *channel, struct queue_entry *queued)
{
    static const struct envelope no_envelope;
    enum message_kind kind = queued->kind;
    struct outgoing *outgoing = outgoing_get(channel, sizeof(struct header));
    if (!outgoing)
        return false;
    list_remove(&queued->node);

    if (kind == MESSAGE_GRANT) {
        const struct inflow *inflow = container_of(queued, struct inflow, flow.queued);
        const struct flow *flow = &inflow->flow;
        launch_control(outgoing, kind, &inflow->envelope, flow->end - flow->offset,
                       flow->id | (flow->on_device ? GRANT_ON_DEVICE : 0) | (inflow->key ? GRANT_TO_READ : 0));
    } else if (kind == MESSAGE_READ) {
        const struct flow *flow = container_of(queued, struct flow, queued);
        launch_control(outgoing, kind, &no_envelope, 0, flow->id | (flow->stage == STAGE_CHUNKS ? READ_REFUSED : 0));
    } else if (kind == MESSAGE_DONE) {
        outgoing->last_of = queued_transfer(&queued->node);
        outgoing->is_reply = true;
        launch_control(outgoing, kind, &outgoing->last_of->entry.envelope, 0, 0);
    } else {
        launch_control(outgoing, kind, &no_envelope, 0, 0);
    }
    return true;
}

static bool is_lending(const struct flow *flow)
{
    return flow->stage != STAGE_CHUNKS && flow->transfer;
}

/* Stops after one chunk, so that a rank also receives while what it sent is still in the cache. */
void send_pump(struct channel *channel)
{
    while (!channel->outgoing && !list_empty(&channel->queue)) {
        if (unlikely(channel->state != CHANNEL_OPEN || (!channel->endpoint.handle && !channel_connect(channel))))
            return;
        struct queue_entry *queued = container_of(channel->queue.next, struct queue_entry, node);
        bool go_on = false;
        if (queued->kind == MESSAGE_OFFER)
            go_on = send_opening(channel, queued_transfer(&queued->node));
        else if (queued->kind == MESSAGE_PUSH)
            go_on = send_data(channel, container_of(queued, struct flow, queued));
        else if (queued->kind == MESSAGE_CHUNK && is_lending(container_of(queued, struct flow, queued)))
            go_on = send_key_or_verdict(channel, container_of(queued, struct flow, queued));
        else if (queued->kind == MESSAGE_CHUNK)
            send_data(channel, container_of(queued, struct flow, queued));
        else
            go_on = send_short(channel, queued);
        if (!go_on) {
            channel_retry(channel);
            return;
        }
    }
}

/* NULL for a reply to a send that has been cancelled. Its key never comes again, since its team has failed. */
static struct ucp_transfer *find_offer(struct channel *channel, const struct header *header)
{
    struct match_entry *entry = match_find(&channel->protocol->offers, &header->envelope, channel->peer);
    return entry ? container_of(entry, struct ucp_transfer, entry) : NULL;
}

enum take_result send_take_grant(struct channel *channel, const struct header *header, uint32_t id)
{
    const struct limits *limits = &channel->protocol->limits;
    struct ucp_transfer *transfer = find_offer(channel, header);
    bool on_device = id & GRANT_ON_DEVICE, reads = id & GRANT_TO_READ;
    id &= ~(uint32_t)(GRANT_ON_DEVICE | GRANT_TO_READ);
    if (reads && transfer && !transfer->is_readable)
        return TAKE_MALFORMED;
    if (on_device && (header->length > LONGEST_DEVICE_LEASE || (transfer && !transfer->on_device)))
        return TAKE_MALFORMED;
    if (!id || id > limits->ids || !header->length || header->length > limits->segment)
        return TAKE_MALFORMED;
    if (transfer && (header->length > base_of(transfer)->bytes - transfer->assigned || transfer->flows > 1))
        return TAKE_MALFORMED;
    struct flow *flow = outflow_get(channel, transfer, header->length, id);
    if (!flow)
        return TAKE_NO_MEMORY;
    flow->on_device = on_device;
    flow->stage = reads ? STAGE_KEY : STAGE_CHUNKS;
    send_enqueue(channel, &flow->queued, MESSAGE_CHUNK);
    return TAKE_OK;
}

enum take_result send_take_done(struct channel *channel, const struct header *header)
{
    struct ucp_transfer *transfer = find_offer(channel, header);
    if (!transfer)
        return TAKE_OK;
    if (transfer->flows || transfer->assigned != base_of(transfer)->bytes)
        return TAKE_MALFORMED;
    transfer_leave_table(transfer);
    send_detach(channel, transfer);
    transfer_complete(channel->protocol, transfer);
    return TAKE_OK;
}

void send_detach(struct channel *channel, struct ucp_transfer *transfer)
{
    struct outgoing *outgoing = channel->outgoing;
    if (outgoing && outgoing->lender == transfer) {
        /* The true bytes, since the peer will take whatever comes for good. */
        copy_bytes(outgoing->room, outgoing->op.data, outgoing->op.bytes);
        channel->protocol->wire->redirect(&outgoing->op, outgoing->room);
        outgoing->lender = NULL;
    }
    if (outgoing && outgoing->last_of == transfer)
        outgoing->last_of = NULL;
    if (!transfer->flows)
        return;
    list_for_each_item (struct flow, flow, &channel->outflows, in_channel) {
        if (flow->transfer == transfer)
            flow->transfer = NULL;
    }
}

/* Sends stay in progress, for the core to fail. A receive that has its bytes needs the peer no more. */
void send_abandon(struct channel *channel)
{
    struct protocol *protocol = channel->protocol;
    list_for_each (node, &channel->outflows)
        outflow_put(channel, container_of(node, struct flow, in_channel));
    while (!list_empty(&channel->queue)) {
        struct queue_entry *queued = container_of(list_pop(&channel->queue), struct queue_entry, node);
        if (queued->kind == MESSAGE_DONE)
            transfer_complete(protocol, queued_transfer(&queued->node));
    }
    complete_all(protocol, &channel->transmitting);
    complete_all(protocol, &channel->next_to_transmit);
    list_remove(&channel->in_transmitting);
}

void send_release(struct channel *channel)
{
    if (channel->outgoing)
        outgoing_put(channel->outgoing);
}
