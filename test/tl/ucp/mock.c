#include "mock.h"

#include "util/log.h"

#include <stdlib.h>

struct mock mock;
struct component tl_ucp;

static const struct process unseen[MOCK_RANKS];
static struct fabric fabrics[MOCK_RANKS];
static struct group *groups[MOCK_RANKS][MOCK_TEAMS];

static void complain(const char *fault)
{
    mock.fault = mock.fault ? mock.fault : fault;
}

static void push(struct packets *packets, const struct packet *packet)
{
    if (packets->count == MOCK_QUEUE)
        complain("a queue of the wire grew too long");
    else
        packets->at[packets->count++] = *packet;
}

/* Unused places stay zero, so that equal states have equal bytes. */
static void erase(void *array, size_t *count, size_t index, size_t size)
{
    char *at = (char *)array + index * size;
    memmove(at, at + size, (--*count - index) * size);
    memset((char *)array + *count * size, 0, size);
}

static struct packet pull(struct packets *packets, size_t index)
{
    struct packet packet = packets->at[index];
    erase(packets->at, &packets->count, index, sizeof packet);
    return packet;
}

static void end_op(struct wire_worker *worker, struct wire_op *op, bool failed)
{
    op->failed = failed;
    list_append(&mock.ranks[worker->rank].protocol.events.ended, &op->node);
}

static void begin_op(struct wire_worker *worker, struct wire_op *op)
{
    op->worker = worker;
    op->failed = false;
    list_init(&op->node);
}

static bool has_room(const struct pipe *pipe, size_t bytes)
{
    size_t used = MESSAGE_COST + bytes;
    for (size_t i = 0; i < pipe->in_kernel.count; i++)
        used += MESSAGE_COST + pipe->in_kernel.at[i].bytes;
    return used <= mock.kernel_room;
}

static void accept_op(struct pipe *pipe, uint64_t tag, const struct wire_op *op)
{
    struct packet packet = {tag, op->bytes, {0}};
    memcpy(packet.data, op->data, min_size(op->bytes, sizeof packet.data));
    pipe->holding = !has_room(pipe, op->bytes);
    if (pipe->holding)
        pipe->held = packet;
    else
        push(&pipe->in_kernel, &packet);
}

static bool mock_send(struct wire_worker *worker, struct wire_endpoint *endpoint, uint64_t tag, struct wire_op *op,
                      bool movable)
{
    (void)movable;
    struct pipe *pipe = endpoint->handle;
    begin_op(worker, op);
    if (pipe->sending.op)
        complain("two sends to one peer were in progress");
    if (pipe->holding) {
        pipe->sending = (struct waiting_op){op, tag};
        return false;
    }
    accept_op(pipe, tag, op);
    return true;
}

static bool mock_progress(struct wire_worker *worker)
{
    bool moved = worker->read.op;
    if (moved) {
        memcpy(worker->read.op->data, worker->read.from, worker->read.op->bytes);
        end_op(worker, worker->read.op, false);
        worker->read = (struct mock_read){0};
    }
    for (struct pipe *pipe = worker->to; pipe < worker->to + MOCK_RANKS; pipe++) {
        if (!pipe->holding || !has_room(pipe, pipe->held.bytes))
            continue;
        push(&pipe->in_kernel, &pipe->held);
        pipe->held = (struct packet){0};
        pipe->holding = pipe->holds_watched = false;
        moved = true;
        if (pipe->sending.op) {
            accept_op(pipe, pipe->sending.tag, pipe->sending.op);
            end_op(worker, pipe->sending.op, false);
            pipe->sending = (struct waiting_op){0};
        }
    }
    return moved;
}

static bool mock_has_left(struct wire_endpoint *endpoint, uint64_t heard)
{
    struct pipe *pipe = endpoint->handle;
    if (heard && pipe->in_kernel.count + pipe->holding > 1)
        complain("messages that had not arrived counted as confirmed");
    if (!pipe->is_watched)
        pipe->holds_watched = pipe->holding;
    pipe->is_watched = pipe->holds_watched;
    return !pipe->is_watched;
}

static void mock_redirect(struct wire_op *op, char *data)
{
    op->data = data;
}

