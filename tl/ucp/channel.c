/* The life of a channel, and the progress that drives all of them. */
#include "tl/ucp/channel.h"

#include "util/clock.h"
#include "util/log.h"

#include <inttypes.h>
#include <stdlib.h>

/* How long a worker that never falls idle goes on listening to a peer that it has lost. */
static const double DRAIN_SECONDS = 0.5;

enum { PATIENT_POLLS = 8 };

void channel_init(struct protocol *protocol, struct channel *channel, rank_t peer)
{
    struct list *lists[] = {&channel->endpoint.node,   &channel->in_busy,      &channel->in_quiet,
                            &channel->queue,           &channel->outflows,     &channel->update.node,
                            &channel->in_transmitting, &channel->transmitting, &channel->next_to_transmit,
                            &channel->arrivals,        &channel->inflows,      &channel->unleased};
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++)
        list_init(lists[i]);
    channel->protocol = protocol;
    channel->peer = peer;
    channel->endpoint.goodbye_tag = make_tag(MESSAGE_GOODBYE, 0, peer, 0);
    channel->state = CHANNEL_OPEN;
    list_append(&protocol->used, &channel->in_used);
}

bool channel_connect(struct channel *channel)
{
    struct protocol *protocol = channel->protocol;
    /* UCX would print an error, though a peer that has finished and left is no failure. */
    if (process_ended(&protocol->processes[channel->peer])) {
        channel_lose(channel);
        return false;
    }
    const void *address = addresses_at(&protocol->addresses, channel->peer);
    const char *failure =
        protocol->wire->connect(protocol->worker, address, protocol->addresses.bytes, &channel->endpoint);
    if (failure) {
        log_message(LOG_DIAG, "UCX cannot connect to rank %u of the context: %s", channel->peer, failure);
        channel_lose(channel);
    }
    return !failure;
}

/* Connects if need be. False for a peer that is lost. */
static bool channel_reach(struct channel *channel)
{
    return channel->state == CHANNEL_OPEN && (channel->endpoint.handle || channel_connect(channel));
}

void channel_touched(struct channel *channel)
{
    channel->in_touch = true;
    channel->protocol->in_touch++;
}

void channel_lose(struct channel *channel)
{
    if (channel->state != CHANNEL_OPEN)
        return;
    channel->state = CHANNEL_LOST;
    channel->lost_at = clock_now();
    list_join(&channel->protocol->quiet, &channel->in_quiet);
    channel_retry(channel);
}

static void channel_shut(struct channel *channel)
{
    channel->state = CHANNEL_GONE;
    send_abandon(channel);
    receive_abandon(channel);
    if (channel->endpoint.handle)
        channel->protocol->wire->disconnect(&channel->endpoint);
}

static bool owes_update(const struct channel *channel)
{
    return channel->freed > channel->protocol->limits.credit / 4;
}

/* The count rides on the next header. It gets a message of its own only when there is nothing else to do. */
void channel_owe(struct channel *channel, size_t freed)
{
    channel->freed += freed;
    if (owes_update(channel))
        list_join(&channel->protocol->quiet, &channel->in_quiet);
}

static void send_update(struct channel *channel)
{
    list_remove(&channel->update.node);
    send_enqueue(channel, &channel->update, MESSAGE_UPDATE);
    send_pump(channel);
}

static enum take_result dispatch(struct channel *channel, const struct arrival *arrival, size_t payload_bytes)
{
    unsigned kind = tag_kind(arrival->tag);
    if (likely(kind == MESSAGE_EAGER || kind == MESSAGE_OFFER))
        return receive_take_opening(channel, arrival, payload_bytes);
    if (payload_bytes)
        return TAKE_MALFORMED;
    if (kind == MESSAGE_GRANT)
        return send_take_grant(channel, &arrival->header, tag_argument(arrival->tag));
    if (kind == MESSAGE_READ)
        return rdma_take_read(channel, tag_argument(arrival->tag));
    return kind == MESSAGE_DONE ? send_take_done(channel, &arrival->header) : TAKE_OK;
}

static enum take_result dispatch_headless(struct channel *channel, const struct arrival *arrival)
{
    struct notice notice;
    unsigned kind = tag_kind(arrival->tag);
    if (kind > MESSAGE_GOODBYE || arrival->op.bytes != (kind == MESSAGE_NOTICE ? sizeof notice : 0))
        return TAKE_MALFORMED;
    if (kind == MESSAGE_GOODBYE)
        channel_lose(channel);
    if (kind == MESSAGE_NOTICE && !channel->protocol->leaving)
        fabric_notice_arrived(channel->protocol->fabric, channel->peer,
                              memcpy(&notice, arrival->op.data, sizeof notice));
    return TAKE_OK;
}

