/* The general path of the shortcut. */
#include "tl/shm/algorithms.h"
#include "tl/shm/pattern.h"

struct flat {
    struct shm_run run;
    rank_t sent_directly;
    size_t collected_bytes; /* of each operand */
    _Alignas(max_align_t) char collected[];
};

static rank_t sent_directly(const struct shm_run *run)
{
    return ((const struct flat *)run)->sent_directly;
}

static void collect(struct flat *flat, struct buffer own)
{
    const struct group *group = flat->run.task->group;
    rank_t operands = pattern_operands(flat->run.task, flat->run.task->coll.kind);
    for (rank_t rank = 0; rank < operands; rank++) {
        char *room = flat->collected + rank * flat->collected_bytes;
        if (rank == group->rank)
            run_check(&flat->run, buffer_read(own, room, flat->collected_bytes));
        else
            run_receive(&flat->run, rank, buffer_plain(room), flat->collected_bytes);
    }
}

static bool reduce_collected(struct flat *flat)
{
    const struct collective *coll = &flat->run.task->coll;
    const void *inputs[SHM_MOST_RANKS];
    rank_t size = pattern_operands(flat->run.task, coll->kind);
    size_t bytes = flat->collected_bytes;
    for (rank_t rank = 0; rank < size; rank++)
        inputs[rank] = flat->collected + rank * bytes;
    return run_check(&flat->run, coll->reduction->fold(coll->reduction, flat->collected, inputs, size,
                                                       bytes / coll->reduction->element_size, coll->divisor)) &&
           run_check(&flat->run, buffer_write(coll->dst, flat->collected, bytes));
}

static enum send_mode mode_of(const struct shm_run *run)
{
    enum coll_kind kind = run->task->coll.kind;
    /* An operand is pulled into scratch, so that saves no copy. */
    if (coll_reduces(kind) && !run->shm->pull_is_quick)
        return SEND_IDLE;
    return coll_has_root(kind) && !form_has_blocks(coll_kinds[kind].src) ? SEND_IDLE : SEND_BUSY;
}

static void send_blocks(struct shm_run *run)
{
    const struct task *task = run->task;
    struct peers peers = pattern_peers(task, task->coll.kind, true);
    for (rank_t left = peers.count, to = peers.first; left; left--, to = next_member(task->group, to)) {
        struct block block = pattern_sent(task, task->coll.kind, to);
        run_send(run, to, buffer_at(task->coll.src, block.offset), block.bytes, mode_of(run));
    }
}

/* Gives the flow that reads src, where asked for and still running. */
static struct outflow *send_all(struct shm_run *run, enum send_mode mode)
{
    const struct task *task = run->task;
    enum coll_kind kind = task->coll.kind;
    if (sent_directly(run) || !pattern_peers(task, kind, true).count)
        return NULL;
    if (pattern_is_multicast(kind) && !coll_is_prefix(kind))
        return run_send(run, NO_RANK, task->coll.src, pattern_sent(task, kind, 0).bytes, mode);
    send_blocks(run);
    return NULL;
}

static void exchange_operands(struct shm_run *run)
{
    const struct task *task = run->task;
    const struct collective *coll = &task->coll;
    struct block own = pattern_sent(task, coll->kind, task->group->rank);
    bool collected = own.bytes * task->group->size <= COLLECTED_BYTES;
    bool is_gate = pattern_is_multicast(coll->kind) && !collected && buffer_same(coll->src, coll->dst);
    struct outflow *sending = send_all(run, is_gate ? SEND_GATE : mode_of(run));
    if (!pattern_operands(task, coll->kind))
        return;
    if (collected)
        collect((struct flat *)run, buffer_at(coll->src, own.offset));
    else
        run_merge(run, NO_RANK, buffer_at(coll->src, own.offset), coll->dst, own.bytes, is_gate ? sending : NULL);
}

/* Each incoming block replaces the outgoing one, as that leaves. */
static void swap_blocks(struct shm_run *run)
{
    const struct task *task = run->task;
    for (rank_t rank = next_member(task->group, task->group->rank); rank != task->group->rank;
         rank = next_member(task->group, rank)) {
        struct block block = pattern_received(task, task->coll.kind, rank);
        struct buffer place = buffer_at(task->coll.dst, block.offset);
        struct outflow *gate = run_send(run, rank, place, block.bytes, SEND_GATE);
        if (gate)
            run_merge(run, rank, place, place, block.bytes, gate);
        else
            run_receive(run, rank, place, block.bytes);
    }
}

