/* A collective as algorithms see it: bytes, ranks of a group, and no in-place cases but one. */
#ifndef TUTTI_COLLECTIVE_COLLECTIVE_H
#define TUTTI_COLLECTIVE_COLLECTIVE_H

#include "collective/blocks.h"
#include "exec/exec.h"
#include "memory/buffer.h"

/* What this rank does until the collective ends. Ranks may differ in it. */
enum caller {
    CALLER_UNKNOWN,
    CALLER_WAITS,
    CALLER_OVERLAPS, /* it has other work, and will seldom call progress */
};

/* kinds.h says what each side holds. A bcast has its message in both, on every rank.
 *
 * In place, a rank's own block is the very place that it has among all blocks, and a vector's src is its dst: test
 * with buffer_same. An alltoall(v) in place has src and dst the same too, and so its blocks. Ranks may differ in that.
 * Apart from that overlap, src is never written. */
struct collective {
    enum coll_kind kind;
    rank_t root;
    size_t bytes; /* the same on all ranks: one of equal blocks, the whole vector, the sum of shared counts, or 0 */
    struct buffer src, dst;
    const struct reduction *reduction; /* NULL for the kinds that only move data */
    rank_t divisor;                    /* for the last fold or narrow: see struct reduction */
    enum caller caller;
    const struct block *src_blocks, *dst_blocks; /* of a side with counts, on a rank that has that side */
    size_t own_bytes;
};

enum side { SIDE_SRC, SIDE_DST };

/* `kind` is the collective's own: it is passed so that it can be a constant. */
static ALWAYS_INLINE struct blocks collective_blocks(const struct collective *coll, enum coll_kind kind, enum side side,
                                                     rank_t size)
{
    enum block_form form = side == SIDE_SRC ? coll_kinds[kind].src : coll_kinds[kind].dst;
    size_t bytes = form == BLOCKS_NONE ? 0 : form == BLOCKS_OWN ? coll->own_bytes : coll->bytes;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only reductions have shares
    size_t element_size = form == BLOCKS_SHARES ? coll->reduction->element_size : 1;
    return (struct blocks){form, size, side == SIDE_SRC ? coll->src_blocks : coll->dst_blocks, bytes, element_size};
}

/* The part of src that is for `peer`, or the part of dst that is from it, given that there is one. */
static ALWAYS_INLINE struct block collective_block(const struct collective *coll, enum coll_kind kind, enum side side,
                                                   rank_t size, rank_t peer)
{
    struct blocks blocks = collective_blocks(coll, kind, side, size);
    return blocks_at(&blocks, peer);
}

/* The same for any peer of `rank`: empty where the two exchange nothing. */
static inline struct block collective_exchanged(const struct collective *coll, enum side side, rank_t size, rank_t rank,
                                                rank_t peer)
{
    bool exists = side == SIDE_SRC ? coll_reaches(coll->kind, coll->root, rank, peer)
                                   : coll_reaches(coll->kind, coll->root, peer, rank);
    struct block none = {0, 0};
    return exists ? collective_block(coll, coll->kind, side, size, peer) : none;
}

/* In place, a block that arrives may overwrite one that has yet to be sent. */
static inline bool collective_overwrites_blocks(const struct collective *coll)
{
    return form_has_blocks(coll_kinds[coll->kind].src) && form_has_blocks(coll_kinds[coll->kind].dst) &&
           buffer_same(coll->src, coll->dst);
}

#endif
