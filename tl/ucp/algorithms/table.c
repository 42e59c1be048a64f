/* Every algorithm of tl/ucp. Where two cost the same, the earlier one is chosen. */
#include "plan/cache.h"
#include "plan/executor.h"
#include "tl/ucp/algorithms/algorithms.h"
#include "tl/ucp/algorithms/plans.h"

static ucc_status_t start(struct task *task)
{
    return executor_start(task, &ucp_link, &task->group->tl_state[TL_UCP]);
}

void ucp_forget_group(struct group *group)
{
    plan_cache_destroy(&group->tl_state[TL_UCP], group->pool);
}

/* clang-format off */
#define RECIPE(name, ...) {{"tl/ucp", name, start, executor_cancel, executor_visit_awaited}, __VA_ARGS__}

static const struct candidate candidates[] = {
    {RECIPE("linear", linear_allgather),            COLL_ALLGATHER, linear_cost, CUT_NEVER, ALL_PAIRS},
    {RECIPE("ring", ring_allgather),                COLL_ALLGATHER, ring_allgather_cost, CUT_NEVER},
    {RECIPE("circulant", circulant_allgather),      COLL_ALLGATHER, circulant_allgather_cost, CUT_NEVER},
    {RECIPE("bruck", bruck_allgather),              COLL_ALLGATHER, bruck_allgather_cost, CUT_BLOCKS},

    {RECIPE("linear", linear_allgather),            COLL_ALLGATHERV, linear_cost, CUT_NEVER, ALL_PAIRS},
    {RECIPE("ring", ring_allgather),                COLL_ALLGATHERV, ring_allgather_cost, CUT_MESSAGES},
    {RECIPE("bruck", bruck_allgather),              COLL_ALLGATHERV, bruck_allgather_cost, CUT_BLOCKS},

    {RECIPE("knomial", exchange_allreduce),         COLL_ALLREDUCE, exchange_allreduce_cost, CUT_MESSAGES,
                                                    HAS_RADIX | IN_RANK_ORDER},
    {RECIPE("ring", ring_allreduce),                COLL_ALLREDUCE, ring_allreduce_cost, CUT_RING},
    {RECIPE("circulant", circulant_allreduce),      COLL_ALLREDUCE, circulant_allreduce_cost, CUT_SHARES},
    {RECIPE("direct", direct_allreduce),            COLL_ALLREDUCE, direct_allreduce_cost, CUT_SHARES,
                                                    IN_RANK_ORDER | ALL_PAIRS},

    {RECIPE("pairwise", pairwise_alltoall),         COLL_ALLTOALL, pairwise_alltoall_cost, CUT_MESSAGES},
    {RECIPE("bruck", bruck_alltoall),               COLL_ALLTOALL, bruck_alltoall_cost, CUT_BLOCKS},

    {RECIPE("pairwise", pairwise_alltoall),         COLL_ALLTOALLV, pairwise_alltoall_cost, CUT_MESSAGES},
    {RECIPE("bruck", bruck_alltoallv),              COLL_ALLTOALLV, bruck_alltoallv_cost, CUT_MESSAGES},

    {RECIPE("dissemination", dissemination_barrier), COLL_BARRIER, dissemination_barrier_cost, CUT_NEVER, HAS_RADIX},
    {RECIPE("knomial", tree_barrier),               COLL_BARRIER, tree_barrier_cost, CUT_NEVER, HAS_RADIX},

    {RECIPE("knomial", tree_bcast),                 COLL_BCAST, tree_bcast_cost, CUT_NEVER, HAS_RADIX},
    {RECIPE("sag_knomial", circulant_bcast),        COLL_BCAST, circulant_bcast_cost, CUT_NEVER},
    {RECIPE("chain", chain_bcast),                  COLL_BCAST, chain_bcast_cost, CUT_PIPELINE},
    {RECIPE("dbt", double_tree_bcast, true),        COLL_BCAST, double_tree_bcast_cost, CUT_PIPELINE},

    {RECIPE("knomial", tree_fanin),                 COLL_FANIN, tree_bcast_cost, CUT_NEVER, HAS_RADIX},
    {RECIPE("knomial", tree_bcast),                 COLL_FANOUT, tree_bcast_cost, CUT_NEVER, HAS_RADIX},

    {RECIPE("linear", linear_gather),               COLL_GATHER, linear_cost, CUT_NEVER},
    {RECIPE("knomial", tree_gather),                COLL_GATHER, tree_blocks_cost, CUT_BLOCKS, HAS_RADIX},
    {RECIPE("linear", linear_gather),               COLL_GATHERV, linear_cost, CUT_NEVER},

    {RECIPE("knomial", tree_reduce),                COLL_REDUCE, tree_reduce_cost, CUT_MESSAGES,
                                                    HAS_RADIX | IN_RANK_ORDER},
    {RECIPE("chain", chain_reduce),                 COLL_REDUCE, chain_reduce_cost, CUT_PIPELINE},
    {RECIPE("dbt", double_tree_reduce, true),       COLL_REDUCE, double_tree_reduce_cost, CUT_PIPELINE},
    {RECIPE("srg", circulant_reduce),               COLL_REDUCE, circulant_reduce_cost, CUT_SHARES},
    {RECIPE("direct", direct_reduce),               COLL_REDUCE, direct_reduce_cost, CUT_SHARES,
                                                    IN_RANK_ORDER | ALL_PAIRS},

    {RECIPE("ring", ring_reduce_scatter),           COLL_REDUCE_SCATTER, ring_reduce_scatter_cost, CUT_MESSAGES},
    {RECIPE("circulant", circulant_reduce_scatter), COLL_REDUCE_SCATTER, circulant_reduce_scatter_cost, CUT_BLOCKS},
    {RECIPE("direct", direct_reduce_scatter),       COLL_REDUCE_SCATTER, direct_reduce_scatter_cost, CUT_BLOCKS,
                                                    IN_RANK_ORDER | ALL_PAIRS},

    {RECIPE("ring", ring_reduce_scatter),           COLL_REDUCE_SCATTERV, ring_reduce_scatter_cost, CUT_MESSAGES},
    {RECIPE("circulant", circulant_reduce_scatter), COLL_REDUCE_SCATTERV, circulant_reduce_scatter_cost, CUT_BLOCKS},
    {RECIPE("direct", direct_reduce_scatter),       COLL_REDUCE_SCATTERV, direct_reduce_scatter_cost, CUT_BLOCKS,
                                                    IN_RANK_ORDER | ALL_PAIRS},

    {RECIPE("linear", linear_scatter),              COLL_SCATTER, linear_cost, CUT_NEVER},
    {RECIPE("knomial", tree_scatter),               COLL_SCATTER, tree_blocks_cost, CUT_BLOCKS, HAS_RADIX},
    {RECIPE("linear", linear_scatter),              COLL_SCATTERV, linear_cost, CUT_NEVER},
};
/* clang-format on */

