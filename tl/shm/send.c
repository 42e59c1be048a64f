/* Sends one buffer to one or several members. */
#include "tl/shm/copy.h"
#include "tl/shm/eviction.h"
#include "tl/shm/mapped.h"
#include "tl/shm/pattern.h"
#include "tl/shm/run.h"

enum {
    STARVED_POLLS = 2000,
    BUFFERED_BYTES = 4 * CACHE_LINE, /* up to this, a copy is cheaper to keep than a flow */
    SHARED_FROM_BYTES = KIB,         /* several readers share a chunk from here on */
    CHUNKS_PER_TURN = 4,             /* then it reads, in case the peer is sending too */
};

struct target {
    struct claim claim;
    size_t granted;
};

enum outflow_state { UNDECIDED, UNASKED, ASKING, ASKED };

struct outflow {
    struct shm_flow flow;
    struct buffer from;
    size_t bytes, sent;
    struct shm_flow *follower;
    size_t *passed;
    struct heap_place place; /* its inode is 0 unless the reader is to map it */
    enum outflow_state state;
    bool may_offer, has_offered, keeps;
    rank_t count;
    struct target targets[];
};

static struct shm_channel *channel_of(const struct outflow *out, rank_t index)
{
    return out->targets[index].claim.route->channel;
}

/* Returns false after queueing the flow on a ring that has no room. */
static bool make_room(struct shm *shm, struct outflow *out, size_t length)
{
    for (rank_t i = 0; i < out->count; i++) {
        if (!channel_has_room(channel_of(out, i), length)) {
            flow_block(shm, &out->flow, channel_of(out, i));
            return false;
        }
    }
    return true;
}

static void publish(const struct outflow *out, rank_t index, enum cell_kind kind, size_t length)
{
    const struct claim *claim = &out->targets[index].claim;
    channel_publish(claim->route->channel, kind, length, &claim->entry.envelope, claim->route->token_to);
}

static void publish_to_all(const struct outflow *out, enum cell_kind kind, const void *payload, size_t length)
{
    for (rank_t i = 0; i < out->count; i++) {
        memcpy(channel_payload(channel_of(out, i), length), payload, length);
        publish(out, i, kind, length);
    }
}

static bool fits_ring(const struct shm *shm, rank_t readers, size_t bytes)
{
    return bytes <= (readers == 1 ? shm->inline_bytes : min_size(shm->inline_bytes, SHARED_FROM_BYTES));
}

static uint32_t spares_for(const struct outflow *out)
{
    return out->count == 1 ? channel_of(out, 0)->spare_count : 0;
}

static bool may_go_unasked(struct shm *shm, const struct outflow *out)
{
    if (out->bytes > shm->eager_bytes || out->place.inode || (out->may_offer && out->bytes >= shm->pull_from_bytes))
        return false;
    for (rank_t i = 0; i < out->count; i++) {
        if (!channel_has_credit(channel_of(out, i)))
            return false;
    }
    size_t chunks = divide_up(out->bytes, shm->chunks.chunk_bytes);
    return fits_ring(shm, out->count, out->bytes) || chunks <= spares_for(out) ||
           chunks_available_unasked(&shm->chunks, chunks - spares_for(out));
}

/* Of a message in the heap. Several readers of one buffer would evict it under one another. */
static bool is_sole_offer(const struct outflow *out)
{
    const struct task *task = out->flow.run->task;
    return out->place.inode && (task->group->size == 2 || !pattern_is_multicast(task->coll.kind));
}

static void ask(struct shm *shm, struct outflow *out)
{
    if (is_sole_offer(out))
        eviction_prepare(shm, channel_of(out, 0), out->bytes);
    if (!make_room(shm, out, sizeof(struct ask)))
        return;
    out->has_offered = out->may_offer && (out->bytes >= shm->pull_from_bytes || out->bytes > shm->chunks.chunk_bytes);
    struct ask ask = {out->bytes, out->has_offered ? out->from.start : 0,
                      atomic_load_explicit(&shm->guard, memory_order_relaxed), out->place,
                      channel_of(out, 0)->my_receipt->withdrawals};
    out->has_offered |= out->place.inode != 0;
    publish_to_all(out, CELL_ASK, &ask, sizeof ask);
    for (rank_t i = 0; i < out->count; i++)
        claim_file(shm, &shm->writers, &out->targets[i].claim);
    out->state = ASKED;
}

static bool pack(struct shm *shm, const struct outflow *out, void *to, size_t bytes, bool is_cold)
{
    const struct task *task = out->flow.run->task;
    struct buffer from = buffer_at(out->from, out->sent);
    ucc_status_t status = copy_to_share(shm, to, from, bytes, out->bytes, is_cold);
    if (status == UCC_OK && out->keeps)
        status = copy_to_stay(out->flow.run, buffer_at(pattern_own_place(task, task->coll.kind), out->sent),
                              from.accessor ? buffer_plain(to) : from, bytes, out->bytes);
    return run_check(out->flow.run, status);
}

