/* Reduces the data of several members as it comes in, straight out of their chunks and in rank order. A sender is
 * only granted a window beyond what has been reduced, so a slow one does not make the others' data pile up. */
#include "tl/shm/mapped.h"
#include "tl/shm/receive.h"

enum { BOUNCE_BYTES = 16 * KIB };

struct merge_source {
    struct inlet inlet;
    struct list parts;            /* struct kept_part, linked through entry.same_key */
    size_t granted;               /* 0 unless the sender waits for grants */
    struct ask offer;             /* its address is 0 unless we copy the data ourselves */
    struct mapped_message mapped; /* which is its one part */
    bool is_complete;
};

struct merge {
    struct shm_flow flow;
    size_t size; /* of its allocation */
    struct buffer own, out;
    const struct reduction *reduction; /* NULL for a copy */
    size_t bytes, done, unit, window;
    size_t passed; /* by the gate */
    char *bounce;  /* two stretches, for buffers with accessors */
    rank_t count;
    struct merge_source sources[];
};

static struct shm_channel *channel_of(const struct merge_source *source)
{
    return source->inlet.claim.route->channel;
}

static struct kept_part *oldest(const struct merge_source *source)
{
    return container_of(source->parts.next, struct kept_part, entry.same_key);
}

static size_t stretch_bytes(const struct merge *merge)
{
    return round_up(BOUNCE_BYTES, merge->unit);
}

static void grant(struct shm *shm, struct merge *merge, struct merge_source *source)
{
    /* A part may reach past the limit. The sender must not finish that way, or it would take the next grant for an
     * answer to its next use of the key. */
    size_t limit = merge->done + merge->window, longest_part = max_size(shm->chunks.chunk_bytes, shm->inline_bytes);
    source->granted = limit + longest_part > merge->bytes ? SIZE_MAX : limit;
    inlet_reply(shm, &source->inlet, CELL_GO, (struct go){source->inlet.received, source->granted});
}

static void source_take(struct shm *shm, struct inlet *inlet, const struct message_part *part)
{
    struct merge_source *source = (struct merge_source *)inlet;
    struct kept_part *kept = source->mapped.data ? kept_part_new(shm, 0) : keep_part(shm, part);
    if (kept && source->mapped.data)
        kept->part = *part;
    if (!kept) {
        part_release(shm, channel_of(source), part);
        task_fail(inlet->claim.flow->run->task, UCC_ERR_NO_MEMORY, "no memory for a message");
        return;
    }
    list_append(&source->parts, &kept->entry.same_key);
    source->is_complete = part->is_last;
    flow_wake(shm, inlet->claim.flow);
}

static void source_asked(struct shm *shm, struct inlet *inlet, const struct ask *ask)
{
    struct merge_source *source = (struct merge_source *)inlet;
    const struct merge *merge = (const struct merge *)inlet->claim.flow;
    /* A user's callback must not see bytes that have yet to be vouched for. */
    bool can_use = !merge->out.accessor && !exec_needs_rank_order(merge->reduction);
    if (mapped_open(shm, &source->mapped, channel_of(source), ask, can_use)) {
        inlet->received = inlet->bytes;
        source_take(shm, inlet, &(struct message_part){source->mapped.data, inlet->bytes, NO_CHUNK});
    } else if (ask->address && shm->can_pull && inlet->bytes) {
        source->offer = *ask;
        flow_wake(shm, inlet->claim.flow);
    } else {
        grant(shm, (struct merge *)inlet->claim.flow, source);
    }
}

static void close_source(struct shm *shm, struct merge_source *source)
{
    source->offer.address = 0;
    source->is_complete = true;
    claim_withdraw(&shm->readers, &source->inlet.claim);
    inlet_reply(shm, &source->inlet, CELL_TAKEN, (struct go){source->inlet.bytes});
}

