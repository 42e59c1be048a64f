/* What the files for one host share. */
#ifndef TUTTI_CL_BASIC_HOST_H
#define TUTTI_CL_BASIC_HOST_H

#include "cl/basic/host_tree.h"
#include "plan/builder.h"

/* The vector, or all blocks together. */
static inline size_t host_whole_bytes(enum coll_kind kind, size_t bytes, rank_t size)
{
    return coll_counts_one_block(kind) ? bytes * size : bytes;
}

/* The group's tree for this collective. NULL, with the plan abandoned, when memory is short. */
const struct host_tree *host_tree_of(struct builder *b);

void host_build_tree(struct builder *b);

#endif
