#ifndef TUTTI_CL_HIER_SUBTREES_H
#define TUTTI_CL_HIER_SUBTREES_H

#include "plan/builder.h"

/* The results of the largest subtrees of the first `ranks` ranks, in a row and in rank order. There is one for each bit
 * of that number, and they cannot be combined before it is known what follows them. */
struct subtrees {
    struct place row;
    rank_t ranks;
    size_t bytes; /* of one */
};

static inline size_t subtrees_bytes(const struct subtrees *self)
{
    return (size_t)__builtin_popcount(self->ranks) * self->bytes;
}

/* Empty, with room to grow to `ranks`. */
static inline struct subtrees subtrees_plan(struct builder *b, rank_t ranks, size_t bytes)
{
    return (struct subtrees){plan_partials(b, ceil_log(ranks, 2) * bytes), 0, bytes};
}

/* Takes in the result of the next `ranks` ranks, a subtree whose size is a power of two. */
void subtrees_append(struct builder *b, struct subtrees *self, struct place sum, rank_t ranks);

/* The final result of these ranks and, with `has_last`, of the subtree after them. It may overwrite `last`. */
void subtrees_conclude(struct builder *b, const struct subtrees *self, struct place to, struct place last,
                       bool has_last);

#endif