static void pull_more(struct shm *shm, struct merge *merge, struct merge_source *source)
{
    struct inlet *inlet = &source->inlet;
    size_t most = max_size(shm->pull_piece_bytes / merge->count, 2 * shm->chunks.chunk_bytes);
    size_t bytes = min_size(inlet->bytes - inlet->received, round_up(most - 4 * (size_t)KIB, merge->unit));
    struct kept_part *kept = kept_part_new(shm, bytes);
    if (!kept ||
        !shm_pull(channel_of(source), kept + 1, source->offer.address + inlet->received, bytes, source->offer.guard)) {
        if (kept)
            kept_part_release(shm, channel_of(source), kept);
        source->offer.address = 0;
        grant(shm, merge, source);
        return;
    }
    list_append(&source->parts, &kept->entry.same_key);
    inlet->received += bytes;
    if (inlet->received == inlet->bytes)
        close_source(shm, source);
}

static void use_up(struct shm *shm, struct merge_source *source, size_t bytes)
{
    struct kept_part *kept = oldest(source);
    kept->part.data += bytes;
    kept->part.bytes -= bytes;
    if (!kept->part.bytes) {
        list_remove(&kept->entry.same_key);
        kept_part_release(shm, channel_of(source), kept);
    }
}

/* An element of a user's datatype may lie across parts. */
static bool join_element(struct shm *shm, struct merge *merge, struct merge_source *source)
{
    struct kept_part *joined = kept_part_new(shm, merge->unit);
    if (!joined) {
        task_fail(merge->flow.run->task, UCC_ERR_NO_MEMORY, "no memory for an element");
        return false;
    }
    for (size_t filled = 0, bytes; filled < merge->unit; filled += bytes) {
        bytes = min_size(merge->unit - filled, oldest(source)->part.bytes);
        memcpy((char *)(joined + 1) + filled, oldest(source)->part.data, bytes);
        use_up(shm, source, bytes);
    }
    list_append(source->parts.next, &joined->entry.same_key);
    return true;
}

static void check_mapped(struct shm *shm, struct merge *merge, struct merge_source *source)
{
    enum cell_kind reply;
    if (!source->mapped.data || mapped_goes_on(shm, &source->mapped, &source->inlet, merge->done, &reply))
        return;
    if (!list_empty(&source->parts))
        use_up(shm, source, oldest(source)->part.bytes);
    source->inlet.received = merge->done;
    if (reply == CELL_TAKEN)
        close_source(shm, source);
    else
        grant(shm, merge, source);
}

/* How many bytes can be reduced now, in one stretch. */
static size_t gather(struct shm *shm, struct merge *merge)
{
    size_t bytes = min_size(merge->bytes, merge->passed) - merge->done;
    if (merge->bounce)
        bytes = min_size(bytes, stretch_bytes(merge));
    for (rank_t i = 0; i < merge->count; i++)
        check_mapped(shm, merge, &merge->sources[i]);
    for (rank_t i = 0; i < merge->count; i++) {
        struct merge_source *source = &merge->sources[i];
        if (list_empty(&source->parts) && source->offer.address)
            pull_more(shm, merge, source);
        if (list_empty(&source->parts) || source->inlet.received - merge->done < merge->unit)
            return 0;
        if (oldest(source)->part.bytes < merge->unit && !join_element(shm, merge, source))
            return 0;
        bytes = min_size(bytes, oldest(source)->part.bytes);
        if (source->mapped.data)
            bytes = min_size(bytes, max_size(source->mapped.piece_bytes, merge->unit));
    }
    return bytes - bytes % merge->unit;
}

static ucc_status_t reduce_stretch(const struct merge *merge, size_t bytes)
{
    const struct task *task = merge->flow.run->task;
    struct buffer own = buffer_at(merge->own, merge->done), out = buffer_at(merge->out, merge->done);
    if (!merge->reduction)
        return buffer_write(out, oldest(&merge->sources[0])->part.data, bytes);

    const void *inputs[SHM_MOST_RANKS];
    rank_t own_at = task->group->rank;
    for (rank_t i = 0; i < merge->count; i++)
        inputs[i + (i >= own_at)] = oldest(&merge->sources[i])->part.data;
    inputs[own_at] = own.accessor ? merge->bounce : buffer_address(own);
    char *result = out.accessor ? merge->bounce + stretch_bytes(merge) : buffer_address(out);
    ucc_status_t status = own.accessor ? buffer_read(own, merge->bounce, bytes) : UCC_OK;
    if (status == UCC_OK)
        status = merge->reduction->fold(merge->reduction, result, inputs, merge->count + 1, bytes / merge->unit,
                                        task->coll.divisor);
    return status == UCC_OK && out.accessor ? buffer_write(out, result, bytes) : status;
}