static bool fill(struct wire_op *op, const struct packet *packet)
{
    if (packet->bytes > op->bytes)
        return false;
    op->bytes = packet->bytes;
    if (op->data) {
        memset(op->data, 0, packet->bytes);
        memcpy(op->data, packet->data, min_size(packet->bytes, sizeof packet->data));
    }
    return true;
}

static void mock_receive(struct wire_worker *worker, uint64_t tag, struct wire_op *op)
{
    begin_op(worker, op);
    for (size_t i = 0; i < worker->posted_count && tag_kind(tag) == MESSAGE_CHUNK; i++) {
        if (worker->posted[i].tag >> TAG_ARGUMENT_BITS == tag >> TAG_ARGUMENT_BITS)
            complain("an id was leased twice");
    }
    for (size_t i = 0; i < worker->unexpected.count; i++) {
        if (worker->unexpected.at[i].tag == tag) {
            struct packet packet = pull(&worker->unexpected, i);
            end_op(worker, op, !fill(op, &packet));
            return;
        }
    }
    if (worker->posted_count == MOCK_QUEUE)
        complain("too many receives were posted");
    else
        worker->posted[worker->posted_count++] = (struct waiting_op){op, tag};
}

static void mock_cancel_op(struct wire_op *op)
{
    struct wire_worker *worker = op->worker;
    for (size_t i = 0; i < worker->posted_count; i++) {
        if (worker->posted[i].op == op) {
            erase(worker->posted, &worker->posted_count, i, sizeof *worker->posted);
            end_op(worker, op, true);
        }
    }
}

void mock_inject(rank_t rank, const struct packet *packet)
{
    struct wire_worker *worker = &mock.ranks[rank].worker;
    for (size_t i = 0; i < worker->posted_count; i++) {
        struct wire_op *op = worker->posted[i].op;
        if (worker->posted[i].tag == packet->tag) {
            erase(worker->posted, &worker->posted_count, i, sizeof *worker->posted);
            end_op(worker, op, !fill(op, packet));
            return;
        }
    }
    push(&worker->unexpected, packet);
}

void mock_deliver(rank_t from, rank_t to)
{
    struct packet packet = pull(&mock.ranks[from].worker.to[to].in_kernel, 0);
    mock_inject(to, &packet);
}

static bool mock_probe(struct wire_worker *worker, uint64_t clear_bits, struct wire_message *message)
{
    for (size_t i = 0; i < worker->unexpected.count; i++) {
        if (!(worker->unexpected.at[i].tag & clear_bits)) {
            worker->claimed = pull(&worker->unexpected, i);
            *message = (struct wire_message){&worker->claimed, worker->claimed.tag, worker->claimed.bytes};
            return true;
        }
    }
    return false;
}

static bool mock_take(struct wire_worker *worker, const struct wire_message *message, struct wire_op *op)
{
    begin_op(worker, op);
    op->failed = !fill(op, message->handle);
    worker->claimed = (struct packet){0};
    return true;
}

/* A key is the address. An adapter reads in the next progress, whatever has become of the source. */
static struct wire_region *mock_lend(struct wire_worker *worker, void *address, size_t bytes, void *key,
                                     size_t *key_bytes)
{
    (void)bytes;
    if (mock.rdma == RDMA_NOT_LENT)
        return NULL;
    memcpy(key, &address, *key_bytes = sizeof address);
    worker->regions++;
    return address;
}

static void mock_reclaim(struct wire_worker *worker, struct wire_region *region)
{
    const struct mock_read *read = &mock.ranks[!worker->rank].worker.read;
    if (read->op && read->from == (const char *)region)
        complain("a region was reclaimed while it was read");
    worker->regions--;
}

static bool mock_read(struct wire_endpoint *endpoint, const void *key, struct wire_op *op)
{
    struct wire_worker *worker = endpoint->worker;
    if (mock.rdma == RDMA_NOT_READ || worker->read.op)
        return false;
    begin_op(worker, op);
    worker->read.op = op;
    memcpy(&worker->read.from, key, sizeof worker->read.from);
    return true;
}

static void mock_hasten(struct wire_op *op)
{
    if (op->worker->read.op != op)
        complain("what was hastened was no read");
}

