#include "cl/basic/basic.h"

/* Each ends with an algorithm that has no name. Where two cost the same, the earlier one is chosen. */
extern const struct candidate linear_algorithms[], alltoall_algorithms[], exchange_algorithms[], tree_algorithms[],
    ring_algorithms[], pipeline_algorithms[], circulant_algorithms[], direct_algorithms[], scan_algorithms[],
    scheduled_algorithms[], aligned_algorithms[];

static const struct candidate *const tables[] = {
    linear_algorithms, alltoall_algorithms,  exchange_algorithms,  tree_algorithms,
    ring_algorithms,   pipeline_algorithms,  circulant_algorithms, direct_algorithms,
    scan_algorithms,   scheduled_algorithms, aligned_algorithms,
};

const struct candidate *catalogue_at(enum coll_kind kind, unsigned index)
{
    for (size_t i = 0; i < ARRAY_LENGTH(tables); i++) {
        for (const struct candidate *candidate = tables[i]; candidate->algorithm.name; candidate++) {
            if (candidate->kind == kind && !index--)
                return candidate;
        }
    }
    return NULL;
}

const struct alias aliases[] = {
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
    {.theirs = NULL},
};