static bool is_finished(const struct merge *merge)
{
    /* An empty gate has read nothing and has not ended either. */
    bool finished = merge->done == merge->bytes && merge->passed == SIZE_MAX;
    for (rank_t i = 0; i < merge->count && finished; i++)
        finished = merge->sources[i].is_complete;
    return finished;
}

static void merge_advance(struct shm *shm, struct shm_flow *flow)
{
    struct merge *merge = (struct merge *)flow;
    for (size_t bytes, stop = merge->done + shm->pull_piece_bytes; (bytes = gather(shm, merge));) {
        if (!run_check(flow->run, reduce_stretch(merge, bytes)))
            return;
        merge->done += bytes;
        for (rank_t i = 0; i < merge->count; i++) {
            struct merge_source *source = &merge->sources[i];
            use_up(shm, source, bytes);
            if (source->granted && source->granted <= merge->done + merge->window / 2)
                grant(shm, merge, source);
        }
        if (merge->done >= stop) {
            flow_wake(shm, flow);
            break;
        }
    }
    if (is_finished(merge))
        flow_end(shm, flow);
}

static void merge_visit_awaited(const struct shm_flow *flow, peer_visitor visit, void *argument)
{
    const struct merge *merge = (const struct merge *)flow;
    for (rank_t i = 0; i < merge->count; i++) {
        if (!merge->sources[i].is_complete)
            visit(channel_of(&merge->sources[i])->peer, argument);
    }
}

static void merge_destroy(struct shm *shm, struct shm_flow *flow)
{
    struct merge *merge = (struct merge *)flow;
    for (rank_t i = 0; i < merge->count; i++) {
        struct merge_source *source = &merge->sources[i];
        claim_withdraw(&shm->readers, &source->inlet.claim);
        while (!list_empty(&source->parts))
            use_up(shm, source, oldest(source)->part.bytes);
    }
    pool_put(shm->pool, merge, merge->size);
}

static const struct inlet_ops source_ops = {source_take, source_asked};
static const struct flow_ops merge_ops = {merge_advance, merge_visit_awaited, merge_destroy};

void run_merge(struct shm_run *run, rank_t only, struct buffer own, struct buffer out, size_t bytes,
               struct outflow *gate)
{
    const struct group *group = run->task->group;
    struct shm *shm = run->shm;
    rank_t count = only == NO_RANK ? group->size - 1 : 1;
    const struct reduction *reduction = only == NO_RANK ? run->task->coll.reduction : NULL;
    size_t unit = reduction ? reduction->element_size : 1;
    bool bounces = reduction && (own.accessor || out.accessor);
    size_t size = sizeof(struct merge) + count * sizeof(struct merge_source);
    size_t bounce_at = round_up(size, CACHE_LINE);
    if (bounces)
        size = bounce_at + 2 * round_up(BOUNCE_BYTES, unit);
    struct merge *merge = flow_new(run, &merge_ops, size);
    if (!merge)
        return;
    merge->size = size;
    merge->bounce = bounces ? (char *)merge + bounce_at : NULL;
    merge->own = own;
    merge->out = out;
    merge->reduction = reduction;
    merge->bytes = bytes;
    merge->done = 0;
    merge->unit = unit;
    merge->window = max_size(shm->pool_chunks / 2 / (group->size - 1), 4) * shm->chunks.chunk_bytes + 4 * merge->unit;
    merge->passed = SIZE_MAX;
    merge->count = count;
    if (gate)
        outflow_lead(gate, &merge->flow, &merge->passed);
    for (rank_t i = 0; i < merge->count; i++) {
        struct merge_source *source = &merge->sources[i];
        *source = (struct merge_source){.inlet = {.ops = &source_ops, .bytes = bytes}};
        list_init(&source->parts);
        claim_init(&source->inlet.claim, &merge->flow, only != NO_RANK ? only : i + (i >= group->rank));
        inlet_open(shm, &source->inlet);
    }
}