/* An address is one byte: the rank. */
static const char *mock_connect(struct wire_worker *worker, const void *address, size_t bytes,
                                struct wire_endpoint *endpoint)
{
    (void)bytes;
    endpoint->worker = worker;
    endpoint->has_rdma = mock.rdma != RDMA_NONE;
    endpoint->handle = &worker->to[*(const unsigned char *)address];
    return NULL;
}

static void mock_disconnect(struct wire_endpoint *endpoint)
{
    struct pipe *pipe = endpoint->handle;
    if (pipe->sending.op)
        end_op(endpoint->worker, pipe->sending.op, true);
    pipe->sending = (struct waiting_op){0};
    endpoint->handle = NULL;
}

static void mock_close(struct wire_worker *worker)
{
    (void)worker;
}

static const struct wire mock_wire = {
    .close = mock_close,
    .connect = mock_connect,
    .disconnect = mock_disconnect,
    .progress = mock_progress,
    .send = mock_send,
    .has_left = mock_has_left,
    .redirect = mock_redirect,
    .receive = mock_receive,
    .cancel = mock_cancel_op,
    .probe = mock_probe,
    .take = mock_take,
    .lend = mock_lend,
    .reclaim = mock_reclaim,
    .read = mock_read,
    .hasten = mock_hasten,
};

void mock_start(rank_t ranks, const struct limits *limits, size_t kernel_room, struct pool *pool)
{
    memset(&mock, 0, sizeof mock);
    mock.kernel_room = kernel_room;
    for (rank_t rank = 0; rank < ranks; rank++) {
        struct protocol *protocol = &mock.ranks[rank].protocol;
        fabrics[rank] = (struct fabric){.pool = pool, .size = ranks, .rank = rank, .tl_state = {protocol}};
        if (protocol_init(protocol, &fabrics[rank], &mock_wire) != UCC_OK)
            abort();
        protocol->limits = *limits;
        protocol->rdma_bytes = limits->eager + 1;
        protocol->worker = &mock.ranks[rank].worker;
        protocol->worker->rank = rank;
        if (addresses_reserve(&protocol->addresses, ranks, 1) != UCC_OK)
            abort();
        for (rank_t peer = 0; peer < ranks; peer++)
            addresses_add(&protocol->addresses, &(uint8_t){(uint8_t)peer});
        protocol->processes = unseen;
        for (unsigned team = 0; team < MOCK_TEAMS; team++) {
            struct group *group = groups[rank][team] = calloc(1, sizeof *group + ranks * sizeof *group->members);
            if (!group)
                abort();
            group->members = (struct member *)(void *)(group + 1);
            group->fabric = &fabrics[rank];
            group->rank = rank;
            for (rank_t member = 0; member < ranks; member++)
                group->members[member] = (struct member){member, member};
        }
    }
}

void mock_stop(rank_t ranks)
{
    for (rank_t rank = 0; rank < ranks; rank++) {
        protocol_destroy(&mock.ranks[rank].protocol);
        for (unsigned team = 0; team < MOCK_TEAMS; team++)
            free(groups[rank][team]);
    }
}

static ucc_status_t read_data(struct accessor *self, size_t offset, void *to, size_t bytes)
{
    memcpy(to, container_of(self, struct mock_transfer, accessor)->data + offset, bytes);
    return UCC_OK;
}

static ucc_status_t write_data(struct accessor *self, size_t offset, const void *from, size_t bytes)
{
    memcpy(container_of(self, struct mock_transfer, accessor)->data + offset, from, bytes);
    return UCC_OK;
}

void mock_post(rank_t rank, struct mock_transfer *transfer, const struct mock_post *post, char *data)
{
    transfer->task = (struct task){.group = groups[rank][post->team], .envelope.tag = post->tag};
    transfer->accessor = (struct accessor){.read = read_data, .write = write_data};
    transfer->data = data;
    struct buffer buffer = post->through_accessor ? (struct buffer){0, &transfer->accessor} : buffer_plain(data);
    transfer->transfer = (struct transfer){&transfer->task, buffer, post->bytes, post->peer, 0};
    transfer->done = (post->sends ? ucp_link.send : ucp_link.receive)(&transfer->transfer) == UCC_OK;
    transfer->pending = !transfer->done;
}

