/* The flat algorithms. Each is a function that builds its plan, one that gives its cost, and a row in its file's table.
 * In the comments p is the number of ranks, k the radix, and n the bytes of the vector or of one block. */
#ifndef TUTTI_CL_BASIC_PLANS_H
#define TUTTI_CL_BASIC_PLANS_H

#include "plan/builder.h"
#include "plan/cost.h"

/* They run over any link, and go by the name that UCC's settings have for them. */
#define FLAT(...) PLAN("tl/ucp", __VA_ARGS__)

/* The most peers that a rank sends to at once, where it has something for all of them. */
enum { PEER_WINDOW = 16 };

/* Ends a round before peer number `distance`, counted from 1, if the window is full. */
static inline void make_room(struct builder *b, rank_t distance)
{
    if ((distance - 1) % PEER_WINDOW == 0)
        plan_wait(b);
}

/* The order in which to serve `count` peers, counted from 0. Each window takes them from all round the circle, so that
 * the network is not idle while a rank serves its own host. */
static inline rank_t spread_turn(rank_t turn, rank_t count)
{
    rank_t whole = count / PEER_WINDOW;
    return turn < whole * PEER_WINDOW ? turn % PEER_WINDOW * whole + turn / PEER_WINDOW : turn;
}

enum { ALL_AT_ONCE = IN_RANK_ORDER | NO_PARTIALS | ALL_PAIRS, UP_THE_TREE = IN_RANK_ORDER | IN_TREE_ORDER };

/* What a copy costs besides its bytes, as so many bytes. */
enum { COPY_STEP_BYTES = 128 };

typedef struct cost cost_formula(const struct workload *load);

/* The parts that other algorithms are built from. */

cost_formula linear_cost, tree_bcast_cost, tree_blocks_cost, circulant_allgather_cost;

/* `order` lists the ranks round the circle, with this one at `position`; or is NULL. */
void bruck_alltoall_in_order(struct builder *b, const rank_t *order, rank_t position);

/* How many ranks, from this one on, lie in its subtree; all of them for the root. */
rank_t tree_subtree_size(const struct builder *b, rank_t rank);

/* Hands each rank its subtree's blocks. `held` has them without gaps, and at the root has all blocks. */
void tree_scatter_blocks(struct builder *b, const struct blocks *blocks, struct place held);

/* Reduces this rank's block of SRC over all ranks, into `result`. */
typedef void block_reducer(struct builder *b, const struct blocks *blocks, struct place result);

/* Reduces a block on each rank, and collects the blocks up a tree. */
void tree_gather_reduced(struct builder *b, const struct blocks *blocks, block_reducer *reduce);

/* That is all of a reduce_scatter(v). A reduce or an allreduce shares its vector out, and then collects the shares. */
void reduce_by_blocks(struct builder *b, block_reducer *reduce);
struct cost cost_by_blocks(const struct workload *load, cost_formula *reduce, cost_formula *allgather);

#endif