static bool is_visible(const struct channel *channel)
{
    return channel->protocol->processes[channel->peer].space;
}

/* False when memory is short: the message then keeps its place, and is tried again. */
static bool take_arrival(struct channel *channel, const struct arrival *arrival)
{
    const struct header *header = &arrival->header;
    if (unlikely(channel->state == CHANNEL_GONE || channel->deaf)) {
        if (channel->peer == channel->protocol->fabric->rank) {
            channel->protocol->echo_calls = 0;
            channel->protocol->echoes++;
        }
        return true;
    }
    enum take_result result = TAKE_MALFORMED;
    bool has_header = tag_kind(arrival->tag) < MESSAGE_NOTICE;
    if (unlikely(!has_header) && !arrival->op.failed)
        result = dispatch_headless(channel, arrival);
    else if (likely(!arrival->op.failed && arrival->op.bytes >= sizeof *header &&
                    header->freed <= channel->credit_taken))
        result = dispatch(channel, arrival, arrival->op.bytes - sizeof *header);
    if (unlikely(result == TAKE_NO_MEMORY))
        return false;
    if (unlikely(result == TAKE_MALFORMED)) {
        log_message(LOG_ERROR, "rank %u of the context sent a broken message, and counts as lost", channel->peer);
        /* Later messages would take the place of the one that is missing. */
        channel->deaf = true;
        channel_lose(channel);
        return true;
    }
    if (likely(has_header)) {
        channel->credit_taken -= header->freed;
        channel->confirmed = header->heard;
        channel->heard++;
    }
    if (unlikely(!channel->endpoint.handle) && !arrival->is_stale && !is_visible(channel)) {
        channel->may_connect_back = true;
        channel_retry(channel);
    }
    if (unlikely(!channel->in_touch))
        channel_touched(channel);
    return true;
}

/* In the order of their matching, which is the order in which they were sent. */
static void take_arrivals(struct channel *channel)
{
    list_for_each_item (struct arrival, arrival, &channel->arrivals, in_channel) {
        if (!arrival->complete)
            break;
        if (!take_arrival(channel, arrival)) {
            channel_retry(channel);
            break;
        }
        list_remove(&arrival->in_channel);
        pool_put(channel->protocol->pool, arrival, sizeof *arrival);
    }
    send_pump(channel);
}

/* A source that cannot be is charged to this rank's own channel, which is deaf. */
static struct channel *source_of(struct protocol *protocol, uint64_t tag)
{
    rank_t source = tag_source(tag);
    return channel_to(protocol, likely(source < protocol->fabric->size) ? source : protocol->fabric->rank);
}

static bool poll_control(struct protocol *protocol)
{
    if (unlikely(!protocol->spare) && !(protocol->spare = pool_get(protocol->pool, sizeof *protocol->spare)))
        return false;
    struct wire_message message;
    if (!protocol->wire->probe(protocol->worker, TAG_IS_DATA, &message))
        return false;

    struct arrival *arrival = protocol->spare;
    struct channel *channel = source_of(protocol, message.tag);
    arrival->tag = message.tag;
    arrival->is_stale = message.is_stale;
    arrival->op.role = ROLE_ARRIVAL;
    arrival->op.data = (char *)arrival + offsetof(struct arrival, header);
    arrival->op.bytes = min_size(message.bytes, LONGEST_CONTROL);
    arrival->complete = protocol->wire->take(protocol->worker, &message, &arrival->op);
    if (likely(arrival->complete && list_empty(&channel->arrivals) && take_arrival(channel, arrival))) {
        if (!list_empty(&channel->queue))
            send_pump(channel);
        return true;
    }
    protocol->spare = NULL;
    list_append(&channel->arrivals, &arrival->in_channel);
    channel_retry(channel);
    return true;
}

static void op_ended(struct protocol *protocol, struct wire_op *op)
{
    if (op->role == ROLE_OUTGOING) {
        send_ended(op);
    } else if (op->role == ROLE_INFLOW) {
        receive_ended(op);
    } else {
        struct arrival *arrival = container_of(op, struct arrival, op);
        arrival->complete = true;
        take_arrivals(source_of(protocol, arrival->tag));
    }
}

