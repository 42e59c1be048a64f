/* The inbound side of a channel: matches messages with receives, and leases ids. */
#include "tl/ucp/channel.h"

/* Enough to keep a connection full. It bounds the receives that UCX has, and the memory for staging. */
enum { MOST_LEASES = 16 };

/* What the message that opens a transfer says. */
struct opening {
    size_t length, carried;
    struct inflow *push;
    bool offered, on_device, is_readable;
};

struct early {
    struct match_entry entry;
    struct opening opening;
    char inlined[];
};

static size_t early_size(const struct opening *opening)
{
    return sizeof(struct early) + (opening->push ? 0 : opening->carried);
}

static size_t inflow_expects(const struct inflow *inflow)
{
    return flow_next_bytes(inflow->channel, &inflow->flow);
}

static struct inflow *inflow_get(struct channel *channel, size_t offset, size_t bytes, bool staged)
{
    struct pool *pool = channel->protocol->pool;
    struct inflow *inflow = pool_get(pool, sizeof *inflow);
    if (!inflow)
        return NULL;
    inflow->op.role = ROLE_INFLOW;
    inflow->flow = (struct flow){.offset = offset, .end = offset + bytes};
    inflow->channel = channel;
    inflow->early = NULL;
    inflow->key = NULL;
    inflow->ended = false;
    inflow->staging_bytes = inflow_expects(inflow);
    inflow->staging = staged ? pool_get(pool, inflow->staging_bytes) : NULL;
    if (staged && !inflow->staging) {
        pool_put(pool, inflow, sizeof *inflow);
        return NULL;
    }
    list_init(&inflow->flow.queued.node);
    list_append(&channel->inflows, &inflow->flow.in_channel);
    return inflow;
}

static void inflow_put(struct inflow *inflow)
{
    struct pool *pool = inflow->channel->protocol->pool;
    inflow->channel->leases -= inflow->flow.id != 0;
    list_remove(&inflow->flow.queued.node);
    list_remove(&inflow->flow.in_channel);
    if (unlikely(inflow->flow.on_device))
        device_release(inflow->channel->protocol, &inflow->scratch, inflow->ended);
    if (inflow->staging)
        pool_put(pool, inflow->staging, inflow->staging_bytes);
    if (inflow->key)
        pool_put(pool, inflow->key, LONGEST_KEY);
    pool_put(pool, inflow, sizeof *inflow);
}

void inflow_post(struct inflow *inflow)
{
    struct protocol *protocol = inflow->channel->protocol;
    const struct flow *flow = &inflow->flow;
    inflow->op.bytes = inflow_expects(inflow);
    inflow->op.data = inflow->staging;
    if (flow->stage != STAGE_CHUNKS) {
        inflow->op.bytes = LONGEST_KEY;
        inflow->op.data = inflow->key;
    } else if (!inflow->staging && flow->transfer) {
        inflow->op.data = buffer_address(base_of(flow->transfer)->buffer) + flow->offset;
    }
    uint64_t tag = make_tag(flow->id ? MESSAGE_CHUNK : MESSAGE_PUSH, flow->id, inflow->channel->peer, flow->chunks);
    if (unlikely(flow->on_device)) {
        inflow->op.data = inflow->scratch.address;
        device_receive(protocol, tag, &inflow->op);
    } else {
        protocol->wire->receive(protocol->worker, tag, &inflow->op);
    }
}

/* Ids go round, so that a fault in the protocol would show as a hang and not as another transfer's bytes. */
static uint32_t next_free_id(struct channel *channel)
{
    for (;;) {
        channel->last_id = channel->last_id % channel->protocol->limits.ids + 1;
        bool leased = false;
        list_for_each (node, &channel->inflows)
            leased |= container_of(node, struct flow, in_channel)->id == channel->last_id;
        if (!leased)
            return channel->last_id;
    }
}