void mock_cancel(struct mock_transfer *transfer)
{
    if (transfer->pending && ucp_link.cancel(&transfer->transfer) != UCC_OK) {
        if (!mock.ranks[transfer->task.group->rank].worker.read.op)
            complain("a cancel had to wait");
        transfer->is_cancelled = true;
        return;
    }
    transfer->pending = false;
    memset(&transfer->transfer, 0, sizeof transfer->transfer);
}

/* What the protocol needs of the device, the executor and the core. */

bool device_suits(const struct task *task, struct buffer buffer, size_t bytes)
{
    (void)buffer;
    return bytes && task->envelope.tag == MOCK_DEVICE_TAG;
}

struct scratch device_scratch(struct protocol *protocol, struct ucp_transfer *transfer, size_t bytes)
{
    (void)transfer, (void)bytes;
    return (struct scratch){pool_get(protocol->pool, protocol->limits.segment)};
}

void device_release(struct protocol *protocol, struct scratch *scratch, bool wire_has_let_go)
{
    (void)wire_has_let_go;
    pool_put(protocol->pool, scratch->address, protocol->limits.segment);
}

bool device_copy(struct ucp_transfer *transfer, size_t offset, struct scratch scratch, size_t bytes, bool stores)
{
    struct buffer users = buffer_at(base_of(transfer)->buffer, offset);
    return (stores ? buffer_write(users, scratch.address, bytes) : buffer_read(users, scratch.address, bytes)) ==
           UCC_OK;
}

bool device_send(struct channel *channel, uint64_t tag, struct wire_op *op)
{
    return mock_send(channel->protocol->worker, &channel->endpoint, tag, op, false);
}

void device_receive(struct protocol *protocol, uint64_t tag, struct wire_op *op)
{
    mock_receive(protocol->worker, tag, op);
}

bool device_progress(struct protocol *protocol)
{
    return mock_progress(protocol->worker);
}

void preregister_around(struct protocol *protocol, const struct transfer *transfer)
{
    (void)protocol, (void)transfer;
}

void report_refusal(struct protocol *protocol, size_t bytes)
{
    (void)protocol, (void)bytes;
}

void transfer_done(struct transfer *transfer)
{
    struct mock_transfer *whole = container_of(transfer, struct mock_transfer, transfer);
    if (!whole->pending)
        complain("a transfer that was not in progress was reported done");
    whole->pending = false;
    whole->done = !whole->is_cancelled;
    memset(&whole->transfer, 0, sizeof whole->transfer);
}

uint64_t group_token_to(const struct group *group, rank_t rank)
{
    (void)rank;
    return group != groups[group->rank][0];
}

uint64_t group_token_from(const struct group *group, rank_t rank)
{
    return group_token_to(group, rank);
}

bool fabric_keeps_early(const struct fabric *fabric, rank_t peer, const struct envelope *theirs)
{
    return !fabric_team_ended(fabric, peer, theirs->team);
}

bool fabric_team_ended(const struct fabric *fabric, rank_t peer, uint64_t token)
{
    (void)peer;
    return token < MOCK_TEAMS && mock.ranks[fabric->rank].ended[token];
}

void fabric_notice_arrived(struct fabric *fabric, rank_t peer, const struct notice *notice)
{
    (void)fabric, (void)peer, (void)notice;
}

void fabric_peer_gone(struct fabric *fabric, rank_t peer)
{
    (void)peer;
    mock.ranks[fabric->rank].lost_a_peer = true;
}

void task_fail(struct task *task, ucc_status_t status, const char *format, ...)
{
    (void)status, (void)format;
    mock.ranks[task->group->rank].failed = true;
}

void task_fail_signature(struct task *task, rank_t peer, const struct envelope *theirs)
{
    (void)peer, (void)theirs;
    task_fail(task, UCC_ERR_INVALID_PARAM, "signature");
}

void task_fail_length(struct task *task, rank_t peer, size_t expected, size_t sent)
{
    (void)peer, (void)expected, (void)sent;
    task_fail(task, UCC_ERR_INVALID_PARAM, "length");
}

bool task_takes_short(const struct task *task, const struct envelope *theirs, size_t sent,
                      size_t *room) // NOLINT(readability-non-const-parameter): as the library has it
{
    (void)task, (void)theirs, (void)sent, (void)room;
    return false;
}

void log_message(enum log_level level, const char *format, ...)
{
    (void)level;
    complain(format);
}
