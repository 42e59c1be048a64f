/* The outbound side of a channel: turns its queue into messages, one at a time. */
#include "tl/ucp/channel.h"

#include "util/log.h"

/* One send on the wire. */
struct flight {
    struct wire_op op;
    struct channel *channel;
    size_t size;
    struct passage *lender;  /* whose buffer op.data points into, or NULL */
    struct passage *last_of; /* which needs nothing more once this has gone, or NULL */
    bool is_reply;
    struct scratch scratch;  /* holds the message, if that is in device memory */
    _Alignas(8) char room[]; /* the message; or, untouched, where a lent one moves when its transfer is cancelled */
};

void send_enqueue(struct channel *channel, struct item *item, enum message_kind kind)
{
    item->kind = (uint8_t)kind;
    list_append(&channel->queue, &item->node);
}

static struct flight *flight_get(struct channel *channel, size_t bytes)
{
    size_t size = sizeof(struct flight) + bytes;
    struct flight *flight = pool_get(channel->protocol->pool, size);
    if (unlikely(!flight))
        return NULL;
    flight->op.role = ROLE_FLIGHT;
    flight->op.data = flight->room;
    flight->op.bytes = bytes;
    flight->channel = channel;
    flight->size = size;
    flight->lender = flight->last_of = NULL;
    flight->is_reply = false;
    flight->scratch.address = NULL;
    return flight;
}

static void flight_put(struct flight *flight)
{
    if (unlikely(flight->scratch.address))
        device_release(flight->channel->protocol, &flight->scratch,
                       flight->channel->flight != flight && !flight->op.failed);
    pool_put(flight->channel->protocol->pool, flight, flight->size);
}

static void move_all(struct list *to, struct list *from)
{
    while (!list_empty(from))
        list_append(to, list_pop(from));
}

static void complete_all(struct protocol *protocol, struct list *passages)
{
    while (!list_empty(passages))
        passage_complete(protocol, item_passage(list_pop(passages)));
}

/* A transfer may not end while its peer needs this process to make progress, or to stay alive. A channel that waits
 * is on the protocol's list, even if those transfers have been cancelled: the wire still watches their messages. */
void send_check_departure(struct channel *channel)
{
    struct protocol *protocol = channel->protocol;
    bool is_alone = !channel->flight && (int32_t)(channel->confirmed - channel->before_last) >= 0;
    while (protocol->wire->has_left(&channel->endpoint, is_alone ? channel->heard * sizeof(struct header) : 0)) {
        complete_all(protocol, &channel->departing);
        if (likely(list_empty(&channel->next_to_depart))) {
            list_remove(&channel->in_departing);
            return;
        }
        move_all(&channel->departing, &channel->next_to_depart);
    }
    list_join(&protocol->departing, &channel->in_departing);
    if (unlikely(channel->endpoint.is_confirmed) && !channel->is_slow) {
        channel->is_slow = true;
        log_message(LOG_WARN,
                    "the socket to rank %u of the context cannot be watched, which takes /proc and Linux 4.19: "
                    "each send waits for a round trip",
                    channel->peer);
    }
}

static void flight_end(struct flight *flight)
{
    struct channel *channel = flight->channel;
    struct protocol *protocol = channel->protocol;
    struct passage *passage = flight->last_of;
    bool failed = flight->op.failed, is_reply = flight->is_reply;
    channel->flight = NULL;
    flight_put(flight);

    if (unlikely(failed))
        channel_lose(channel);
    else if (unlikely(!channel->in_touch))
        channel_touched(channel);
    if (!passage || (failed && !is_reply))
        return;
    if (unlikely(channel->state != CHANNEL_OPEN)) {
        passage_complete(protocol, passage);
    } else if (!list_empty(&channel->in_departing)) {
        list_append(&channel->next_to_depart, &passage->item.node);
    } else {
        list_append(&channel->departing, &passage->item.node);
        /* In an exchange, the peer's message is about to confirm the one before: see serve_departing. */
        if (channel->before_last == channel->confirmed + 1 && !channel->last_was_data)
            list_append(&protocol->departing, &channel->in_departing);
        else
            send_check_departure(channel);
    }
}