/* Through host memory if the device has no scratch to spare. */
static struct inflow *inflow_for_lease(struct channel *channel, struct ucp_transfer *transfer)
{
    struct protocol *protocol = channel->protocol;
    const struct transfer *base = base_of(transfer);
    size_t bytes = min_size(base->bytes - transfer->assigned, protocol->limits.segment);
    struct scratch scratch = {0};
    if (unlikely(transfer->on_device))
        scratch = device_scratch(protocol, transfer, min_size(bytes, LONGEST_DEVICE_LEASE));
    if (!scratch.address)
        return inflow_get(channel, transfer->assigned, bytes, base->buffer.accessor != NULL);
    struct inflow *inflow = inflow_get(channel, transfer->assigned, min_size(bytes, LONGEST_DEVICE_LEASE), false);
    if (!inflow) {
        device_release(protocol, &scratch, true);
        return NULL;
    }
    inflow->flow.on_device = true;
    inflow->scratch = scratch;
    return inflow;
}

/* Both the bytes and their destination are ready, so a lease ends without waiting for any other transfer. Each peer
 * has its own ids, so one that has stopped holds up no other. */
void receive_lease(struct channel *channel)
{
    const struct limits *limits = &channel->protocol->limits;
    while (!list_empty(&channel->unleased) && channel->leases < min_size(limits->ids, MOST_LEASES) &&
           channel->state == CHANNEL_OPEN) {
        struct ucp_transfer *transfer = queued_transfer(channel->unleased.next);
        struct inflow *inflow = inflow_for_lease(channel, transfer);
        if (!inflow) {
            channel_retry(channel);
            return;
        }
        list_remove(&transfer->queued.node);
        transfer->assigned = inflow->flow.end;
        transfer->flows++;
        channel->leases++;
        inflow->flow.id = next_free_id(channel);
        inflow->flow.transfer = transfer;
        inflow->envelope = transfer->entry.envelope;
        if (transfer->is_readable && (inflow->key = pool_get(channel->protocol->pool, LONGEST_KEY)))
            inflow->flow.stage = STAGE_KEY;
        inflow_post(inflow);
        send_enqueue(channel, &inflow->flow.queued, MESSAGE_GRANT);
    }
}

static bool write_destination(struct ucp_transfer *transfer, size_t offset, const void *from, size_t bytes)
{
    struct transfer *base = base_of(transfer);
    ucc_status_t status = buffer_write(buffer_at(base->buffer, offset), from, bytes);
    if (unlikely(status != UCC_OK))
        task_fail(base->task, status, "cannot write the destination buffer");
    return status == UCC_OK;
}

static void finish_if_filled(struct channel *channel, struct ucp_transfer *transfer)
{
    if (transfer->flows || transfer->assigned < base_of(transfer)->bytes)
        return;
    if (transfer->offered && channel->state == CHANNEL_OPEN)
        send_enqueue(channel, &transfer->queued, MESSAGE_DONE);
    else
        transfer_complete(channel->protocol, transfer);
}

/* A flow that falls short stays counted in its transfer, which then never ends: the sender's team has failed or the
 * sender has gone, and the core says which. */
void inflow_end(struct inflow *inflow)
{
    struct channel *channel = inflow->channel;
    const struct flow *flow = &inflow->flow;
    struct ucp_transfer *transfer = flow->offset == flow->end ? flow->transfer : NULL;
    bool was_lease = flow->id != 0;
    inflow_put(inflow);
    if (!transfer)
        return;
    transfer->flows--;
    if (was_lease && transfer->assigned < base_of(transfer)->bytes)
        list_append(&channel->unleased, &transfer->queued.node);
    finish_if_filled(channel, transfer);
}