/* These three return whether they sent `bytes`. If not, the flow is queued or has failed. */
static bool send_by_rings(struct shm *shm, struct outflow *out, size_t bytes)
{
    if (!make_room(shm, out, bytes))
        return false;
    for (rank_t i = 0; i < out->count; i++) {
        void *payload = channel_payload(channel_of(out, i), bytes);
        if (!pack(shm, out, payload, bytes, false))
            return false;
        publish(out, i, out->sent + bytes == out->bytes ? CELL_WHOLE : CELL_PART, bytes);
    }
    return true;
}

static bool send_by_chunk(struct shm *shm, struct outflow *out, size_t bytes)
{
    struct chunks *chunks = &shm->chunks;
    if (!make_room(shm, out, sizeof(struct chunk_note)))
        return false;
    bool is_cold = !chunks->warm_count;
    struct chunk_note note = {chunks_take(chunks), (uint32_t)bytes, out->sent + bytes == out->bytes, CHUNK_SHARED};
    if (out->count == 1 && channel_of(out, 0)->most_spares && chunks_let_keep(chunks, note.index))
        note.use = CHUNK_SOLE;
    if (!pack(shm, out, chunks->data + note.index * chunks->chunk_bytes, bytes, is_cold))
        return false;
    for (rank_t i = 0; i < out->count; i++) {
        if (!channel_of(out, i)->is_gone)
            chunks_hold(chunks, note.index, channel_of(out, i)->host_rank, out->count == 1);
    }
    publish_to_all(out, CELL_CHUNK, &note, sizeof note);
    return true;
}

static bool send_by_spare(struct shm *shm, struct outflow *out, size_t bytes)
{
    struct shm_channel *channel = channel_of(out, 0);
    struct chunk_note note = {channel->spares[channel->spare_count - 1], (uint32_t)bytes,
                              out->sent + bytes == out->bytes, CHUNK_RETURNED};
    if (!make_room(shm, out, sizeof note) ||
        !pack(shm, out, channel->chunks + note.index * shm->chunks.chunk_bytes, bytes, false))
        return false;
    channel->spare_count--;
    publish_to_all(out, CELL_CHUNK, &note, sizeof note);
    return true;
}

bool window_is_open(struct shm *shm)
{
    if (!chunks_within_window(&shm->chunks, shm->window_chunks))
        return shm->starved_polls >= STARVED_POLLS;
    shm->starved_polls = 0;
    return true;
}

/* A spare is warm only as far as its last data went, so a message that spares can carry goes in equal parts. */
static size_t chunk_part(const struct shm *shm, const struct outflow *out)
{
    size_t left = out->bytes - out->sent, most = shm->chunks.chunk_bytes;
    if (out->count > 1 || out->from.accessor || out->bytes > 2 * most * channel_of(out, 0)->most_spares)
        return most;
    return round_up(divide_up(left, max_size(divide_up(left, most), 1)), CACHE_LINE);
}

static bool send_part(struct shm *shm, struct outflow *out)
{
    size_t bytes = out->bytes - out->sent;
    bool needs_chunk = shm->chunks.count && !fits_ring(shm, out->count, out->bytes);
    bool by_spare = needs_chunk && spares_for(out);
    if (needs_chunk && !by_spare && out->state == ASKED && !window_is_open(shm)) {
        list_append(&shm->starved, &out->flow.queue);
        return false;
    }
    bool by_chunk = needs_chunk && !by_spare && chunks_available(&shm->chunks, 1);
    bytes = min_size(bytes, by_spare || by_chunk ? chunk_part(shm, out) : shm->inline_bytes);
    if (!(by_spare ? send_by_spare : by_chunk ? send_by_chunk : send_by_rings)(shm, out, bytes))
        return false;
    out->sent += bytes;
    if (out->follower) {
        *out->passed = out->sent == out->bytes ? SIZE_MAX : out->sent;
        flow_wake(shm, out->follower);
    }
    return true;
}

static bool is_granted(const struct outflow *out, rank_t index)
{
    return out->state != ASKED || out->targets[index].granted > out->sent;
}

/* Returns whether the flow has ended. */
static bool push(struct shm *shm, struct outflow *out)
{
    if (out->state == UNDECIDED)
        out->state = may_go_unasked(shm, out) ? UNASKED : ASKING;
    if (out->state == ASKING) {
        ask(shm, out);
        return false;
    }
    for (unsigned parts = 0; parts < CHUNKS_PER_TURN || out->state == UNASKED; parts++) {
        for (rank_t i = 0; i < out->count; i++) {
            if (!is_granted(out, i))
                return false;
        }
        if (!send_part(shm, out))
            return false;
        if (out->sent == out->bytes) {
            flow_end(shm, &out->flow);
            return true;
        }
    }
    flow_wake(shm, &out->flow);
    return false;
}

static void outflow_advance(struct shm *shm, struct shm_flow *flow)
{
    push(shm, (struct outflow *)flow);
}

