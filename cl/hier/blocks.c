/* allgather(v) and reduce_scatter(v). A segment is one slice of every rank's block. In scratch the slices lie host by
 * host, so that whatever the placement each host's part is one block for the lane. */
#include "cl/hier/segment.h"

/* The rank's block in the buffer that holds them all. */
static struct block whole_block(const struct pipeline *pipeline, rank_t rank)
{
    const struct collective *coll = pipeline->coll;
    switch (coll->kind) {
    case COLL_ALLGATHER: return (struct block){rank * coll->bytes, coll->bytes};
    case COLL_ALLGATHERV: return coll->dst_blocks[rank];
    case COLL_REDUCE_SCATTERV: return coll->src_blocks[rank];
    default: return collective_share(coll->bytes, coll->reduction->element_size, pipeline->seating->size, rank);
    }
}

static struct block slice_of(const struct strand *strand, rank_t rank)
{
    return segment_slice(strand, whole_block(strand->pipeline, rank));
}

/* Within the buffer that holds only this rank's block. */
static struct block own_slice(const struct strand *strand)
{
    const struct pipeline *pipeline = strand->pipeline;
    return segment_slice(strand, (struct block){0, whole_block(pipeline, pipeline->parent->group->rank).bytes});
}

/* A strand's list has a block for each host, and then one for each rank of this host, within that host's part. */
static struct block *node_blocks(const struct strand *strand)
{
    return strand->blocks + strand->pipeline->seating->hosts;
}

static struct buffer node_part(const struct strand *strand)
{
    return buffer_plain(strand->scratch + strand->blocks[strand->pipeline->hierarchy->me.host].offset);
}

static size_t segment_bytes(const struct strand *strand)
{
    struct block last = strand->blocks[strand->pipeline->seating->hosts - 1];
    return last.offset + last.bytes;
}

static void measure(struct pipeline *cut)
{
    const struct seating *seating = cut->seating;
    segment_measure(cut, cut->coll->bytes * (cut->coll->kind == COLL_ALLGATHER ? seating->size : 1), seating->size);
    cut->block_count = seating->hosts + seating_width(seating, cut->hierarchy->me.host);
}

/* The hosts' blocks count the accumulator's type, and the ranks' count the user's. */
static void list_blocks(struct strand *strand)
{
    const struct pipeline *pipeline = strand->pipeline;
    const struct seating *seating = pipeline->seating;
    size_t offset = 0;
    for (rank_t host = 0; host < seating->hosts; host++) {
        size_t part = 0;
        for (rank_t index = 0; index < seating_width(seating, host); index++) {
            size_t bytes = slice_of(strand, seating_rank(seating, host, index)).bytes;
            if (host == pipeline->hierarchy->me.host)
                node_blocks(strand)[index] = (struct block){part, bytes};
            part += bytes;
        }
        strand->blocks[host] = (struct block){offset, segment_widened(pipeline, part)};
        offset += strand->blocks[host].bytes;
    }
}

static void allgather_up(struct strand *strand)
{
    list_blocks(strand);
    struct block mine = own_slice(strand);
    run_on_node(strand, &(struct collective){COLL_GATHERV, strand->leader, 0,
                                             buffer_at(strand->pipeline->coll->src, mine.offset), node_part(strand),
                                             .dst_blocks = node_blocks(strand), .own_bytes = mine.bytes});
}

static void allgather_across(struct strand *strand)
{
    run_on_lane(strand, &(struct collective){COLL_ALLGATHERV, 0, segment_bytes(strand), node_part(strand),
                                             buffer_plain(strand->scratch), .dst_blocks = strand->blocks,
                                             .own_bytes = strand->blocks[strand->pipeline->hierarchy->me.host].bytes});
}

static void allgather_down(struct strand *strand)
{
    struct buffer all = buffer_plain(strand->scratch);
    run_on_node(strand, &(struct collective){COLL_BCAST, strand->leader, segment_bytes(strand), all, all});
}

static void allgather_finish(struct strand *strand)
{
    const struct pipeline *pipeline = strand->pipeline;
    const struct collective *coll = pipeline->coll;
    rank_t me = pipeline->parent->group->rank;
    bool in_place = buffer_same(coll->src, buffer_at(coll->dst, whole_block(pipeline, me).offset));
    const char *next = strand->scratch;
    for (rank_t i = 0; i < pipeline->seating->size; i++) {
        rank_t rank = pipeline->seating->order[i];
        struct block slice = slice_of(strand, rank);
        if (rank != me || !in_place)
            segment_store(pipeline, buffer_at(coll->dst, slice.offset), next, slice.bytes);
        next += slice.bytes;
    }
}

const struct route hier_allgather = {
    PIPELINED("two_level"),
    COLL_ALLGATHERV,
    measure,
    {allgather_up, allgather_across, allgather_down, allgather_finish},
};

static void reduce_scatter_up(struct strand *strand)
{
    const struct pipeline *pipeline = strand->pipeline;
    list_blocks(strand);
    char *next = strand->scratch;
    for (rank_t i = 0; i < pipeline->seating->size; i++) {
        struct block slice = slice_of(strand, pipeline->seating->order[i]);
        segment_load(pipeline, next, buffer_at(pipeline->coll->src, slice.offset), slice.bytes);
        next += segment_widened(pipeline, slice.bytes);
    }
    struct buffer all = buffer_plain(strand->scratch);
    run_on_node(strand, &(struct collective){COLL_REDUCE, strand->leader, segment_bytes(strand), all, all,
                                             pipeline->accumulator, 1});
}

static void reduce_scatter_across(struct strand *strand)
{
    const struct pipeline *pipeline = strand->pipeline;
    run_on_lane(strand, &(struct collective){COLL_REDUCE_SCATTERV, 0, segment_bytes(strand),
                                             buffer_plain(strand->scratch), node_part(strand), pipeline->accumulator,
                                             segment_lane_divisor(pipeline), .src_blocks = strand->blocks,
                                             .own_bytes = strand->blocks[pipeline->hierarchy->me.host].bytes});
}

static void reduce_scatter_down(struct strand *strand)
{
    const struct pipeline *pipeline = strand->pipeline;
    struct buffer results = node_part(strand);
    if (strand->leads) {
        struct block last = strand->blocks[pipeline->block_count - 1];
        segment_store(pipeline, results, buffer_address(results), last.offset + last.bytes);
    }
    struct block mine = own_slice(strand);
    run_on_node(strand, &(struct collective){COLL_SCATTERV, strand->leader, 0, results,
                                             buffer_at(pipeline->coll->dst, mine.offset),
                                             .src_blocks = node_blocks(strand), .own_bytes = mine.bytes});
}

const struct route hier_reduce_scatter = {
    PIPELINED("two_level"),
    COLL_REDUCE_SCATTERV,
    measure,
    {reduce_scatter_up, reduce_scatter_across, reduce_scatter_down},
};