static void keep_block(struct shm_run *run)
{
    const struct task *task = run->task;
    struct block block = pattern_sent(task, task->coll.kind, task->group->rank);
    run_copy(run, pattern_own_place(task, task->coll.kind), buffer_at(task->coll.src, block.offset), block.bytes);
}

/* Whether an allgather's source had better be read only once. */
static bool is_dear_to_read(const struct shm_run *run)
{
    const struct task *task = run->task;
    size_t bytes = pattern_sent(task, task->coll.kind, 0).bytes;
    return task->coll.src.accessor ||
           (bytes >= task->group->fabric->topo.l2_bytes && !prefers_pull(run, SEND_BUSY, task->group->size - 1, bytes));
}

static void exchange_blocks(struct shm_run *run)
{
    const struct task *task = run->task;
    enum coll_kind kind = task->coll.kind;
    if (pattern_swaps(kind) && buffer_same(task->coll.src, task->coll.dst) && !sent_directly(run)) {
        swap_blocks(run);
        return;
    }
    bool keeps = !sent_directly(run) && pattern_keeps_block(task, kind);
    bool keeps_as_it_sends = keeps && pattern_is_multicast(kind) && is_dear_to_read(run) &&
                             !buffer_same(task->coll.src, pattern_own_place(task, kind));
    send_all(run, keeps_as_it_sends ? SEND_KEEP : mode_of(run));
    struct peers peers = pattern_peers(task, kind, false);
    for (rank_t step = sent_directly(run) ? sent_directly(run) - 1 : 0; step < peers.count; step++) {
        rank_t from = (peers.first + step) % task->group->size;
        struct block block = pattern_received(task, kind, from);
        run_receive(run, from, buffer_at(task->coll.dst, block.offset), block.bytes);
    }
    if (keeps && !keeps_as_it_sends)
        keep_block(run);
}

static size_t flat_bytes(const struct task *task, size_t collected_bytes)
{
    return sizeof(struct flat) + collected_bytes * task->group->size;
}

static ucc_status_t release(struct flat *flat)
{
    struct task *task = flat->run.task;
    task->state = NULL;
    pool_put(task->group->pool, flat, flat_bytes(task, flat->collected_bytes));
    return UCC_OK;
}

static ucc_status_t conclude(struct flat *flat)
{
    return !flat->collected_bytes || reduce_collected(flat) ? release(flat) : UCC_INPROGRESS;
}

static void flows_ended(struct shm_run *run)
{
    struct task *task = run->task;
    if (conclude((struct flat *)run) == UCC_OK)
        task_finish(task);
}

ucc_status_t flat_start_flows(struct task *task, rank_t sent_directly)
{
    enum coll_kind kind = task->coll.kind;
    size_t operand = task->coll.reduction && pattern_operands(task, kind) ? pattern_received(task, kind, 0).bytes : 0;
    size_t collected_bytes = operand * task->group->size <= COLLECTED_BYTES ? operand : 0;
    const struct shm_group *group = shm_group_of(task);
    struct flat *flat = task->state = group ? pool_get(task->group->pool, flat_bytes(task, collected_bytes)) : NULL;
    if (unlikely(!flat)) {
        task_fail(task, UCC_ERR_NO_MEMORY, "no memory");
        return UCC_INPROGRESS;
    }
    flat->run = (struct shm_run){task,
                                 group->shm,
                                 group->routes,
                                 task->group->size == 2 ? group->others : NULL,
                                 .other_blocks = form_has_blocks(coll_kinds[kind].dst) ? task->group->size - 1 : 0,
                                 .label = task->envelope.label,
                                 .is_answered = coll_is_mutual(kind)};
    flat->sent_directly = sent_directly;
    flat->collected_bytes = collected_bytes;
    run_open(&flat->run);
    if (!group_failed(task->group))
        (task->coll.reduction ? exchange_operands : exchange_blocks)(&flat->run);
    return run_await(&flat->run, flows_ended) == UCC_OK ? conclude(flat) : UCC_INPROGRESS;
}

ucc_status_t flat_cancel(struct task *task)
{
    struct shm *shm = shm_of(task->group->fabric);
    if (shm->parked == task)
        shm->parked = NULL;
    if (!task->state)
        return UCC_OK;
    run_cancel(task->state);
    return release(task->state);
}