static void outflow_visit_awaited(const struct shm_flow *flow, peer_visitor visit, void *argument)
{
    const struct outflow *out = (const struct outflow *)flow;
    for (rank_t i = 0; i < out->count; i++)
        visit(channel_of(out, i)->peer, argument);
}

static size_t outflow_bytes(rank_t count)
{
    return sizeof(struct outflow) + count * sizeof(struct target);
}

static void outflow_destroy(struct shm *shm, struct shm_flow *flow)
{
    struct outflow *out = (struct outflow *)flow;
    /* Sequentially consistent: the change must show before the user writes to the buffer again. */
    if (out->has_offered) {
        atomic_fetch_add(&shm->guard, 1);
        atomic_fetch_add(&channel_of(out, 0)->my_receipt->withdrawals, 1);
        atomic_thread_fence(memory_order_seq_cst);
    }
    for (rank_t i = 0; i < out->count; i++)
        claim_withdraw(&shm->writers, &out->targets[i].claim);
    pool_put(shm->pool, out, outflow_bytes(out->count));
}

static const struct flow_ops outflow_ops = {outflow_advance, outflow_visit_awaited, outflow_destroy};

void outflow_hear(struct shm *shm, struct claim *claim, enum cell_kind kind, struct go go)
{
    struct outflow *out = (struct outflow *)claim->flow;
    if (kind != CELL_GO && out->has_offered && is_sole_offer(out)) {
        eviction_follow(shm, channel_of(out, 0), buffer_address(out->from), out->bytes, out->sent, go.from);
        out->sent = min_size(go.from, out->bytes);
    }
    if (kind == CELL_READ)
        return;
    if (kind == CELL_TAKEN && out->has_offered) {
        out->has_offered = false;
        flow_end(shm, &out->flow);
        return;
    }
    if (out->has_offered)
        out->sent = min_size(go.from, out->bytes);
    out->has_offered = false;
    container_of(claim, struct target, claim)->granted = go.limit;
    if (go.limit == SIZE_MAX)
        claim_withdraw(&shm->writers, claim);
    flow_wake(shm, &out->flow);
}

void outflow_lead(struct outflow *gate, struct shm_flow *follower, size_t *passed)
{
    gate->follower = follower;
    gate->passed = passed;
    *passed = gate->sent;
}

static rank_t rank_at(const struct shm_run *run, rank_t rank, rank_t index)
{
    const struct group *group = run->task->group;
    return rank != NO_RANK ? rank : (group->rank + 1 + index) % group->size;
}

static bool send_buffered_copy(struct shm_run *run, rank_t rank, struct buffer from, size_t bytes)
{
    const struct route *route = &run->routes[rank];
    if (from.accessor || (needs_credit(run->is_answered, bytes) && !channel_has_credit(route->channel)))
        return false;
    struct envelope envelope = run_envelope(run);
    envelope.team = route->token_to;
    send_buffered(run->shm, run, route->channel, CELL_WHOLE, &envelope, buffer_address(from), bytes);
    return true;
}

struct outflow *run_send(struct shm_run *run, rank_t rank, struct buffer from, size_t bytes, enum send_mode mode)
{
    struct shm *shm = run->shm;
    rank_t count = rank == NO_RANK ? run->task->group->size - 1 : 1;
    struct heap_place place;
    bool is_mapped = bytes >= shm->mapped_from_bytes && mapped_find(run, rank, from, bytes, mode, &place);
    if (is_mapped && mode == SEND_KEEP) {
        run_copy(run, pattern_own_place(run->task, run->task->coll.kind), from, bytes);
        mode = SEND_BUSY;
    }
    bool may_offer = !from.accessor && bytes && prefers_pull(run, mode, count, bytes);
    bool is_pulled = is_mapped || (may_offer && bytes >= shm->pull_from_bytes);
    if (count > 1 && mode != SEND_GATE && mode != SEND_KEEP && (bytes <= BUFFERED_BYTES || is_pulled)) {
        for (rank_t i = 0; i < count; i++)
            run_send(run, rank_at(run, rank, i), from, bytes, mode);
        return NULL;
    }
    if (count == 1 && bytes <= BUFFERED_BYTES && send_buffered_copy(run, rank_at(run, rank, 0), from, bytes))
        return NULL;

    if (unlikely(shm->pull_error) && !from.accessor && !is_mapped)
        count_if_pull_is_lost(run, mode, count, bytes);
    struct outflow *out = flow_new(run, &outflow_ops, outflow_bytes(count));
    if (!out)
        return NULL;
    out->from = from;
    out->bytes = bytes;
    out->sent = 0;
    out->follower = NULL;
    out->place = is_mapped ? place : (struct heap_place){0};
    out->state = UNDECIDED;
    out->may_offer = may_offer && count == 1;
    out->has_offered = false;
    out->keeps = mode == SEND_KEEP;
    out->count = count;
    for (rank_t i = 0; i < count; i++) {
        claim_init(&out->targets[i].claim, &out->flow, rank_at(run, rank, i));
        out->targets[i].granted = 0;
    }
    return push(shm, out) ? NULL : out;
}
