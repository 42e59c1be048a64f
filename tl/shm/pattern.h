/* Who sends what to whom when every message goes straight to its reader. With a constant kind, all this folds away. */
#ifndef TUTTI_TL_SHM_PATTERN_H
#define TUTTI_TL_SHM_PATTERN_H

#include "core/group.h"

/* The members first, first + 1, ... round the group: the root alone, or all the others. */
struct peers {
    rank_t first, count;
};

static ALWAYS_INLINE bool starts_at_root(enum coll_kind kind)
{
    return kind == COLL_BCAST || kind == COLL_FANOUT || kind == COLL_SCATTER || kind == COLL_SCATTERV;
}

static ALWAYS_INLINE rank_t next_member(const struct group *group, rank_t rank)
{
    return rank + 1 == group->size ? 0 : rank + 1;
}

static ALWAYS_INLINE struct peers pattern_peers(const struct task *task, enum coll_kind kind, bool sending)
{
    const struct group *group = task->group;
    struct peers others = {next_member(group, group->rank), group->size - 1};
    if (!coll_has_root(kind))
        return others;
    if (group->rank == task->coll.root)
        return starts_at_root(kind) == sending ? others : (struct peers){0, 0};
    return (struct peers){task->coll.root, starts_at_root(kind) != sending};
}

/* Whether all readers get the same bytes. */
static ALWAYS_INLINE bool pattern_is_multicast(enum coll_kind kind)
{
    return kind == COLL_ALLGATHER || kind == COLL_ALLGATHERV || kind == COLL_ALLREDUCE || kind == COLL_BCAST;
}

/* The part of src that goes to a member; for the caller itself, the part that it keeps. */
static ALWAYS_INLINE struct block pattern_sent(const struct task *task, enum coll_kind kind, rank_t to)
{
    const struct collective *coll = &task->coll;
    switch (kind) {
    case COLL_ALLTOALL:
    case COLL_SCATTER: return (struct block){to * coll->bytes, coll->bytes};
    case COLL_ALLTOALLV:
    case COLL_REDUCE_SCATTERV:
    case COLL_SCATTERV: return coll->src_blocks[to];
    case COLL_REDUCE_SCATTER:
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): this kind always has a reduction
        return collective_share(coll->bytes, coll->reduction->element_size, task->group->size, to);
    case COLL_ALLGATHERV: return (struct block){0, coll->dst_blocks[task->group->rank].bytes};
    case COLL_GATHERV: return (struct block){0, coll->own_bytes};
    case COLL_BARRIER:
    case COLL_FANIN:
    case COLL_FANOUT: return (struct block){0, 0};
    default: return (struct block){0, coll->bytes};
    }
}

/* The part of dst that a member's message fills, or for a reduction goes into. */
static ALWAYS_INLINE struct block pattern_received(const struct task *task, enum coll_kind kind, rank_t from)
{
    const struct collective *coll = &task->coll;
    switch (kind) {
    case COLL_ALLGATHER:
    case COLL_ALLTOALL:
    case COLL_GATHER: return (struct block){from * coll->bytes, coll->bytes};
    case COLL_ALLGATHERV:
    case COLL_ALLTOALLV:
    case COLL_GATHERV: return coll->dst_blocks[from];
    case COLL_REDUCE_SCATTER:
    case COLL_REDUCE_SCATTERV: return (struct block){0, pattern_sent(task, kind, task->group->rank).bytes};
    case COLL_SCATTERV: return (struct block){0, coll->own_bytes};
    case COLL_BARRIER:
    case COLL_FANIN:
    case COLL_FANOUT: return (struct block){0, 0};
    default: return (struct block){0, coll->bytes};
    }
}

/* Whether the caller has a block of its own to copy from src to dst. */
static ALWAYS_INLINE bool pattern_keeps_block(const struct task *task, enum coll_kind kind)
{
    if (coll_reduces(kind) || kind == COLL_BCAST || kind == COLL_BARRIER || kind == COLL_FANIN || kind == COLL_FANOUT)
        return false;
    return !coll_has_root(kind) || task->group->rank == task->coll.root;
}

/* Where that block goes. */
static ALWAYS_INLINE struct buffer pattern_own_place(const struct task *task, enum coll_kind kind)
{
    return buffer_at(task->coll.dst, pattern_received(task, kind, task->group->rank).offset);
}

#endif
