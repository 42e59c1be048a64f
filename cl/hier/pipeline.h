/* The engine of cl/hier. A collective is cut into segments, and each goes through the stages of a route: up to a
 * leader, across the hosts, and down again. A few strands carry segments at once, so that the node and the network
 * work together. A strand waits only for the same strand of the same collective on other ranks, and owns its
 * scratch, so no order of posting can deadlock them. */
#ifndef TUTTI_HIER_PIPELINE_H
#define TUTTI_HIER_PIPELINE_H

#include "cl/hier/hierarchy.h"

/* Only a strand's leader runs ACROSS. FINISH is local work. */
enum stage { STAGE_UP, STAGE_ACROSS, STAGE_DOWN, STAGE_FINISH, STAGES };

struct pipeline;

struct strand {
    struct task task; /* the stage that is running */
    struct pipeline *pipeline;
    size_t segment;
    char *scratch;
    struct block *blocks;
    rank_t leader; /* its index on this host */
    uint8_t number, next_stage;
    bool leads, running;
};

struct pipeline {
    struct task *parent;
    const struct collective *coll; /* the parent's */
    const struct seating *seating;
    const struct hierarchy *hierarchy;
    const struct route *route;

    /* Set by the route's `measure`. */
    size_t segments;                     /* the same on all ranks */
    size_t total;                        /* the bytes of all segments together, likewise */
    size_t scratch_bytes, block_count;   /* for each strand */
    size_t common_bytes;                 /* scratch for all of them */
    const struct reduction *accumulator; /* for partial results: the collective's reduction, or its wide form */

    char *common;
    size_t footprint;
    unsigned strand_count, unfinished;
    bool cancelled;
    struct strand strands[];
};

struct route {
    struct algorithm algorithm;
    enum coll_kind across;                     /* what the lanes run */
    void (*measure)(struct pipeline *cut);     /* may be NULL: one segment, and no scratch */
    void (*stages[STAGES])(struct strand *at); /* each starts at most one sub-task; may be NULL */
};

ucc_status_t pipeline_start(struct task *task);
ucc_status_t pipeline_cancel(struct task *task);
void pipeline_visit_awaited(struct task *task, peer_visitor visit, void *argument);

#define PIPELINED(name)                                                                                                \
    {                                                                                                                  \
        "cl/hier", name, pipeline_start, pipeline_cancel, pipeline_visit_awaited                                       \
    }

extern const struct route hier_allreduce, hier_reduce, hier_bcast, hier_barrier, hier_fanin, hier_fanout,
    hier_allgather, hier_reduce_scatter, hier_alltoall, hier_alltoallv;

/* Ways for a stage to start its sub-task. */
void run_on_node(struct strand *strand, const struct collective *coll);
void run_on_lane(struct strand *strand, const struct collective *coll);
/* On the parent's own group; a NULL route means the best transport. */
void run_on_all(struct strand *strand, const struct collective *coll, const struct route *route);

/* In STAGE_FINISH: whether all other segments have ended on this rank. */
static inline bool strand_is_last(const struct strand *strand)
{
    const struct pipeline *pipeline = strand->pipeline;
    return pipeline->unfinished == 1 && strand->segment + pipeline->strand_count >= pipeline->segments;
}

/* Two for each lane: while one of them is on the node, the other can be on the network. */
static inline unsigned pipeline_window(const struct seating *seating)
{
    return 2 * (unsigned)max_size(seating->lanes, 2);
}

#endif