static const struct alias aliases[] = {
    {COLL_ALLGATHER, "knomial", "circulant"},
    {COLL_ALLGATHER, "ring", "ring"},
    {COLL_ALLGATHER, "neighbor", "ring"},
    {COLL_ALLGATHER, "bruck", "bruck"},
    {COLL_ALLGATHER, "sparbit", "circulant"},
    {COLL_ALLGATHER, "linear", "linear"},
    {COLL_ALLGATHER, "batched", "linear"},
    {COLL_ALLGATHERV, "ring", "ring"},
    {COLL_ALLGATHERV, "knomial", "bruck"},
    {COLL_ALLREDUCE, "knomial", "knomial"},
    {COLL_ALLREDUCE, "sra_knomial", "circulant"},
    {COLL_ALLREDUCE, "sliding_window", "direct"},
    {COLL_ALLREDUCE, "dbt", "circulant"},
    {COLL_ALLREDUCE, "ring", "ring"},
    {COLL_ALLTOALL, "pairwise", "pairwise"},
    {COLL_ALLTOALL, "bruck", "bruck"},
    {COLL_ALLTOALL, "onesided", "pairwise"},
    {COLL_ALLTOALLV, "pairwise", "pairwise"},
    {COLL_ALLTOALLV, "hybrid", "bruck"},
    {COLL_ALLTOALLV, "onesided", "pairwise"},
    {COLL_BARRIER, "knomial", "knomial"},
    {COLL_BCAST, "knomial", "knomial"},
    {COLL_BCAST, "sag_knomial", "sag_knomial"},
    {COLL_BCAST, "dbt", "dbt"},
    {COLL_FANIN, "knomial", "knomial"},
    {COLL_FANOUT, "knomial", "knomial"},
    {COLL_GATHER, "knomial", "knomial"},
    {COLL_GATHERV, "linear", "linear"},
    {COLL_REDUCE, "knomial", "knomial"},
    {COLL_REDUCE, "dbt", "dbt"},
    {COLL_REDUCE, "srg", "srg"},
    {COLL_REDUCE_SCATTER, "ring", "ring"},
    {COLL_REDUCE_SCATTER, "knomial", "circulant"},
    {COLL_REDUCE_SCATTERV, "ring", "ring"},
    {COLL_SCATTER, "knomial", "knomial"},
    {COLL_SCATTERV, "linear", "linear"},
};

const struct catalogue ucp_catalogue = {
    "UCC_TL_UCP_TUNE", SCORE_UCP, candidates, ARRAY_LENGTH(candidates), aliases, ARRAY_LENGTH(aliases),
};

const struct algorithm *ucp_algorithm_at(enum coll_kind kind, unsigned index)
{
    const struct candidate *candidate = catalogue_at(&ucp_catalogue, kind, index);
    return candidate ? &candidate->recipe.algorithm : NULL;
}
