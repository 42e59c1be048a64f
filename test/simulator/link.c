/* The simulated transports: one between hosts, which also carries all notices, and one within a host. */
#include "entry/lib.h"
#include "simulator/packet.h"

#include <stdlib.h>
#include <ucc/api/tutti/component.h>

/* A long message is one record all the way: an offer, then a grant, and then its data. */
enum stage { STAGE_OFFER, STAGE_GRANT, STAGE_DATA, STAGE_SENT, STAGE_NOTICE, STAGE_INQUIRY, STAGE_GOODBYE };

struct message {
    struct packet packet;
    enum stage stage;
    struct match_entry entry;
    size_t bytes;
    struct transfer *sender, *receiver; /* that wait for it */
    _Alignas(uint64_t) char data[];
};

struct waiting {
    struct match_entry entry; /* of a receive that no message has matched */
    bool is_in_table;
    struct message *message;
};

struct matching {
    struct match_table early, receives;
};

static struct component network_component, host_component;
static struct link_limits limits;
static struct fabric **fabrics; /* by rank, while they are open */

static struct matching *matching_of(const struct fabric *fabric)
{
    return fabric->tl_state[network_component.id];
}

static struct waiting *waiting_of(struct transfer *transfer)
{
    return transfer_state(transfer);
}

bool link_holds(size_t bytes)
{
    return bytes <= limits.held_bytes;
}

static struct message *message_new(enum stage stage, rank_t from, rank_t to, size_t bytes)
{
    struct message *message = __real_malloc(sizeof *message + bytes);
    if (!message)
        abort();
    *message = (struct message){{from, to}, stage, {.peer = from}};
    return message;
}

void link_discard(struct packet *packet)
{
    struct message *message = (struct message *)packet;
    if (message->sender)
        waiting_of(message->sender)->message = NULL;
    if (message->receiver)
        waiting_of(message->receiver)->message = NULL;
    __real_free(message);
}

static void turn_round(struct message *message, enum stage stage, size_t bytes)
{
    message->stage = stage;
    message->packet = (struct packet){message->packet.to, message->packet.from, bytes, stage == STAGE_GRANT};
    network_send(&message->packet);
}

void link_say_goodbye(uint32_t ended, uint32_t peer)
{
    network_send(&message_new(STAGE_GOODBYE, ended, peer, 0)->packet);
}

static void complete_send(struct message *data)
{
    struct message *sent = message_new(STAGE_SENT, data->packet.to, data->packet.from, 0);
    sent->sender = data->sender;
    waiting_of(sent->sender)->message = sent;
    data->sender = NULL;
    network_deliver(&sent->packet);
}

/* As with RDMA, neither a grant nor an inquiry needs the rank's progress. */
void link_land(struct packet *packet)
{
    struct message *message = (struct message *)packet;
    if (message->stage == STAGE_GRANT && message->sender) {
        turn_round(message, STAGE_DATA, message->bytes);
    } else if (message->stage == STAGE_INQUIRY && fabrics[packet->to] &&
               tombstones_answer(fabric_tombstones(fabrics[packet->to]), (const void *)message->data)) {
        turn_round(message, STAGE_NOTICE, packet->bytes);
    } else if (message->stage == STAGE_GRANT || message->stage == STAGE_INQUIRY) {
        link_discard(packet);
    } else {
        if (message->stage == STAGE_DATA && message->sender)
            complete_send(message);
        network_deliver(packet);
    }
}

static ucc_status_t start_send(struct transfer *transfer)
{
    bool is_eager = transfer->bytes <= limits.eager_bytes, is_held = link_holds(transfer->bytes);
    struct message *message = message_new(is_eager ? STAGE_DATA : STAGE_OFFER, transfer->task->group->fabric->rank,
                                          transfer_fabric_peer(transfer), is_held ? transfer->bytes : 0);
    message->entry.envelope = transfer_envelope(transfer);
    message->bytes = transfer->bytes;
    *waiting_of(transfer) = (struct waiting){0};
    if (is_held && !transfer_copy(transfer, 0, message->data, transfer->bytes)) {
        link_discard(&message->packet);
        return UCC_INPROGRESS;
    }
    if (is_eager) {
        message->packet.bytes = transfer->bytes;
    } else {
        message->sender = transfer;
        waiting_of(transfer)->message = message;
    }
    count_message(message->packet.to, transfer->bytes);
    network_send(&message->packet);
    return is_eager ? UCC_OK : UCC_INPROGRESS;
}

