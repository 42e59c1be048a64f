/* alltoall(v) with small blocks: two hosts exchange one message for each segment, in place of one for each pair of
 * ranks. A segment holds all the blocks for a few ranks of every host, its receivers.
 *
 * Blocks travel in cells of one size. In alltoallv that is the team's longest block, which coll.bytes then holds,
 * behind a length for the receiver to check. */
#include "cl/hier/segment.h"

typedef uint16_t cell_length;

static size_t cell_bytes(const struct pipeline *pipeline)
{
    return pipeline->coll->bytes + (pipeline->coll->kind == COLL_ALLTOALLV ? sizeof(cell_length) : 0);
}

/* The indices of the segment's receivers on a host. */
struct receivers {
    rank_t first, count;
};

static struct receivers receivers_on(const struct strand *strand, rank_t host)
{
    size_t width = seating_width(strand->pipeline->seating, host), segments = strand->pipeline->segments;
    size_t first = strand->segment * width / segments, end = (strand->segment + 1) * width / segments;
    return (struct receivers){(rank_t)first, (rank_t)(end - first)};
}

/* Scratch has two halves. Sub-tasks send from one, and receive in the other. */
static char *inbound(const struct strand *strand)
{
    return strand->scratch;
}

static char *outbound(const struct strand *strand)
{
    return strand->scratch + strand->pipeline->scratch_bytes / 2;
}

static void measure(struct pipeline *cut)
{
    const struct seating *seating = cut->seating;
    size_t cell = cell_bytes(cut), width = seating_width(seating, cut->hierarchy->me.host);
    size_t on_widest = cell * seating->widest * seating->size;
    cut->segments = min_size(divide_up(on_widest, cut->hierarchy->settings->segment_size), seating->widest);

    size_t receivers = min_size(seating->size / cut->segments + seating->hosts, seating->size);
    cut->scratch_bytes = 2 * cell * max_size(width * receivers, divide_up(width, cut->segments) * seating->size);
    cut->common_bytes = cell * seating->size; /* this rank's row */
    cut->block_count = max_size(2 * (size_t)seating->hosts, width);
}

static void fill_cell(const struct pipeline *pipeline, char *cell, rank_t receiver)
{
    const struct collective *coll = pipeline->coll;
    struct block block = {receiver * coll->bytes, coll->bytes};
    if (coll->kind == COLL_ALLTOALLV) {
        block = coll->src_blocks[receiver];
        cell_length length = (cell_length)block.bytes;
        memcpy(cell, &length, sizeof length);
        cell += sizeof length;
        memset(cell + block.bytes, 0, coll->bytes - block.bytes);
    }
    segment_load(pipeline, cell, buffer_at(coll->src, block.offset), block.bytes);
}

static void empty_cell(const struct pipeline *pipeline, const char *cell, rank_t sender)
{
    const struct collective *coll = pipeline->coll;
    struct block block = {sender * coll->bytes, coll->bytes};
    if (coll->kind == COLL_ALLTOALLV) {
        block = coll->dst_blocks[sender];
        cell_length length;
        memcpy(&length, cell, sizeof length);
        cell += sizeof length;
        if (length != block.bytes) {
            task_fail_length(pipeline->parent, pipeline->parent->group->members[sender].peer, block.bytes, length);
            return;
        }
    }
    segment_store(pipeline, buffer_at(coll->dst, block.offset), cell, block.bytes);
}

/* The leader gets cells by sender, then by receiver. */
static void gather_cells(struct strand *strand)
{
    const struct pipeline *pipeline = strand->pipeline;
    size_t bytes = 0;
    for (rank_t host = 0; host < pipeline->seating->hosts; host++) {
        struct receivers there = receivers_on(strand, host);
        for (rank_t i = 0; i < there.count; i++, bytes += cell_bytes(pipeline))
            fill_cell(pipeline, outbound(strand) + bytes, seating_rank(pipeline->seating, host, there.first + i));
    }
    run_on_node(strand, &(struct collective){COLL_GATHER, strand->leader, bytes, buffer_plain(outbound(strand)),
                                             buffer_plain(inbound(strand))});
}

