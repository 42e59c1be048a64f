/* The one table of collectives. Other code asks it what a kind is, and so serves a new kind unchanged. */
#ifndef TUTTI_COLLECTIVE_KINDS_H
#define TUTTI_COLLECTIVE_KINDS_H

#include "util/base.h"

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
    COLL_SCAN,
    COLL_EXSCAN,
    COLL_NEIGHBOR_ALLTOALLV,
    COLL_KINDS
};

/* Whose data, or whose arrival, reaches whom: see coll_reaches. Along edges only the group knows, and a block is an
 * edge's and not a rank's. */
enum coll_pattern { TO_ROOT, FROM_ROOT, ALL_TO_ALL, TO_SELF_AND_HIGHER, TO_HIGHER, ALONG_EDGES };

/* What a source holds for each reader, or a destination from each sender. */
enum block_form {
    BLOCKS_NONE,
    BLOCKS_WHOLE,  /* one block of `bytes`, the same for all */
    BLOCKS_OWN,    /* likewise, of `own_bytes` */
    BLOCKS_EQUAL,  /* a block of `bytes` for each rank */
    BLOCKS_SHARES, /* `bytes`, shared out in whole elements */
    BLOCKS_LISTED, /* by counts and displacements */
    BLOCKS_PACKED, /* by counts, with no gaps */
};

struct coll_traits {
    enum coll_pattern pattern;
    enum block_form src, dst;
    bool reduces;
    char name[19];
};

/* In the header, so that all this folds away where the kind is a constant. */
static const struct coll_traits coll_kinds[COLL_KINDS] = {
    {ALL_TO_ALL, BLOCKS_WHOLE, BLOCKS_EQUAL, false, "allgather"},
    {ALL_TO_ALL, BLOCKS_OWN, BLOCKS_LISTED, false, "allgatherv"},
    {ALL_TO_ALL, BLOCKS_WHOLE, BLOCKS_WHOLE, true, "allreduce"},
    {ALL_TO_ALL, BLOCKS_EQUAL, BLOCKS_EQUAL, false, "alltoall"},
    {ALL_TO_ALL, BLOCKS_LISTED, BLOCKS_LISTED, false, "alltoallv"},
    {ALL_TO_ALL, BLOCKS_NONE, BLOCKS_NONE, false, "barrier"},
    {FROM_ROOT, BLOCKS_WHOLE, BLOCKS_WHOLE, false, "bcast"},
    {TO_ROOT, BLOCKS_NONE, BLOCKS_NONE, false, "fanin"},
    {FROM_ROOT, BLOCKS_NONE, BLOCKS_NONE, false, "fanout"},
    {TO_ROOT, BLOCKS_WHOLE, BLOCKS_EQUAL, false, "gather"},
    {TO_ROOT, BLOCKS_OWN, BLOCKS_LISTED, false, "gatherv"},
    {TO_ROOT, BLOCKS_WHOLE, BLOCKS_WHOLE, true, "reduce"},
    {ALL_TO_ALL, BLOCKS_SHARES, BLOCKS_OWN, true, "reduce_scatter"},
    {ALL_TO_ALL, BLOCKS_PACKED, BLOCKS_OWN, true, "reduce_scatterv"},
    {FROM_ROOT, BLOCKS_EQUAL, BLOCKS_WHOLE, false, "scatter"},
    {FROM_ROOT, BLOCKS_LISTED, BLOCKS_OWN, false, "scatterv"},
    {TO_SELF_AND_HIGHER, BLOCKS_WHOLE, BLOCKS_WHOLE, true, "scan"},
    {TO_HIGHER, BLOCKS_WHOLE, BLOCKS_WHOLE, true, "exscan"},
    {ALONG_EDGES, BLOCKS_LISTED, BLOCKS_LISTED, false, "neighbor_alltoallv"},
};

static ALWAYS_INLINE bool coll_reaches(enum coll_kind kind, rank_t root, rank_t from, rank_t to)
{
    switch (coll_kinds[kind].pattern) {
    case TO_ROOT: return to == root;
    case FROM_ROOT: return from == root;
    case TO_SELF_AND_HIGHER: return from <= to;
    case TO_HIGHER: return from < to;
    case ALONG_EDGES: return false;
    default: return true;
    }
}

/* How many operands this rank's result of a reduction has. */
static inline rank_t coll_operands(enum coll_kind kind, rank_t size, rank_t rank)
{
    return coll_kinds[kind].pattern <= ALL_TO_ALL ? size : rank + coll_reaches(kind, 0, rank, rank);
}

static ALWAYS_INLINE const char *coll_name(enum coll_kind kind)
{
    return coll_kinds[kind].name;
}

static ALWAYS_INLINE bool coll_has_root(enum coll_kind kind)
{
    return coll_kinds[kind].pattern <= FROM_ROOT;
}

/* A bit for each such kind. It folds to a constant, which is quicker to test than the table. */
static ALWAYS_INLINE unsigned coll_rooted_types(void)
{
    unsigned types = 0;
#pragma GCC unroll 32
    for (unsigned kind = 0; kind < COLL_KINDS; kind++)
        types |= (unsigned)coll_has_root((enum coll_kind)kind) << kind;
    return types;
}

/* Whether every rank waits for every other. */
static ALWAYS_INLINE bool coll_is_mutual(enum coll_kind kind)
{
    return coll_kinds[kind].pattern == ALL_TO_ALL;
}

static ALWAYS_INLINE bool coll_is_prefix(enum coll_kind kind)
{
    return coll_kinds[kind].pattern == TO_SELF_AND_HIGHER || coll_kinds[kind].pattern == TO_HIGHER;
}

static ALWAYS_INLINE bool coll_has_edges(enum coll_kind kind)
{
    return coll_kinds[kind].pattern == ALONG_EDGES;
}

static ALWAYS_INLINE bool coll_reduces(enum coll_kind kind)
{
    return coll_kinds[kind].reduces;
}

/* Whether a side has a block of its own for each rank. */
static ALWAYS_INLINE bool form_has_blocks(enum block_form form)
{
    return form >= BLOCKS_EQUAL;
}

static ALWAYS_INLINE bool form_has_counts(enum block_form form)
{
    return form >= BLOCKS_LISTED;
}

/* Whether it is a v collective. */
static ALWAYS_INLINE bool coll_has_counts(enum coll_kind kind)
{
    return form_has_counts(coll_kinds[kind].src) || form_has_counts(coll_kinds[kind].dst);
}

/* Whether every rank has the same counts, so that `bytes` is their sum. */
static ALWAYS_INLINE bool coll_shares_counts(enum coll_kind kind)
{
    return !coll_has_root(kind) && form_has_counts(coll_kinds[kind].src) != form_has_counts(coll_kinds[kind].dst);
}

/* Whether `bytes` is that of one of the equal blocks. */
static ALWAYS_INLINE bool coll_counts_one_block(enum coll_kind kind)
{
    return coll_kinds[kind].src == BLOCKS_EQUAL || coll_kinds[kind].dst == BLOCKS_EQUAL;
}

/* Whether `bytes` is always 0: it moves no data, or no amount that all ranks know. */
static ALWAYS_INLINE bool coll_is_unsized(enum coll_kind kind)
{
    return coll_kinds[kind].src == BLOCKS_NONE || (coll_has_counts(kind) && !coll_shares_counts(kind));
}

/* Whether every rank knows, from `bytes` alone, that there is nothing to do. */
static ALWAYS_INLINE bool coll_is_empty(enum coll_kind kind, size_t bytes)
{
    return !bytes && coll_kinds[kind].src != BLOCKS_NONE && !coll_has_counts(kind);
}

#endif
