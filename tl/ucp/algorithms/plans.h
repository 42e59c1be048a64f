/* Each algorithm is a function that builds its plan, and one that gives its cost. table.c pairs them.
 * In the comments p is the number of ranks, k the radix, and n the bytes of the vector or of one block. */
#ifndef TUTTI_TL_UCP_ALGORITHMS_PLANS_H
#define TUTTI_TL_UCP_ALGORITHMS_PLANS_H

#include "plan/layout.h"
#include "select/tuning.h"

extern const struct catalogue ucp_catalogue;

const struct model *ucp_model(const struct config *config);

/* The most peers that a rank sends to at once, where it has something for all of them. */
enum { WINDOW = 16 };

/* What a copy costs besides its bytes, as so many bytes. */
enum { COPY_STEP_BYTES = 128 };

typedef void plan_builder(struct builder *b);
typedef struct cost cost_formula(const struct job *job);

plan_builder tree_barrier, tree_bcast, tree_reduce, tree_fanin, tree_gather, tree_scatter;
cost_formula tree_barrier_cost, tree_bcast_cost, tree_reduce_cost, tree_blocks_cost;

plan_builder exchange_allreduce, dissemination_barrier;
cost_formula exchange_allreduce_cost, dissemination_barrier_cost;

plan_builder circulant_allgather, bruck_allgather, circulant_reduce_scatter, circulant_allreduce, circulant_reduce,
    circulant_bcast;
cost_formula circulant_allgather_cost, bruck_allgather_cost, circulant_reduce_scatter_cost, circulant_allreduce_cost,
    circulant_reduce_cost, circulant_bcast_cost;

plan_builder ring_allgather, ring_reduce_scatter, ring_allreduce;
cost_formula ring_allgather_cost, ring_reduce_scatter_cost, ring_allreduce_cost;

plan_builder linear_allgather, linear_gather, linear_scatter, direct_reduce_scatter, direct_allreduce, direct_reduce;
cost_formula linear_cost, direct_reduce_scatter_cost, direct_allreduce_cost, direct_reduce_cost;

plan_builder chain_bcast, chain_reduce, double_tree_bcast, double_tree_reduce;
cost_formula chain_bcast_cost, chain_reduce_cost, double_tree_bcast_cost, double_tree_reduce_cost;

plan_builder pairwise_alltoall, bruck_alltoall, bruck_alltoallv;
cost_formula pairwise_alltoall_cost, bruck_alltoall_cost, bruck_alltoallv_cost;

/* The parts that other algorithms are built from. */

/* How many ranks, from this one on, lie in its subtree; all of them for the root. */
rank_t tree_subtree_size(const struct builder *b, rank_t rank);

/* Hands each rank its subtree's blocks. `held` has them without gaps, and at the root has all blocks. */
void tree_scatter_blocks(struct builder *b, const struct layout *layout, struct place held);

/* Reduces this rank's block of SRC over all ranks, into `result`. */
typedef void block_reducer(struct builder *b, const struct layout *layout, struct place result);

/* Reduces a share of the vector on each rank, and then collects the shares: up a tree, or everywhere. */
void reduce_by_shares(struct builder *b, block_reducer *reduce);
void allreduce_by_shares(struct builder *b, block_reducer *reduce);
struct cost reduce_by_shares_cost(const struct job *job, cost_formula *reduce);

static inline unsigned ceil_log(rank_t size, rank_t radix)
{
    unsigned levels = 0;
    for (size_t span = 1; span < size; span *= radix)
        levels++;
    return levels;
}

/* The job of one rank's share of a vector. */
static inline struct job job_of_share(const struct job *job)
{
    return (struct job){job->size, job->radix, job->bytes / job->size, job->partial / job->size};
}

/* The cost of reducing a share of the vector on each rank, and then of collecting the shares. */
static inline struct cost cost_by_shares(const struct job *job, cost_formula *reduce, cost_formula *collect)
{
    struct job share = job_of_share(job);
    struct cost first = reduce(&share), second = collect(&share);
    /* The shares are reduced into their places, so nothing is copied. */
    return (struct cost){first.rounds + second.rounds, first.messages + second.messages, first.bytes + second.bytes,
                         first.local, 0};
}

#endif