static void declare_gone(struct channel *channel)
{
    channel_shut(channel);
    if (!channel->protocol->leaving && channel->peer != channel->protocol->fabric->rank)
        fabric_peer_gone(channel->protocol->fabric, channel->peer);
}

/* Each channel once, though it may ask for another turn. */
static void serve_busy(struct protocol *protocol)
{
    struct list end;
    list_append(&protocol->busy, &end);
    for (struct list *node = NULL; (node = list_pop(&protocol->busy)) != &end;) {
        struct channel *channel = container_of(node, struct channel, in_busy);
        receive_lease(channel);
        take_arrivals(channel);
        /* With an endpoint, a rank sees the peer's end and can say goodbye. But connecting after the peer's exit makes
         * UCX print an error, so this waits until all has been read, and for a message that shows UCX still to have the
         * peer's own connection. A process that can be seen needs neither. */
        if (channel->may_connect_back)
            channel_reach(channel);
        channel->may_connect_back = false;
        if (channel->state == CHANNEL_LOST && clock_now() - channel->lost_at > DRAIN_SECONDS)
            declare_gone(channel);
        else if (channel->state == CHANNEL_LOST)
            channel_retry(channel);
    }
}

/* UCX's shared queue may hold messages though nothing moves: UCX wakes an idle one late, and a writer that is halfway
 * holds up those behind it. It is known to be read up to a message that this rank sends itself. */
static bool is_drained(struct channel *channel)
{
    struct protocol *protocol = channel->protocol;
    struct channel *own = &protocol->channels[protocol->fabric->rank];
    if (!protocol->has_shared_queue || protocol->leaving || own->state != CHANNEL_OPEN)
        return true;
    if (!channel->last_echo) {
        channel->last_echo = own->sent + 1;
        send_update(own);
    }
    return protocol->echoes >= channel->last_echo;
}

/* Nothing has moved, so all that a lost peer sent has been taken in. And only now is it safe to send unasked: to a
 * peer that has exited, a send would make UCX close the connection with its last messages still unread. */
static void serve_quiet(struct protocol *protocol)
{
    while (!list_empty(&protocol->quiet)) {
        struct channel *channel = container_of(list_pop(&protocol->quiet), struct channel, in_quiet);
        if (channel->state == CHANNEL_LOST && !is_drained(channel))
            list_join(&protocol->quiet, &channel->in_quiet);
        else if (channel->state == CHANNEL_LOST)
            declare_gone(channel);
        else if (channel->state == CHANNEL_OPEN && owes_update(channel) && !channel->leases &&
                 list_empty(&channel->queue))
            send_update(channel);
        if (channel->state == CHANNEL_LOST)
            return;
    }
}

/* A message that is awaited may bring a confirmation, and so save a system call. If it is slow, there is time for one.
 */
static void serve_transmitting(struct protocol *protocol)
{
    if (protocol->posted.count && ++protocol->transmitting_polls < PATIENT_POLLS)
        return;
    protocol->transmitting_polls = 0;
    list_for_each (node, &protocol->transmitting)
        send_check_transmitted(container_of(node, struct channel, in_transmitting));
}

bool protocol_progress(struct protocol *protocol)
{
    struct wire_events *events = &protocol->events;
    bool moved = unlikely(protocol->scratches) ? device_progress(protocol) : protocol->wire->progress(protocol->worker);
    while (poll_control(protocol))
        moved = true;
    for (; unlikely(!list_empty(&events->broken)); moved = true)
        channel_lose(container_of(list_pop(&events->broken), struct channel, endpoint.node));
    for (; !list_empty(&events->ended); moved = true)
        op_ended(protocol, container_of(list_pop(&events->ended), struct wire_op, node));
    if (!list_empty(&protocol->transmitting))
        serve_transmitting(protocol);

    if (unlikely(!list_empty(&protocol->quiet)) && !moved && list_empty(&protocol->completed))
        serve_quiet(protocol);
    if (unlikely(!list_empty(&protocol->busy))) {
        serve_busy(protocol);
        moved = true;
    }
    for (; !list_empty(&protocol->completed); moved = true)
        transfer_done(base_of(queued_transfer(list_pop(&protocol->completed))));
    return moved;
}