/* Returns whether the receive is complete. */
static bool take(struct transfer *transfer, struct message *message)
{
    bool is_good =
        !group_failed(transfer->task->group) && transfer_accepts(transfer, &message->entry.envelope, message->bytes);
    if (is_good && message->stage == STAGE_OFFER) {
        message->receiver = transfer;
        waiting_of(transfer)->message = message;
        turn_round(message, STAGE_GRANT, 0);
        return false;
    }
    is_good = is_good && (!link_holds(message->bytes) || transfer_copy(transfer, 0, message->data, message->bytes));
    link_discard(&message->packet);
    return is_good;
}

static int64_t kept_bytes(const struct message *message)
{
    return (int64_t)(sizeof *message + message->packet.bytes);
}

static ucc_status_t start_receive(struct transfer *transfer)
{
    struct matching *matching = matching_of(transfer->task->group->fabric);
    struct waiting *waiting = waiting_of(transfer);
    *waiting = (struct waiting){{transfer_envelope(transfer), transfer_fabric_peer(transfer)}};
    struct match_entry *early = match_find(&matching->early, &waiting->entry.envelope, waiting->entry.peer);
    if (!early) {
        waiting->is_in_table = true;
        match_add(&matching->receives, &waiting->entry);
        return UCC_INPROGRESS;
    }
    struct message *message = container_of(early, struct message, entry);
    match_remove(&matching->early, early);
    count_memory(-kept_bytes(message));
    return take(transfer, message) ? UCC_OK : UCC_INPROGRESS;
}

static ucc_status_t cancel(struct transfer *transfer)
{
    struct waiting *waiting = waiting_of(transfer);
    if (waiting->is_in_table)
        match_remove(&matching_of(transfer->task->group->fabric)->receives, &waiting->entry);
    if (waiting->message)
        *(transfer->is_send ? &waiting->message->sender : &waiting->message->receiver) = NULL;
    return UCC_OK;
}

static void match(struct fabric *fabric, struct message *message)
{
    struct matching *matching = matching_of(fabric);
    struct match_entry *receive = match_find(&matching->receives, &message->entry.envelope, message->entry.peer);
    if (receive) {
        struct waiting *waiting = container_of(receive, struct waiting, entry);
        match_remove(&matching->receives, receive);
        waiting->is_in_table = false;
        if (take(transfer_of_state(waiting), message))
            transfer_done(transfer_of_state(waiting));
    } else if (fabric_keeps_early(fabric, message->entry.peer, &message->entry.envelope)) {
        match_add(&matching->early, &message->entry);
        count_memory(kept_bytes(message));
    } else {
        link_discard(&message->packet);
    }
}

static void read_message(struct fabric *fabric, struct message *message)
{
    struct transfer *done = message->stage == STAGE_SENT ? message->sender : NULL;
    bool was_granted = message->stage == STAGE_DATA && message->bytes > limits.eager_bytes;
    if (was_granted && message->receiver) {
        done = message->receiver;
        done = take(done, message) ? done : NULL;
    } else if (!was_granted && (message->stage == STAGE_DATA || message->stage == STAGE_OFFER)) {
        match(fabric, message);
    } else {
        if (message->stage == STAGE_NOTICE)
            fabric_notice_arrived(fabric, message->packet.from, (const void *)message->data);
        if (message->stage == STAGE_GOODBYE)
            fabric_peer_gone(fabric, message->packet.from);
        link_discard(&message->packet);
    }
    if (done)
        transfer_done(done);
}

static bool progress(struct fabric *fabric)
{
    bool moved = false;
    for (struct packet *packet; (packet = network_receive(fabric->rank)); moved = true)
        read_message(fabric, (struct message *)packet);
    return moved;
}

static void send_control(enum stage stage, const struct fabric *fabric, rank_t peer, const struct notice *notice)
{
    struct message *message = message_new(stage, fabric->rank, peer, sizeof *notice);
    memcpy(message->data, notice, sizeof *notice);
    message->packet.bytes = sizeof *notice;
    count_notice();
    network_send(&message->packet);
}

