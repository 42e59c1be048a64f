/* Registers whole buffers ahead of their segments. UCX's cache joins neighbouring registrations by making them anew, so
 * one segment after another would take time in the square of the length. */
#include "plan/executor.h"
#include "tl/ucp/channel.h"
#include "util/log.h"

/* The gapless part of a side that holds the address; empty if there is none. */
static struct block_run run_around(const struct task *task, enum side side, size_t offset)
{
    const struct collective *coll = &task->coll;
    rank_t size = task->group->size;
    enum side roots_side = coll_kinds[coll->kind].pattern == TO_ROOT ? SIDE_DST : SIDE_SRC;
    bool has_side = !coll_has_root(coll->kind) || side != roots_side || task->group->rank == coll->root;
    struct blocks blocks = collective_blocks(coll, coll->kind, side, size);
    for (rank_t first = 0; has_side && first < size;) {
        struct block_run run = form_has_blocks(blocks.form) ? blocks_first_run(&blocks, first, size - first)
                                                            : (struct block_run){0, blocks.bytes, size};
        if (offset - run.offset < run.bytes)
            return run;
        first += run.count;
    }
    return (struct block_run){0};
}

void preregister_around(struct protocol *protocol, const struct transfer *transfer)
{
    const struct task *task = executor_outermost(transfer->task);
    for (enum side side = SIDE_SRC; side <= SIDE_DST; side++) {
        struct buffer whole = side == SIDE_SRC ? task->coll.src : task->coll.dst;
        if (whole.accessor)
            continue;
        struct block_run run =
            run_around(task, side, (uintptr_t)buffer_address(transfer->buffer) - (uintptr_t)buffer_address(whole));
        if (run.bytes <= transfer->bytes)
            continue;
        char *start = buffer_address(buffer_at(whole, run.offset));
        uint64_t hash =
            hash_word(hash_word(hash_word(task->envelope.tag, (uintptr_t)task), (uintptr_t)start), run.bytes);
        /* Two places, so that a source and its destination never evict each other. */
        uint64_t *known = &protocol->preregistered[hash % (ARRAY_LENGTH(protocol->preregistered) / 2) * 2 + side];
        if (*known != hash)
            protocol->wire->preregister(protocol->worker, start, run.bytes);
        *known = hash;
        return;
    }
}

void ucp_preregister(struct fabric *fabric, void *address, size_t bytes)
{
    const struct protocol *protocol = ucp_of(fabric);
    if (protocol->wire->preregister && bytes >= protocol->rdma_bytes)
        protocol->wire->preregister(protocol->worker, address, bytes);
}

void report_refusal(struct protocol *protocol, size_t bytes)
{
    if (!protocol->has_refused)
        log_message(LOG_WARN,
                    "UCX cannot register %zu bytes for RDMA, so they are copied: the memory may be read-only, or "
                    "ulimit -l too low",
                    bytes);
    protocol->has_refused = true;
}