enum sleep_kind ucp_arm(struct fabric *fabric, int *descriptor)
{
    struct protocol *protocol = ucp_of(fabric);
    /* Scratch needs a device's context. */
    enum sleep_kind kind = protocol->scratches ? SLEEP_BRIEFLY : protocol->wire->arm(protocol->worker, descriptor);
    if (!list_empty(&protocol->events.ended) || !list_empty(&protocol->events.broken) || !list_empty(&protocol->busy) ||
        !list_empty(&protocol->quiet) || !list_empty(&protocol->completed))
        return SLEEP_NOT_YET;
    if (kind == SLEEP_NOT_YET || list_empty(&protocol->transmitting))
        return kind;
    /* The kernel does not say when it has transmitted the rest of a message. */
    protocol->transmitting_polls = PATIENT_POLLS;
    serve_transmitting(protocol);
    return list_empty(&protocol->completed) ? SLEEP_BRIEFLY : SLEEP_NOT_YET;
}

static void post(struct channel *channel, enum message_kind kind, const void *bytes, size_t length)
{
    struct protocol *protocol = channel->protocol;
    if (channel_reach(channel))
        protocol->wire->post(&channel->endpoint, make_tag(kind, 0, protocol->fabric->rank, 0), bytes, length);
}

void ucp_notify(struct fabric *fabric, rank_t peer, const struct notice *notice)
{
    post(channel_to(ucp_of(fabric), peer), MESSAGE_NOTICE, notice, sizeof *notice);
}

void ucp_inquire(struct fabric *fabric, rank_t peer, const struct notice *question)
{
    struct channel *channel = channel_to(ucp_of(fabric), peer);
    if (channel_reach(channel))
        channel->protocol->wire->ask(&channel->endpoint, question, sizeof *question);
}

void protocol_watch(struct protocol *protocol, rank_t peer)
{
    struct channel *channel = channel_to(protocol, peer);
    if (process_ended(&protocol->processes[peer]))
        channel_lose(channel);
    if (!channel->endpoint.handle && !(channel->in_touch && is_visible(channel)))
        post(channel, MESSAGE_HELLO, NULL, 0);
}

unsigned protocol_echo(struct protocol *protocol)
{
    struct channel *own = &protocol->channels[protocol->fabric->rank];
    if (own->state != CHANNEL_OPEN)
        return 0;
    if (!protocol->echo_calls)
        send_update(own);
    return protocol->echo_calls++;
}

void protocol_leave(struct protocol *protocol)
{
    enum { MOST_ROUNDS = 64 };
    protocol->leaving = true;
    for (int round = 0; round < MOST_ROUNDS && protocol_progress(protocol); round++)
        continue;
    protocol->wire->leave(protocol->worker);
    if (protocol->read_bytes || protocol->copied_bytes)
        log_message(LOG_INFO, "of the longer messages, tl/ucp received %" PRIu64 " bytes by RDMA, and copied %" PRIu64,
                    protocol->read_bytes, protocol->copied_bytes);
}

ucc_status_t protocol_init(struct protocol *protocol, struct fabric *fabric, const struct wire *wire)
{
    *protocol = (struct protocol){.wire = wire, .fabric = fabric, .pool = fabric->pool};
    struct list *lists[] = {&protocol->events.ended, &protocol->events.broken, &protocol->used,        &protocol->busy,
                            &protocol->quiet,        &protocol->completed,     &protocol->transmitting};
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++)
        list_init(lists[i]);
    protocol->channels = calloc(fabric->size, sizeof *protocol->channels);
    if (!protocol->channels || match_init(&protocol->posted) != UCC_OK || match_init(&protocol->early) != UCC_OK ||
        match_init(&protocol->offers) != UCC_OK)
        return UCC_ERR_NO_MEMORY;
    channel_to(protocol, fabric->rank)->deaf = true;
    return UCC_OK;
}

void protocol_destroy(struct protocol *protocol)
{
    protocol->leaving = true;
    receive_purge(protocol);
    list_for_each (node, &protocol->used)
        channel_shut(container_of(node, struct channel, in_used));
    if (protocol->worker)
        protocol->wire->close(protocol->worker);

    list_for_each_item (struct channel, channel, &protocol->used, in_used) {
        send_release(channel);
        receive_release(channel);
        list_for_each (waiting, &channel->arrivals)
            pool_put(protocol->pool, container_of(waiting, struct arrival, in_channel), sizeof(struct arrival));
    }
    if (protocol->spare)
        pool_put(protocol->pool, protocol->spare, sizeof *protocol->spare);
    match_destroy(&protocol->posted);
    match_destroy(&protocol->early);
    match_destroy(&protocol->offers);
    addresses_destroy(&protocol->addresses);
    free(protocol->channels);
}