static void notify(struct fabric *fabric, rank_t peer, const struct notice *notice)
{
    send_control(STAGE_NOTICE, fabric, peer, notice);
}

static void inquire(struct fabric *fabric, rank_t peer, const struct notice *question)
{
    send_control(STAGE_INQUIRY, fabric, peer, question);
}

static bool share_host(const struct fabric *fabric, rank_t a, rank_t b)
{
    return fabric->sites[a].host == fabric->sites[b].host;
}

static bool is_in_touch(const struct fabric *fabric, rank_t peer)
{
    return share_host(fabric, fabric->rank, peer) || network_is_connected(fabric->rank, peer);
}

static void watch(struct fabric *fabric, rank_t peer)
{
    network_connect(fabric->rank, peer);
}

static void drop_early(struct match_entry *entry, void *fabric)
{
    (void)fabric;
    struct message *message = container_of(entry, struct message, entry);
    count_memory(-kept_bytes(message));
    link_discard(&message->packet);
}

static void purge(struct fabric *fabric)
{
    match_sweep(&matching_of(fabric)->early, early_is_dead, drop_early, fabric);
}

static ucc_status_t connect_network(struct fabric *fabric, struct exchange *exchange)
{
    (void)exchange;
    struct matching *matching = calloc(1, sizeof *matching);
    if (!matching || match_init(&matching->early) || match_init(&matching->receives))
        abort();
    fabric->tl_state[network_component.id] = matching;
    fabric->early[network_component.id] = &matching->early;
    fabrics[fabric->rank] = fabric;
    return UCC_OK;
}

static void close_network(struct fabric *fabric)
{
    struct matching *matching = matching_of(fabric);
    match_sweep(&matching->early, early_is_dead, drop_early, NULL);
    match_destroy(&matching->early);
    match_destroy(&matching->receives);
    free(matching);
    fabrics[fabric->rank] = NULL;
}

static bool reaches_all(const struct fabric *fabric, rank_t a, rank_t b)
{
    (void)fabric, (void)a, (void)b;
    return true;
}

/* The host's link uses the other's matching and progress. */
static ucc_status_t connect_host(struct fabric *fabric, struct exchange *exchange)
{
    (void)exchange;
    fabric->tl_state[host_component.id] = fabric;
    return UCC_OK;
}

static void close_host(struct fabric *fabric)
{
    (void)fabric;
}

static bool progress_host(struct fabric *fabric)
{
    (void)fabric;
    return false;
}

/* An overhead of 0 would stand for an unknown one. */
static struct link_cost network_cost(const struct fabric *fabric)
{
    (void)fabric;
    return (struct link_cost){limits.latency, limits.overhead ? limits.overhead : limits.latency / 8,
                              (uint64_t)limits.bandwidth};
}

static const struct tl network_tl = {
    connect_network,  .close = close_network, .progress = progress,       .purge = purge,
    .notify = notify, .inquire = inquire,     .is_in_touch = is_in_touch, .watch = watch};
static const struct tl host_tl = {connect_host, .close = close_host, .progress = progress_host};
static const struct link network_link = {sizeof(struct waiting), SCORE_FLAT, false, start_send, start_receive, cancel};
static const struct link host_link = {sizeof(struct waiting), SCORE_HOST, true, start_send, start_receive, cancel};
static struct component network_component = {"tl/simulated_network", .reaches = reaches_all, .tl = &network_tl,
                                             .link = &network_link, .link_cost = network_cost};
static struct component host_component = {"tl/simulated_host", .reaches = share_host, .tl = &host_tl,
                                          .link = &host_link};

void links_open(ucc_lib_h lib, uint32_t ranks, struct link_limits given)
{
    limits = given;
    __real_free(fabrics);
    fabrics = __real_malloc(ranks * sizeof(struct fabric *));
    if (!fabrics || component_register(&network_component, __FILE__) || component_register(&host_component, __FILE__))
        abort();
    memset(fabrics, 0, ranks * sizeof(struct fabric *));
    lib->outside_components |= 1U << network_component.id | 1U << host_component.id;
}