static void flight_launch(struct flight *flight, enum message_kind kind, unsigned id, size_t argument)
{
    struct channel *channel = flight->channel;
    struct protocol *protocol = channel->protocol;
    uint64_t tag = make_tag(kind, id, protocol->fabric->rank, argument);
    channel->flight = flight;
    /* Data is confirmed with the header that follows it. */
    channel->before_last = channel->sent + (channel->last_was_data || kind >= MESSAGE_PUSH);
    channel->last_was_data = kind >= MESSAGE_PUSH;
    channel->sent += !channel->last_was_data;
    if (likely(unlikely(flight->scratch.address) ? device_send(channel, tag, &flight->op)
                                                 : protocol->wire->send(protocol->worker, &channel->endpoint, tag,
                                                                        &flight->op, flight->lender != NULL)))
        flight_end(flight);
}

void send_ended(struct wire_op *op)
{
    struct flight *flight = container_of(op, struct flight, op);
    struct channel *channel = flight->channel;
    flight_end(flight);
    send_pump(channel);
}

static void launch_control(struct flight *flight, enum message_kind kind, const struct envelope *envelope,
                           size_t length, size_t argument)
{
    struct channel *channel = flight->channel;
    struct header header = {*envelope, length, (uint32_t)channel->heard,
                            (uint32_t)min_size(channel->freed, UINT32_MAX)};
    channel->freed -= header.freed;
    memcpy(flight->room, &header, sizeof header);
    flight_launch(flight, kind, 0, argument);
}

static bool read_source(struct passage *passage, size_t offset, void *to, size_t bytes)
{
    struct transfer *transfer = passage_transfer(passage);
    ucc_status_t status = buffer_read(buffer_at(transfer->buffer, offset), to, bytes);
    if (unlikely(status != UCC_OK))
        task_fail(transfer->task, status, "cannot read the source buffer");
    return status == UCC_OK;
}

static struct flow *outflow_get(struct channel *channel, struct passage *passage, size_t bytes, uint32_t id)
{
    struct flow *flow = pool_get(channel->protocol->pool, sizeof *flow);
    if (!flow)
        return NULL;
    size_t offset = passage ? passage->assigned : 0;
    *flow = (struct flow){.passage = passage, .offset = offset, .end = offset + bytes, .id = id};
    flow->item.kind = id ? MESSAGE_CHUNK : MESSAGE_PUSH;
    list_append(&channel->outflows, &flow->in_channel);
    if (passage) {
        passage->assigned += bytes;
        passage->flows++;
    }
    return flow;
}

static void outflow_put(struct channel *channel, struct flow *flow)
{
    if (flow->passage)
        flow->passage->flows--;
    list_remove(&flow->item.node);
    list_remove(&flow->in_channel);
    pool_put(channel->protocol->pool, flow, sizeof *flow);
}

static bool affords(const struct channel *channel, size_t bytes)
{
    return channel->credit_taken + MESSAGE_COST + bytes <= channel->protocol->limits.credit;
}

