/* The general path of the flat algorithms, and the reductions by slices. */
#include "tl/shm/algorithms.h"
#include "tl/shm/pattern.h"

/* Operands that together are this small are collected and then reduced, which takes less state than a merge. */
enum { COLLECTED_BYTES = KIB };

enum { LABEL_OPERANDS, LABEL_RESULTS };

static bool is_collected(const struct task *task, size_t bytes)
{
    return bytes * task->group->size <= COLLECTED_BYTES;
}

static void collect(struct run *run, struct buffer own, size_t bytes)
{
    const struct group *group = run->task->group;
    if (!run_reserve_scratch(run, bytes * group->size))
        return;
    for (rank_t rank = 0; rank < group->size; rank++) {
        if (rank == group->rank)
            run_check(run, buffer_read(own, run->scratch + rank * bytes, bytes));
        else
            run_receive(run, LABEL_OPERANDS, rank, buffer_plain(run->scratch + rank * bytes), bytes);
    }
}

static void reduce_collected(struct run *run, size_t bytes)
{
    const struct collective *coll = &run->task->coll;
    const void *inputs[SHM_MOST_RANKS];
    rank_t size = run->task->group->size;
    for (rank_t rank = 0; rank < size; rank++)
        inputs[rank] = run->scratch + rank * bytes;
    if (bytes && run_check(run, coll->reduction->fold(coll->reduction, run->scratch, inputs, size,
                                                      bytes / coll->reduction->element_size, coll->divisor)))
        run_check(run, buffer_write(coll->dst, run->scratch, bytes));
}

static enum send_mode mode_of(enum coll_kind kind)
{
    return coll_has_root(kind) && kind != COLL_SCATTER && kind != COLL_SCATTERV ? SEND_IDLE : SEND_BUSY;
}

static void send_blocks(struct run *run)
{
    const struct task *task = run->task;
    struct peers peers = pattern_peers(task, task->coll.kind, true);
    for (rank_t left = peers.count, to = peers.first; left; left--, to = next_member(task->group, to)) {
        struct block block = pattern_sent(task, task->coll.kind, to);
        run_send(run, LABEL_OPERANDS, &to, 1, buffer_at(task->coll.src, block.offset), block.bytes,
                 mode_of(task->coll.kind));
    }
}

/* Gives the flow that reads src, where asked for and still running. */
static struct outflow *send_all(struct run *run, enum send_mode mode)
{
    const struct task *task = run->task;
    enum coll_kind kind = task->coll.kind;
    if (run->sent_directly)
        return NULL;
    if (pattern_is_multicast(kind))
        return run_send(run, LABEL_OPERANDS, NULL, pattern_peers(task, kind, true).count, task->coll.src,
                        pattern_sent(task, kind, 0).bytes, mode);
    send_blocks(run);
    return NULL;
}

static void exchange_operands(struct run *run)
{
    const struct task *task = run->task;
    const struct collective *coll = &task->coll;
    struct block own = pattern_sent(task, coll->kind, task->group->rank);
    bool collected = is_collected(task, own.bytes);
    bool is_gate = coll->kind == COLL_ALLREDUCE && !collected && buffer_same(coll->src, coll->dst);
    struct outflow *sending = send_all(run, is_gate ? SEND_GATE : mode_of(coll->kind));
    if (!pattern_peers(task, coll->kind, false).count)
        return;
    if (collected)
        collect(run, buffer_at(coll->src, own.offset), own.bytes);
    else
        run_merge(run, LABEL_OPERANDS, NO_RANK, buffer_at(coll->src, own.offset), coll->dst, own.bytes,
                  is_gate ? sending : NULL);
}

/* Each incoming block replaces the outgoing one, as that leaves. */
static void swap_blocks(struct run *run)
{
    const struct task *task = run->task;
    for (rank_t rank = next_member(task->group, task->group->rank); rank != task->group->rank;
         rank = next_member(task->group, rank)) {
        struct block block = pattern_received(task, task->coll.kind, rank);
        struct buffer place = buffer_at(task->coll.dst, block.offset);
        struct outflow *gate = run_send(run, LABEL_OPERANDS, &rank, 1, place, block.bytes, SEND_GATE);
        if (gate)
            run_merge(run, LABEL_OPERANDS, rank, place, place, block.bytes, gate);
        else
            run_receive(run, LABEL_OPERANDS, rank, place, block.bytes);
    }
}

static void keep_block(struct run *run)
{
    const struct task *task = run->task;
    struct block block = pattern_sent(task, task->coll.kind, task->group->rank);
    run_copy(run, pattern_own_place(task, task->coll.kind), buffer_at(task->coll.src, block.offset), block.bytes);
}