static void inflow_advance(struct inflow *inflow)
{
    struct channel *channel = inflow->channel;
    struct flow *flow = &inflow->flow;
    size_t bytes = inflow_expects(inflow);
    inflow->ended = flow->on_device && !inflow->op.failed;
    if (inflow->op.failed || inflow->op.bytes != bytes) {
        inflow_put(inflow);
        return;
    }
    if (flow->transfer && inflow->staging && !write_destination(flow->transfer, flow->offset, inflow->staging, bytes))
        flow->transfer = NULL;
    if (flow->transfer && flow->on_device && !device_copy(flow->transfer, flow->offset, inflow->scratch, bytes, true))
        flow->transfer = NULL;
    flow->offset += bytes;
    flow->chunks++;
    channel->protocol->copied_bytes += bytes;
    if (flow->offset < flow->end && channel->state != CHANNEL_GONE)
        inflow_post(inflow);
    else
        inflow_end(inflow);
}

void receive_ended(struct wire_op *op)
{
    struct inflow *inflow = container_of(op, struct inflow, op);
    struct channel *channel = inflow->channel;
    if (op->failed)
        channel_lose(channel);
    if (inflow->early) {
        inflow->ended = true;
        return;
    }
    if (inflow->flow.stage == STAGE_CHUNKS)
        inflow_advance(inflow);
    else
        rdma_advance(inflow);
    receive_lease(channel);
    send_pump(channel);
}

static bool agrees(struct ucp_transfer *transfer, const struct envelope *theirs, size_t length)
{
    struct transfer *base = base_of(transfer);
    return task_admits(base->task, transfer->entry.peer, theirs, length, &base->bytes);
}

/* Hands an opening to a receive that agrees with it, or drops it when `transfer` is NULL. */
static void consume(struct channel *channel, struct ucp_transfer *transfer, const struct opening *opening,
                    const void *inlined)
{
    channel->credit_held -= MESSAGE_COST + opening->carried;
    channel_owe(channel, MESSAGE_COST + opening->carried);
    struct inflow *push = opening->push;
    if (transfer && !push && !write_destination(transfer, 0, inlined, opening->carried))
        return;
    if (transfer) {
        transfer->assigned = opening->carried;
        transfer->offered = opening->offered;
        transfer->on_device &= opening->on_device;
        transfer->flows = push != NULL;
        if (unlikely(opening->is_readable))
            transfer->is_readable = !base_of(transfer)->buffer.accessor;
        if (opening->carried < opening->length) {
            list_append(&channel->unleased, &transfer->queued.node);
            receive_lease(channel);
        }
        finish_if_filled(channel, transfer);
    }
    if (push) {
        push->early = NULL;
        push->flow.transfer = transfer;
        if (push->ended)
            inflow_advance(push);
    }
}

static void consume_early(struct channel *channel, struct ucp_transfer *transfer, struct early *early)
{
    consume(channel, transfer, &early->opening, early->inlined);
    pool_put(channel->protocol->pool, early, early_size(&early->opening));
}

void receive_start(struct channel *channel, struct ucp_transfer *transfer)
{
    struct protocol *protocol = channel->protocol;
    struct match_entry *entry = match_find(&protocol->early, &transfer->entry.envelope, channel->peer);
    if (!entry) {
        transfer_enter(transfer, &protocol->posted);
        return;
    }
    struct early *early = container_of(entry, struct early, entry);
    match_remove(&protocol->early, entry);
    consume_early(channel, agrees(transfer, &entry->envelope, early->opening.length) ? transfer : NULL, early);
    send_pump(channel);
}

static bool is_well_formed(const struct channel *channel, const struct opening *opening, size_t inlined)
{
    const struct limits *limits = &channel->protocol->limits;
    if (opening->carried > opening->length || opening->carried > limits->eager)
        return false;
    if (inlined && (inlined != opening->carried || inlined != opening->length))
        return false;
    if (opening->offered && opening->carried <= TINY_BYTES)
        return true;
    return channel->credit_held + MESSAGE_COST + opening->carried <= limits->credit &&
           (opening->offered || opening->carried == opening->length);
}

static bool keep_early(struct channel *channel, const struct arrival *arrival, const struct opening *opening)
{
    struct early *early = pool_get(channel->protocol->pool, early_size(opening));
    if (!early)
        return false;
    early->entry.envelope = arrival->header.envelope;
    early->entry.peer = channel->peer;
    early->opening = *opening;
    if (opening->push)
        opening->push->early = early;
    else
        copy_bytes(early->inlined, arrival->payload, opening->carried);
    match_add(&channel->protocol->early, &early->entry);
    return true;
}