/* The functions that send an item return false when memory is short, and then leave it at the head of the queue. */
static bool send_opening(struct channel *channel, struct passage *passage)
{
    const struct limits *limits = &channel->protocol->limits;
    size_t length = passage_transfer(passage)->bytes, carried = min_size(length, limits->eager);
    bool on_credit = affords(channel, carried);
    if (unlikely(passage->on_device) || (unlikely(!on_credit) && (carried < length || length > TINY_BYTES)))
        carried = 0;
    size_t inlined = carried == length && length <= limits->inlined ? length : 0, pushed = carried - inlined;

    struct flight *flight = flight_get(channel, sizeof(struct header) + inlined);
    if (unlikely(!flight))
        return false;
    struct flow *push = pushed ? outflow_get(channel, passage, pushed, 0) : NULL;
    if (unlikely(pushed && !push)) {
        flight_put(flight);
        return false;
    }
    list_remove(&passage->item.node);
    if (push) {
        list_append(channel->queue.next, &push->item.node);
    } else if (unlikely(!read_source(passage, 0, flight->room + sizeof(struct header), inlined))) {
        flight_put(flight);
        return true;
    }

    passage->assigned = carried;
    passage->offered = !on_credit || carried < length;
    if (passage->offered)
        passage_enter(passage, &channel->protocol->offers);
    else if (!push)
        flight->last_of = passage;
    channel->credit_taken += MESSAGE_COST + carried;
    launch_control(flight, passage->offered ? MESSAGE_OFFER : MESSAGE_EAGER, &passage->entry.envelope, length,
                   passage->on_device ? OFFER_ON_DEVICE : pushed);
    return true;
}

/* Its `op.bytes` is 0 if the source cannot be read. */
static struct flight *load_data(struct channel *channel, const struct flow *flow, size_t bytes)
{
    struct passage *passage = flow->passage;
    struct scratch scratch = {0};
    if (unlikely(flow->on_device) && passage)
        scratch = device_scratch(channel->protocol, passage, bytes);
    struct flight *flight = flight_get(channel, scratch.address ? 0 : bytes);
    if (!flight) {
        if (scratch.address)
            device_release(channel->protocol, &scratch, true);
        return NULL;
    }
    if (scratch.address) {
        flight->scratch = scratch;
        flight->op.data = scratch.address;
        flight->op.bytes = device_load(passage, flow->offset, scratch, bytes) ? bytes : 0;
    } else if (passage && !passage_transfer(passage)->buffer.accessor) {
        flight->op.data = buffer_address(passage_transfer(passage)->buffer) + flow->offset;
        flight->lender = passage;
    } else if (passage && !read_source(passage, flow->offset, flight->room, bytes)) {
        flight->op.bytes = 0;
    }
    return flight;
}

/* Without a transfer, a flow ends with an empty message, which frees the receive that the peer has posted. */
static bool send_data(struct channel *channel, struct flow *flow)
{
    struct passage *passage = flow->passage;
    struct flight *flight = load_data(channel, flow, passage ? flow_next_bytes(channel, flow) : 0);
    if (!flight)
        return false;
    size_t bytes = flight->op.bytes;
    if (bytes && !passage->offered)
        flight->last_of = passage;

    enum message_kind kind = flow->item.kind;
    uint32_t id = flow->id, chunk = flow->chunks++;
    flow->offset += bytes;
    if (bytes && flow->offset < flow->end) {
        list_remove(&flow->item.node);
        send_enqueue(channel, &flow->item, kind);
    } else {
        outflow_put(channel, flow);
    }
    flight_launch(flight, kind, id, chunk);
    return true;
}

static bool send_short(struct channel *channel, struct item *item)
{
    static const struct envelope no_envelope;
    enum message_kind kind = item->kind;
    struct flight *flight = flight_get(channel, sizeof(struct header));
    if (!flight)
        return false;
    list_remove(&item->node);

    if (kind == MESSAGE_GRANT) {
        struct flow *flow = container_of(item, struct flow, item);
        launch_control(flight, kind, receive_granted_envelope(flow), flow->end - flow->offset,
                       flow->id | (flow->on_device ? GRANT_ON_DEVICE : 0));
    } else if (kind == MESSAGE_DONE) {
        flight->last_of = item_passage(&item->node);
        flight->is_reply = true;
        launch_control(flight, kind, &flight->last_of->entry.envelope, 0, 0);
    } else {
        launch_control(flight, kind, &no_envelope, 0, 0);
    }
    return true;
}

