/* Who sends what to whom when every message goes straight to its reader. With a constant kind, all this folds away. */
#ifndef TUTTI_TL_SHM_PATTERN_H
#define TUTTI_TL_SHM_PATTERN_H

#include "plan/group.h"

/* The members first, first + 1, ... round the group: the root alone, the lower or the higher ones, or all the others.
 */
struct peers {
    rank_t first, count;
};

static ALWAYS_INLINE bool starts_at_root(enum coll_kind kind)
{
    return coll_kinds[kind].pattern == FROM_ROOT;
}

static ALWAYS_INLINE rank_t next_member(const struct group *group, rank_t rank)
{
    return rank + 1 == group->size ? 0 : rank + 1;
}

static ALWAYS_INLINE struct peers pattern_peers(const struct task *task, enum coll_kind kind, bool sending)
{
    const struct group *group = task->group;
    struct peers others = {next_member(group, group->rank), group->size - 1};
    if (coll_is_prefix(kind))
        return sending ? (struct peers){others.first, others.count - group->rank} : (struct peers){0, group->rank};
    if (!coll_has_root(kind))
        return others;
    if (group->rank == task->coll.root)
        return starts_at_root(kind) == sending ? others : (struct peers){0, 0};
    return (struct peers){task->coll.root, starts_at_root(kind) != sending};
}

/* How many operands the caller reduces: those of the first so many members. */
static ALWAYS_INLINE rank_t pattern_operands(const struct task *task, enum coll_kind kind)
{
    if (coll_is_prefix(kind))
        return coll_operands(kind, task->group->size, task->group->rank);
    return pattern_peers(task, kind, false).count ? task->group->size : 0;
}

/* Whether all readers get the same bytes. */
static ALWAYS_INLINE bool pattern_is_multicast(enum coll_kind kind)
{
    return coll_kinds[kind].pattern != TO_ROOT &&
           (coll_kinds[kind].src == BLOCKS_WHOLE || coll_kinds[kind].src == BLOCKS_OWN);
}

/* The part of src that goes to a member; for the caller itself, the part that it keeps. */
static ALWAYS_INLINE struct block pattern_sent(const struct task *task, enum coll_kind kind, rank_t to)
{
    return collective_block(&task->coll, kind, SIDE_SRC, task->group->size, to);
}

/* The part of dst that a member's message fills, or for a reduction goes into. */
static ALWAYS_INLINE struct block pattern_received(const struct task *task, enum coll_kind kind, rank_t from)
{
    return collective_block(&task->coll, kind, SIDE_DST, task->group->size, from);
}

/* Whether both sides have a block for each member, so that in place the two are the same. */
static ALWAYS_INLINE bool pattern_swaps(enum coll_kind kind)
{
    return form_has_blocks(coll_kinds[kind].src) && form_has_blocks(coll_kinds[kind].dst);
}

/* Whether the caller has a block of its own to copy from src to dst. */
static ALWAYS_INLINE bool pattern_keeps_block(const struct task *task, enum coll_kind kind)
{
    if (coll_reduces(kind) || (!form_has_blocks(coll_kinds[kind].src) && !form_has_blocks(coll_kinds[kind].dst)))
        return false;
    return !coll_has_root(kind) || task->group->rank == task->coll.root;
}

/* Where that block goes. */
static ALWAYS_INLINE struct buffer pattern_own_place(const struct task *task, enum coll_kind kind)
{
    return buffer_at(task->coll.dst, pattern_received(task, kind, task->group->rank).offset);
}

#endif