/* A host's message has cells by receiver, then by sender. */
static void exchange_cells(struct strand *strand)
{
    const struct pipeline *pipeline = strand->pipeline;
    const struct seating *seating = pipeline->seating;
    rank_t home = pipeline->hierarchy->me.host;
    size_t cell = cell_bytes(pipeline), senders = seating_width(seating, home), receivers = 0;
    size_t from_each_sender = receivers_on(strand, home).count * cell;
    struct block *sent = strand->blocks, *received = strand->blocks + seating->hosts;
    for (rank_t host = 0; host < seating->hosts; host++) {
        size_t count = receivers_on(strand, host).count;
        sent[host] = (struct block){receivers * senders * cell, count * senders * cell};
        received[host] =
            (struct block){seating->first[host] * from_each_sender, seating_width(seating, host) * from_each_sender};
        receivers += count;
    }
    for (size_t receiver = 0; receiver < receivers; receiver++) {
        for (size_t sender = 0; sender < senders; sender++)
            memcpy(outbound(strand) + (receiver * senders + sender) * cell,
                   inbound(strand) + (sender * receivers + receiver) * cell, cell);
    }
    run_on_lane(strand,
                &(struct collective){COLL_ALLTOALLV, 0, 0, buffer_plain(outbound(strand)),
                                     buffer_plain(inbound(strand)), .src_blocks = sent, .dst_blocks = received});
}

/* Joins the hosts' messages into one row for each receiver, with the senders host by host. */
static void arrange_rows(struct strand *strand, struct receivers here)
{
    const struct seating *seating = strand->pipeline->seating;
    size_t cell = cell_bytes(strand->pipeline), row = seating->size * cell;
    const char *next = inbound(strand);
    for (rank_t host = 0; host < seating->hosts; host++) {
        size_t run = seating_width(seating, host) * cell;
        for (rank_t i = 0; i < here.count; i++, next += run)
            memcpy(outbound(strand) + i * row + seating->first[host] * cell, next, run);
    }
    memset(strand->blocks, 0, strand->pipeline->block_count * sizeof *strand->blocks);
    for (rank_t i = 0; i < here.count; i++)
        strand->blocks[here.first + i] = (struct block){i * row, row};
}

static void scatter_rows(struct strand *strand)
{
    const struct pipeline *pipeline = strand->pipeline;
    struct seat me = pipeline->hierarchy->me;
    struct receivers here = receivers_on(strand, me.host);
    if (strand->leads)
        arrange_rows(strand, here);
    size_t mine = me.index >= here.first && me.index < here.first + here.count ? pipeline->common_bytes : 0;
    run_on_node(strand,
                &(struct collective){COLL_SCATTERV, strand->leader, 0, buffer_plain(outbound(strand)),
                                     buffer_plain(pipeline->common), .src_blocks = strand->blocks, .own_bytes = mine});
}

/* Not before the end: in place, the row overwrites blocks that later segments send. */
static void unpack_row(struct strand *strand)
{
    const struct pipeline *pipeline = strand->pipeline;
    if (!strand_is_last(strand))
        return;
    for (rank_t i = 0; i < pipeline->seating->size; i++)
        empty_cell(pipeline, pipeline->common + i * cell_bytes(pipeline), pipeline->seating->order[i]);
}

const struct route hier_alltoall = {
    PIPELINED("gathered"),
    COLL_ALLTOALLV,
    measure,
    {gather_cells, exchange_cells, scatter_rows, unpack_row},
};

/* No rank knows the others' counts, so alltoallv first finds the longest block. If any is large, every pair of
 * ranks exchanges a message anyway, and the small blocks ride in those. */

static void measure_longest(struct pipeline *cut)
{
    cut->scratch_bytes = sizeof(uint64_t);
}

static void find_longest(struct strand *strand)
{
    const struct collective *coll = strand->pipeline->coll;
    uint64_t longest = 0;
    for (rank_t rank = 0; rank < strand->pipeline->seating->size; rank++)
        longest = max_size(longest, max_size(coll->src_blocks[rank].bytes, coll->dst_blocks[rank].bytes));
    memcpy(strand->scratch, &longest, sizeof longest);
    struct buffer value = buffer_plain(strand->scratch);
    const struct reduction *largest = exec_reductions[UCC_DT_UINT64 >> 3][UCC_OP_MAX];
    run_on_all(strand, &(struct collective){COLL_ALLREDUCE, 0, sizeof longest, value, value, largest, 1},
               &hier_allreduce);
}

static void exchange_blocks(struct strand *strand)
{
    uint64_t longest;
    memcpy(&longest, strand->scratch, sizeof longest);
    struct collective coll = *strand->pipeline->coll;
    if (longest > strand->pipeline->hierarchy->settings->small_block) {
        run_on_all(strand, &coll, NULL);
    } else if (longest) {
        coll.bytes = longest;
        run_on_all(strand, &coll, &hier_alltoall);
    }
}

const struct route hier_alltoallv = {
    PIPELINED("gathered_if_small"),
    COLL_ALLTOALLV,
    measure_longest,
    {[STAGE_UP] = find_longest, [STAGE_DOWN] = exchange_blocks},
};