/* Stops after one chunk, so that a rank also receives while what it sent is still in the cache. */
void send_pump(struct channel *channel)
{
    while (!channel->flight && !list_empty(&channel->queue)) {
        if (unlikely(channel->state != CHANNEL_OPEN || (!channel->endpoint.handle && !channel_connect(channel))))
            return;
        struct item *item = container_of(channel->queue.next, struct item, node);
        bool go_on = false;
        if (item->kind == MESSAGE_OFFER)
            go_on = send_opening(channel, item_passage(&item->node));
        else if (item->kind == MESSAGE_PUSH)
            go_on = send_data(channel, container_of(item, struct flow, item));
        else if (item->kind == MESSAGE_CHUNK)
            send_data(channel, container_of(item, struct flow, item));
        else
            go_on = send_short(channel, item);
        if (!go_on) {
            channel_retry(channel);
            return;
        }
    }
}

/* NULL for a reply to a send that has been cancelled. Its key never comes again, since its team has failed. */
static struct passage *find_offer(struct channel *channel, const struct header *header)
{
    struct match_entry *entry = match_find(&channel->protocol->offers, &header->envelope, channel->peer);
    return entry ? container_of(entry, struct passage, entry) : NULL;
}

enum verdict send_take_grant(struct channel *channel, const struct header *header, uint32_t id)
{
    const struct limits *limits = &channel->protocol->limits;
    struct passage *passage = find_offer(channel, header);
    bool on_device = id & GRANT_ON_DEVICE;
    id &= ~(uint32_t)GRANT_ON_DEVICE;
    if (on_device && (header->length > LONGEST_DEVICE_LEASE || (passage && !passage->on_device)))
        return VERDICT_MALFORMED;
    if (!id || id > limits->ids || !header->length || header->length > limits->segment)
        return VERDICT_MALFORMED;
    if (passage && (header->length > passage_transfer(passage)->bytes - passage->assigned || passage->flows > 1))
        return VERDICT_MALFORMED;
    struct flow *flow = outflow_get(channel, passage, header->length, id);
    if (!flow)
        return VERDICT_NO_MEMORY;
    flow->on_device = on_device;
    send_enqueue(channel, &flow->item, MESSAGE_CHUNK);
    return VERDICT_TAKEN;
}

enum verdict send_take_done(struct channel *channel, const struct header *header)
{
    struct passage *passage = find_offer(channel, header);
    if (!passage)
        return VERDICT_TAKEN;
    if (passage->flows || passage->assigned != passage_transfer(passage)->bytes)
        return VERDICT_MALFORMED;
    passage_leave_table(passage);
    send_detach(channel, passage);
    passage_complete(channel->protocol, passage);
    return VERDICT_TAKEN;
}

void send_detach(struct channel *channel, struct passage *passage)
{
    struct flight *flight = channel->flight;
    if (flight && flight->lender == passage) {
        /* The true bytes, since the peer will take whatever comes for good. */
        channel->protocol->wire->redirect(&flight->op, memcpy(flight->room, flight->op.data, flight->op.bytes));
        flight->lender = NULL;
    }
    if (flight && flight->last_of == passage)
        flight->last_of = NULL;
    if (!passage->flows)
        return;
    list_for_each (node, &channel->outflows) {
        struct flow *flow = container_of(node, struct flow, in_channel);
        if (flow->passage == passage)
            flow->passage = NULL;
    }
}

/* Sends stay in progress, for the core to fail. A receive that has its bytes needs the peer no more. */
void send_abandon(struct channel *channel)
{
    struct protocol *protocol = channel->protocol;
    list_for_each (node, &channel->outflows)
        outflow_put(channel, container_of(node, struct flow, in_channel));
    while (!list_empty(&channel->queue)) {
        struct item *item = container_of(list_pop(&channel->queue), struct item, node);
        if (item->kind == MESSAGE_DONE)
            passage_complete(protocol, item_passage(&item->node));
    }
    complete_all(protocol, &channel->departing);
    complete_all(protocol, &channel->next_to_depart);
    list_remove(&channel->in_departing);
}

void send_release(struct channel *channel)
{
    if (channel->flight)
        flight_put(channel->flight);
}
