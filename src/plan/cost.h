/* Chooses among plans by their modelled time. */
#ifndef TUTTI_PLAN_COST_H
#define TUTTI_PLAN_COST_H

#include "plan/component.h"

enum { MAX_RADIX = 16, MOST_BLOCKS = 128, FLAT_WINDOW = 4 };

/* The figures that all ranks share. */
struct model {
    double latency;           /* seconds that a round takes besides its messages */
    double overhead;          /* seconds that a rank spends on a message */
    uint64_t bandwidth;       /* bytes a second, in each direction at once */
    uint64_t local_bandwidth; /* bytes a second, copied or reduced */
    uint64_t segment_size;
    uint64_t radix; /* or SETTING_AUTO */
};

/* One segment, as a cost formula sees it. */
struct workload {
    rank_t size, radix;
    double bytes;   /* of the vector, or of one block */
    double partial; /* the same elements in the accumulator type */
    enum coll_kind kind;
};

/* What one segment costs. */
struct cost {
    double rounds;   /* in the longest chain */
    double messages; /* that the busiest rank sends, or that it receives if those are more */
    double bytes;    /* likewise */
    double local;    /* bytes that it copies or reduces */
    double stages;   /* in a pipeline: how often the first segment causes that work, one rank after another */
};

/* How wide a segment is, in terms of the model's segment size S. */
enum cut {
    CUT_NEVER,    /* it needs no scratch, and gains nothing */
    CUT_MESSAGES, /* S */
    CUT_PIPELINE, /* S or less, so that the pipeline fills soon */
    CUT_RING,     /* S for each rank */
    CUT_SHARES,   /* the same up to a limit, since scratch holds the whole segment */
    CUT_BLOCKS,   /* S, or less when scratch could not hold so much of every block */
};

enum candidate_flags {
    HAS_RADIX = 1,
    IN_RANK_ORDER = 2,          /* it only ever combines the results of neighbouring ranks, the lower on the left */
    ALL_PAIRS = 4,              /* every rank talks to every other, although the collective does not require it */
    HAS_BLOCKS = 8,             /* it cuts a segment into blocks, and `radix` is their number */
    NO_PARTIALS = 16,           /* operands travel as they are, to where all are reduced at once */
    IN_TREE_ORDER = 32,         /* it keeps ORDER_TREE, if any radix is a power of two */
    IN_TREE_ORDER_IF_EVEN = 64, /* likewise, if the ranks are a multiple of the highest power of the radix among them */
    FOR_REPRODUCIBLE = 128,     /* other reductions, and two ranks, take it only by name */
};

struct candidate {
    struct algorithm algorithm;
    enum coll_kind kind;
    struct cost (*cost)(const struct workload *load);
    enum cut cut;
    unsigned flags;
    rank_t most_ranks; /* or 0 */
};

/* A scan of two ranks has no partial result, so its operands need not be widened. */
static inline bool scans_narrow(enum coll_kind kind, rank_t size)
{
    return coll_is_prefix(kind) && size == 2;
}

/* The modelled seconds with the best radix and segment size, which it puts in *choice. INFINITY if the candidate
 * cannot run this shape. */
double candidate_time(const struct candidate *candidate, const struct shape *shape, const struct model *model,
                      struct choice *choice);

#endif
