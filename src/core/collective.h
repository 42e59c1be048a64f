/* A collective as transports see it: bytes, ranks of a group, and no in-place cases but one. */
#ifndef TUTTI_CORE_COLLECTIVE_H
#define TUTTI_CORE_COLLECTIVE_H

#include "exec/exec.h"
#include "memory/buffer.h"

/* The bit numbers of ucc_coll_type_t. */
enum coll_kind {
    COLL_ALLGATHER,
    COLL_ALLGATHERV,
    COLL_ALLREDUCE,
    COLL_ALLTOALL,
    COLL_ALLTOALLV,
    COLL_BARRIER,
    COLL_BCAST,
    COLL_FANIN,
    COLL_FANOUT,
    COLL_GATHER,
    COLL_GATHERV,
    COLL_REDUCE,
    COLL_REDUCE_SCATTER,
    COLL_REDUCE_SCATTERV,
    COLL_SCATTER,
    COLL_SCATTERV,
    COLL_KINDS
};

extern const char *const coll_names[COLL_KINDS];

#define ROOTED_TYPES                                                                                                   \
    (UCC_COLL_TYPE_BCAST | UCC_COLL_TYPE_FANIN | UCC_COLL_TYPE_FANOUT | UCC_COLL_TYPE_GATHER | UCC_COLL_TYPE_GATHERV | \
     UCC_COLL_TYPE_REDUCE | UCC_COLL_TYPE_SCATTER | UCC_COLL_TYPE_SCATTERV)

static inline bool coll_has_root(enum coll_kind kind)
{
    return UCC_BIT(kind) & ROOTED_TYPES;
}

static inline bool coll_reduces(enum coll_kind kind)
{
    return UCC_BIT(kind) & (UCC_COLL_TYPE_ALLREDUCE | UCC_COLL_TYPE_REDUCE | UCC_COLL_TYPE_REDUCE_SCATTER |
                            UCC_COLL_TYPE_REDUCE_SCATTERV);
}

/* Whether every rank knows, from `bytes` alone, that there is nothing to do. */
static inline bool coll_is_empty(enum coll_kind kind, size_t bytes)
{
    return !bytes && UCC_BIT(kind) & (UCC_COLL_TYPE_ALLGATHER | UCC_COLL_TYPE_ALLREDUCE | UCC_COLL_TYPE_ALLTOALL |
                                      UCC_COLL_TYPE_BCAST | UCC_COLL_TYPE_GATHER | UCC_COLL_TYPE_REDUCE |
                                      UCC_COLL_TYPE_REDUCE_SCATTER | UCC_COLL_TYPE_SCATTER);
}

/* What this rank does until the collective ends. Ranks may differ in it. */
enum caller {
    CALLER_UNKNOWN,
    CALLER_WAITS,
    CALLER_OVERLAPS, /* it has other work, and will seldom call progress */
};

/* One rank's part of a buffer, in packed bytes. */
struct block {
    size_t offset, bytes;
};

/*
 * kind             bytes                src                        dst
 * allgather        one block            my block                   all blocks
 * allgatherv       sum of all blocks    my block                   dst_blocks
 * allreduce        the vector           the vector                 the vector
 * alltoall         one block            all blocks                 all blocks
 * alltoallv        0                    src_blocks                 dst_blocks
 * bcast            the message          the message, on every rank, in both
 * gather           one block            my block                   root: all blocks
 * gatherv          0                    my block, of own_bytes     root: dst_blocks
 * reduce           the vector           the vector                 root: the vector
 * reduce_scatter   the whole vector     the vector                 my block (see collective_share)
 * reduce_scatterv  the whole vector     src_blocks, without gaps   my block
 * scatter          one block            root: all blocks           my block
 * scatterv         0                    root: src_blocks           my block, of own_bytes
 *
 * In place, "my block" is the very place that it has among all blocks, and a vector's src is its dst: test with
 * buffer_same. An alltoall(v) in place has src and dst the same too, and so its blocks. Ranks may differ in that.
 * Apart from that overlap, src is never written.
 */
struct collective {
    enum coll_kind kind;
    rank_t root;
    size_t bytes; /* the same on all ranks */
    struct buffer src, dst;
    const struct reduction *reduction; /* NULL for the kinds that only move data */
    rank_t divisor;                    /* for the last fold or narrow: see struct reduction */
    enum caller caller;
    const struct block *src_blocks, *dst_blocks;
    size_t own_bytes;
};

/* Part `index` of `parts` of a vector. The first parts get one more element when it does not divide evenly. */
static inline struct block collective_share(size_t bytes, size_t element_size, rank_t parts, rank_t index)
{
    /* On some processors a 64-bit division takes three times as long. */
    size_t elements =
        bytes <= UINT32_MAX && element_size <= bytes ? (uint32_t)bytes / (uint32_t)element_size : bytes / element_size;
    size_t each = elements <= UINT32_MAX ? (uint32_t)elements / parts : elements / parts,
           extra = elements - each * parts;
    return (struct block){(each * index + min_size(index, extra)) * element_size,
                          (each + (index < extra)) * element_size};
}

#endif
