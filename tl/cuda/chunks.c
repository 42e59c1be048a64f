/* Runs the direct path on one stretch of the vector, or of every block, after another. */
#include "plan/builder.h"
#include "tl/cuda/direct.h"

static struct block *list_blocks(struct builder *b, enum side side)
{
    struct blocks blocks = plan_blocks(b, side);
    struct block *list = form_has_blocks(blocks.form) ? plan_list(b, b->size) : NULL;
    for (rank_t rank = 0; list && rank < b->size; rank++)
        list[rank] = blocks_at(&blocks, rank);
    return list;
}

/* The stretches of the blocks lie apart, so it takes the v form; a reduce_scatterv has no gaps, so that takes reduces.
 */
static void build(struct builder *b)
{
    const struct coll_traits *kind = &coll_kinds[b->coll->kind];
    struct subtask sub = {b->coll->kind, b->root, b->bytes, SRC, DST, .choice = {&cuda_direct}};
    struct blocks shares = plan_blocks(b, SIDE_SRC);
    for (rank_t root = 0; kind->src == BLOCKS_SHARES && root < b->size; root++)
        plan_subtask(b, b->group,
                     (struct subtask){COLL_REDUCE, root, blocks_at(&shares, root).bytes,
                                      place_of_block(b, SRC, &shares, root), DST, .choice = sub.choice});
    if (kind->src == BLOCKS_SHARES)
        return;
    sub.src_blocks = list_blocks(b, SIDE_SRC);
    sub.dst_blocks = list_blocks(b, SIDE_DST);
    if (sub.src_blocks || sub.dst_blocks)
        sub.kind++;
    plan_subtask(b, b->group, sub);
}

static_assert(COLL_ALLGATHERV == COLL_ALLGATHER + 1 && COLL_ALLTOALLV == COLL_ALLTOALL + 1 &&
                  COLL_GATHERV == COLL_GATHER + 1 && COLL_SCATTERV == COLL_SCATTER + 1,
              "each v form follows its plain one");

const struct algorithm cuda_chunks = PLAN("tl/cuda", "chunks", build);
