/* The collectives of one vector, or of none: allreduce, reduce, bcast, barrier, fanin and fanout. */
#include "cl/hier/segment.h"

static struct block my_slice(const struct strand *strand)
{
    return segment_slice(strand, (struct block){0, strand->pipeline->coll->bytes});
}

static struct seat root_seat(const struct strand *strand)
{
    return strand->pipeline->seating->seats[strand->pipeline->coll->root];
}

static bool on_root_host(const struct strand *strand)
{
    return root_seat(strand).host == strand->pipeline->hierarchy->me.host;
}

/* The root's host spreads the segment first, and the others once their leader has it. Also for fanout. */

static struct collective spreading(const struct strand *strand, rank_t root)
{
    const struct collective *coll = strand->pipeline->coll;
    struct block slice = my_slice(strand);
    struct buffer message = buffer_at(coll->dst, slice.offset);
    return (struct collective){coll->kind == COLL_FANOUT ? COLL_FANOUT : COLL_BCAST, root, slice.bytes, message,
                               message};
}

static void spread_on_node(struct strand *strand, rank_t root)
{
    struct collective coll = spreading(strand, root);
    run_on_node(strand, &coll);
}

static void bcast_measure(struct pipeline *cut)
{
    segment_measure(cut, cut->coll->bytes, 1);
    cut->scratch_bytes = 0;
}

static void bcast_up(struct strand *strand)
{
    if (on_root_host(strand))
        spread_on_node(strand, root_seat(strand).index);
}

static void bcast_across(struct strand *strand)
{
    struct collective coll = spreading(strand, root_seat(strand).host);
    run_on_lane(strand, &coll);
}

static void bcast_down(struct strand *strand)
{
    if (!on_root_host(strand))
        spread_on_node(strand, strand->leader);
}

const struct route hier_bcast = {
    PIPELINED("two_level"),
    COLL_BCAST,
    bcast_measure,
    {bcast_up, bcast_across, bcast_down},
};
const struct route hier_fanout = {
    PIPELINED("two_level"),
    COLL_FANOUT,
    NULL,
    {bcast_up, bcast_across, bcast_down},
};

/* Each leader reduces its host's segment in scratch, and the lane reduces those. */

static void reduce_measure(struct pipeline *cut)
{
    segment_measure(cut, cut->coll->bytes, 1);
    if (cut->coll->kind == COLL_REDUCE)
        cut->block_count = seating_width(cut->seating, cut->hierarchy->me.host);
}

static void reduce_up(struct strand *strand)
{
    const struct pipeline *pipeline = strand->pipeline;
    struct block slice = my_slice(strand);
    struct buffer mine = buffer_at(pipeline->coll->src, slice.offset), partial = buffer_plain(strand->scratch);
    if (segment_is_wide(pipeline)) {
        segment_load(pipeline, strand->scratch, mine, slice.bytes);
        mine = partial;
    }
    run_on_node(strand, &(struct collective){COLL_REDUCE, strand->leader, segment_widened(pipeline, slice.bytes), mine,
                                             partial, pipeline->accumulator, 1});
}

/* Where a leader puts the finished segment: in its own destination, if it has one. */
static struct buffer result_place(const struct strand *strand)
{
    const struct pipeline *pipeline = strand->pipeline;
    if (pipeline->coll->kind == COLL_REDUCE && pipeline->coll->root != pipeline->parent->group->rank)
        return buffer_plain(strand->scratch);
    return buffer_at(pipeline->coll->dst, my_slice(strand).offset);
}

static void reduce_across(struct strand *strand)
{
    const struct pipeline *pipeline = strand->pipeline;
    enum coll_kind kind = pipeline->coll->kind;
    struct buffer partial = buffer_plain(strand->scratch);
    run_on_lane(strand, &(struct collective){kind, kind == COLL_REDUCE ? root_seat(strand).host : 0,
                                             segment_widened(pipeline, my_slice(strand).bytes), partial,
                                             segment_is_wide(pipeline) ? partial : result_place(strand),
                                             pipeline->accumulator, segment_lane_divisor(pipeline)});
}

static void narrow_result(const struct strand *strand)
{
    if (strand->leads && segment_is_wide(strand->pipeline))
        segment_store(strand->pipeline, result_place(strand), strand->scratch, my_slice(strand).bytes);
}

static void allreduce_down(struct strand *strand)
{
    narrow_result(strand);
    spread_on_node(strand, strand->leader);
}

static void reduce_down(struct strand *strand)
{
    if (!on_root_host(strand))
        return;
    narrow_result(strand);
    rank_t root = root_seat(strand).index;
    if (root == strand->leader)
        return;

    /* The leader hands over to the root by a gather in which all other blocks are empty. */
    const struct pipeline *pipeline = strand->pipeline;
    struct block slice = my_slice(strand);
    memset(strand->blocks, 0, pipeline->block_count * sizeof *strand->blocks);
    strand->blocks[strand->leader] = slice;
    run_on_node(strand,
                &(struct collective){COLL_GATHERV, root, 0, buffer_plain(strand->scratch), pipeline->coll->dst,
                                     .dst_blocks = strand->blocks, .own_bytes = strand->leads ? slice.bytes : 0});
}

const struct route hier_allreduce = {
    PIPELINED("two_level"),
    COLL_ALLREDUCE,
    reduce_measure,
    {reduce_up, reduce_across, allreduce_down},
};
const struct route hier_reduce = {
    PIPELINED("two_level"),
    COLL_REDUCE,
    reduce_measure,
    {reduce_up, reduce_across, reduce_down},
};

/* The same shapes with no data. */

static void fanin_up(struct strand *strand)
{
    run_on_node(strand, &(struct collective){COLL_FANIN, strand->leader});
}

static void fanin_across(struct strand *strand)
{
    run_on_lane(strand, &(struct collective){COLL_FANIN, root_seat(strand).host});
}

static void fanin_down(struct strand *strand)
{
    if (on_root_host(strand) && root_seat(strand).index != strand->leader)
        run_on_node(strand, &(struct collective){COLL_FANIN, root_seat(strand).index});
}

static void barrier_across(struct strand *strand)
{
    run_on_lane(strand, &(struct collective){COLL_BARRIER});
}

static void barrier_down(struct strand *strand)
{
    run_on_node(strand, &(struct collective){COLL_FANOUT, strand->leader});
}

const struct route hier_fanin = {
    PIPELINED("two_level"),
    COLL_FANIN,
    NULL,
    {fanin_up, fanin_across, fanin_down},
};
const struct route hier_barrier = {
    PIPELINED("two_level"),
    COLL_BARRIER,
    NULL,
    {fanin_up, barrier_across, barrier_down},
};