/* Whether an allgather's source had better be read only once. */
static bool is_dear_to_read(const struct run *run)
{
    const struct task *task = run->task;
    size_t bytes = pattern_sent(task, task->coll.kind, 0).bytes;
    return task->coll.src.accessor ||
           (bytes >= task->group->fabric->topo.l2_bytes && !prefers_pull(run, SEND_BUSY, task->group->size - 1, bytes));
}

static void exchange_blocks(struct run *run)
{
    const struct task *task = run->task;
    enum coll_kind kind = task->coll.kind;
    if ((kind == COLL_ALLTOALL || kind == COLL_ALLTOALLV) && buffer_same(task->coll.src, task->coll.dst) &&
        !run->sent_directly) {
        swap_blocks(run);
        return;
    }
    bool keeps = !run->sent_directly && pattern_keeps_block(task, kind);
    bool keeps_as_it_sends = keeps && pattern_is_multicast(kind) && is_dear_to_read(run) &&
                             !buffer_same(task->coll.src, pattern_own_place(task, kind));
    send_all(run, keeps_as_it_sends ? SEND_KEEP : mode_of(kind));
    struct peers peers = pattern_peers(task, kind, false);
    for (rank_t step = run->sent_directly ? run->sent_directly - 1 : 0; step < peers.count; step++) {
        rank_t from = (peers.first + step) % task->group->size;
        struct block block = pattern_received(task, kind, from);
        run_receive(run, LABEL_OPERANDS, from, buffer_at(task->coll.dst, block.offset), block.bytes);
    }
    if (keeps && !keeps_as_it_sends)
        keep_block(run);
}

bool flat_begin_step(struct run *run)
{
    const struct task *task = run->task;
    if (run->step == 0 && task->coll.reduction)
        exchange_operands(run);
    else if (run->step == 0)
        exchange_blocks(run);
    else if (run->scratch)
        reduce_collected(run, pattern_sent(task, task->coll.kind, task->group->rank).bytes);
    return run->step == 0;
}

/* The vector goes in segments, so that a slice is still in the cache when it is passed on and scratch is bounded. */
static struct block slice_of(const struct run *run, rank_t rank)
{
    const struct task *task = run->task;
    size_t element_size = task->coll.reduction->element_size;
    size_t segment = round_up(task->choice.segment_bytes, element_size) * task->group->size;
    size_t start = min_size(run->step / 2 * segment, task->coll.bytes);
    struct block slice =
        collective_share(min_size(segment, task->coll.bytes - start), element_size, task->group->size, rank);
    return (struct block){start + slice.offset, slice.bytes};
}

static void exchange_slices(struct run *run, unsigned label, bool sending)
{
    const struct task *task = run->task;
    const struct group *group = task->group;
    for (rank_t rank = next_member(group, group->rank); rank != group->rank; rank = next_member(group, rank)) {
        struct block slice = slice_of(run, rank);
        if (sending)
            run_send(run, label, &rank, 1, buffer_at(task->coll.src, slice.offset), slice.bytes, SEND_BUSY);
        else
            run_receive(run, label, rank, buffer_at(task->coll.dst, slice.offset), slice.bytes);
    }
}

static bool slices_begin_step(struct run *run)
{
    const struct collective *coll = &run->task->coll;
    const struct group *group = run->task->group;
    if (!slice_of(run, 0).bytes)
        return false;
    struct block mine = slice_of(run, group->rank);
    bool gets_all = coll->kind == COLL_ALLREDUCE || group->rank == coll->root;
    if (!gets_all && !run_reserve_scratch(run, mine.bytes))
        return false;
    struct buffer result = gets_all ? buffer_at(coll->dst, mine.offset) : buffer_plain(run->scratch);
    if (run->step % 2 == 0) {
        exchange_slices(run, LABEL_OPERANDS, true);
        run_merge(run, LABEL_OPERANDS, NO_RANK, buffer_at(coll->src, mine.offset), result, mine.bytes, NULL);
        return true;
    }
    if (coll->kind == COLL_ALLREDUCE)
        run_send(run, LABEL_RESULTS, NULL, group->size - 1, result, mine.bytes, SEND_BUSY);
    else if (!gets_all)
        run_send(run, LABEL_RESULTS, &coll->root, 1, result, mine.bytes, SEND_BUSY);
    if (gets_all)
        exchange_slices(run, LABEL_RESULTS, false);
    return true;
}

static ucc_status_t slices_start(struct task *task)
{
    return run_start(task, slices_begin_step, 0);
}

const struct algorithm slices_algorithm = {"tl/shm", "slices", slices_start, run_cancel, run_visit_awaited};