enum take_result receive_take_opening(struct channel *channel, const struct arrival *arrival, size_t inlined)
{
    struct protocol *protocol = channel->protocol;
    const struct envelope *envelope = &arrival->header.envelope;
    bool offered = tag_kind(arrival->tag) == MESSAGE_OFFER;
    bool on_device = offered && tag_argument(arrival->tag) == OFFER_ON_DEVICE;
    bool is_readable = offered && tag_argument(arrival->tag) == OFFER_READABLE;
    size_t pushed = on_device || is_readable ? 0 : tag_argument(arrival->tag);
    struct opening opening = {arrival->header.length, inlined + pushed, NULL, offered, on_device, is_readable};
    if (unlikely(!is_well_formed(channel, &opening, inlined)))
        return TAKE_MALFORMED;

    struct match_entry *entry = match_find(&protocol->posted, envelope, channel->peer);
    struct ucp_transfer *transfer = entry ? container_of(entry, struct ucp_transfer, entry) : NULL;
    bool is_early = !transfer && !protocol->leaving && fabric_keeps_early(protocol->fabric, channel->peer, envelope);
    if (pushed) {
        opening.push = inflow_get(channel, 0, pushed, transfer ? base_of(transfer)->buffer.accessor != NULL : is_early);
        if (!opening.push)
            return TAKE_NO_MEMORY;
    }
    if (is_early && !keep_early(channel, arrival, &opening)) {
        if (opening.push)
            inflow_put(opening.push);
        return TAKE_NO_MEMORY;
    }

    channel->credit_held += MESSAGE_COST + opening.carried;
    if (transfer)
        transfer_leave_table(transfer);
    if (!is_early)
        consume(channel, transfer && agrees(transfer, envelope, opening.length) ? transfer : NULL, &opening,
                arrival->payload);
    /* Even an early push is received at once, since its sender can send nothing else until then. */
    if (opening.push)
        inflow_post(opening.push);
    return TAKE_OK;
}

bool receive_detach(struct channel *channel, struct ucp_transfer *transfer)
{
    if (!transfer->flows)
        return true;
    list_for_each_item (struct inflow, inflow, &channel->inflows, flow.in_channel) {
        if (inflow->flow.transfer != transfer)
            continue;
        if (inflow->flow.stage == STAGE_READ) {
            transfer->is_cancelled = true;
            channel->protocol->wire->hasten(&inflow->op);
            continue;
        }
        inflow->flow.transfer = NULL;
        if (inflow->flow.stage == STAGE_CHUNKS)
            channel->protocol->wire->redirect(&inflow->op, inflow->staging);
    }
    return !transfer->is_cancelled;
}

static bool is_unwanted(const struct match_entry *entry, void *argument)
{
    const struct protocol *protocol = argument;
    return protocol->leaving || fabric_team_ended(protocol->fabric, entry->peer, entry->envelope.team);
}

static void drop_early(struct match_entry *entry, void *protocol)
{
    struct channel *channel = &((struct protocol *)protocol)->channels[entry->peer];
    consume_early(channel, NULL, container_of(entry, struct early, entry));
}

void receive_purge(struct protocol *protocol)
{
    if (protocol->early.count)
        match_sweep(&protocol->early, is_unwanted, drop_early, protocol);
}

void receive_abandon(struct channel *channel)
{
    list_for_each_item (struct inflow, inflow, &channel->inflows, flow.in_channel) {
        if (!inflow->ended && inflow->flow.stage != STAGE_READ)
            channel->protocol->wire->cancel(&inflow->op);
    }
}

void receive_release(struct channel *channel)
{
    list_for_each (node, &channel->inflows)
        inflow_put(container_of(node, struct inflow, flow.in_channel));
}
