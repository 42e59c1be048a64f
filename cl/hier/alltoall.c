/* alltoall(v) with small blocks: two hosts exchange one message for each segment, in place of one for each pair of
 * ranks. A segment holds all the blocks for a few ranks of every host, its receivers. */
#include "cl/hier/hier.h"

/* The indices of the segment's receivers on a host. */
struct receivers {
    rank_t first, count;
};

static struct receivers receivers_on(const struct builder *b, const struct host_map *map, rank_t host)
{
    size_t width = host_map_width(map, host);
    size_t first = b->segment * width / b->segments, end = (b->segment + 1) * width / b->segments;
    return (struct receivers){(rank_t)first, (rank_t)(end - first)};
}

static size_t count_segments(const struct task *task)
{
    const struct group *group = task->group;
    size_t widest = group->shape.traits.ranks_per_host;
    return min_size(divide_up(task->coll.bytes * widest * group->size, hier_settings(group->config)->segment_size),
                    widest);
}

/* The blocks of the ranks, host by host: of all, or of the segment's receivers. No list when memory is short. */
static struct blocks list_blocks(struct builder *b, const struct host_map *map, bool of_all)
{
    struct block *list = plan_list(b, b->size);
    rank_t count = 0;
    for (rank_t host = 0; list && host < map->hosts; host++) {
        struct receivers there = of_all ? (struct receivers){0, host_map_width(map, host)} : receivers_on(b, map, host);
        for (rank_t i = 0; i < there.count; i++)
            list[count++] = (struct block){host_map_rank(map, host, there.first + i) * b->bytes, b->bytes};
    }
    return blocks_listed(list, count);
}

/* `gathered` has `receivers` blocks from each rank of this host. It ends with a row for each receiver here, in which
 * the senders come host by host. */
static void exchange_on_lane(struct builder *b, const struct levels *at, struct place gathered, size_t receivers)
{
    const struct host_map *map = at->map;
    rank_t senders = host_map_width(map, at->me.host), here = receivers_on(b, map, at->me.host).count;
    size_t from_each = here * b->bytes, before = 0;
    struct place out = plan_scratch(b, senders * receivers * b->bytes), in = plan_scratch(b, b->size * from_each);
    struct block *sent = plan_list(b, 2 * (size_t)map->hosts);
    if (!sent)
        return;
    struct block *received = sent + map->hosts;
    for (rank_t host = 0; host < map->hosts; host++) {
        size_t for_host = receivers_on(b, map, host).count * b->bytes;
        sent[host] = (struct block){before * senders, for_host * senders};
        received[host] = (struct block){map->first[host] * from_each, host_map_width(map, host) * from_each};
        plan_copy_strided(b, place_at(b, out, sent[host].offset), place_at(b, gathered, before), for_host,
                          receivers * b->bytes, senders);
        before += for_host;
    }
    plan_subtask(b, at->lane, (struct subtask){COLL_ALLTOALLV, 0, 0, out, in, sent, received});
    for (rank_t i = 0; i < here; i++)
        plan_copy_strided(b, place_at(b, gathered, i * b->bytes * b->size), place_at(b, in, i * b->bytes), b->bytes,
                          from_each, b->size);
}

static void build_segment(struct builder *b)
{
    struct levels at;
    if (!levels_find(b, &at))
        return;
    struct receivers here = receivers_on(b, at.map, at.me.host);
    bool receives = at.me.index >= here.first && at.me.index < here.first + here.count;
    struct blocks leaving = list_blocks(b, at.map, false), arriving = list_blocks(b, at.map, true);
    struct block *rows = plan_list(b, at.host->size);
    if (!rows)
        return;
    size_t bytes = leaving.count * b->bytes, row = b->size * b->bytes;
    for (rank_t i = 0; i < here.count; i++)
        rows[here.first + i] = (struct block){i * row, row};
    struct place mine = plan_scratch(b, max_size(bytes, receives * row));
    struct place gathered = plan_scratch(b, at.lane ? max_size(at.host->size * bytes, here.count * row) : 0);

    plan_pack(b, mine, SRC, &leaving, 0, leaving.count);
    plan_subtask(b, at.host, (struct subtask){COLL_GATHER, at.leader, bytes, mine, gathered});
    if (at.lane)
        exchange_on_lane(b, &at, gathered, leaving.count);
    plan_subtask(b, at.host, (struct subtask){COLL_SCATTERV, at.leader, 0, gathered, mine, rows});
    plan_unpack(b, mine, DST, &arriving, 0, receives ? b->size : 0);
}

static void exchange(struct builder *b, struct place from, struct place to, size_t bytes)
{
    static const struct algorithm segments =
        PLAN("cl/hier", "gathered", build_segment, .count_segments = count_segments);
    plan_subtask(b, b->group,
                 (struct subtask){COLL_ALLTOALL, 0, bytes, from, to, .choice = hier_choice(b->group, &segments)});
}

/* In place, a segment would overwrite blocks that later ones send. */
static void build_alltoall(struct builder *b)
{
    struct place from = b->in_place ? plan_scratch(b, b->size * b->bytes) : SRC;
    plan_copy(b, from, SRC, b->size * b->bytes);
    exchange(b, from, DST, b->bytes);
}

/* In alltoallv every block travels in a cell: its length for the receiver to check, and room for the longest block
 * of the group, which coll.bytes holds here. */
static void build_padded(struct builder *b)
{
    uint32_t cell = (uint32_t)(sizeof(uint64_t) + b->bytes);
    struct place out = plan_scratch(b, (size_t)b->size * cell), in = plan_scratch(b, (size_t)b->size * cell);
    for (size_t rank = 0; rank < b->size; rank++) {
        struct block block = b->coll->src_blocks[rank];
        plan_stamp(b, place_at(b, out, rank * cell), cell, block.bytes);
        plan_copy(b, place_at(b, out, rank * cell + sizeof(uint64_t)), place_at(b, SRC, block.offset), block.bytes);
    }
    exchange(b, out, in, cell);
    for (size_t rank = 0; rank < b->size; rank++) {
        struct block block = b->coll->dst_blocks[rank];
        plan_check(b, place_at(b, in, rank * cell), (rank_t)rank, block.bytes);
        plan_copy(b, place_at(b, DST, block.offset), place_at(b, in, rank * cell + sizeof(uint64_t)), block.bytes);
    }
}

/* No rank knows the others' counts, so alltoallv first finds the longest block. If any is large, every pair of
 * ranks exchanges a message anyway, and the small blocks ride in those. */

static bool find_longest(struct task *task, void *scratch, struct task *sub)
{
    struct blocks out = blocks_listed(task->coll.src_blocks, task->group->size), in = out;
    in.list = task->coll.dst_blocks;
    *(uint64_t *)scratch = max_size(blocks_longest(&out), blocks_longest(&in));
    struct buffer value = buffer_plain(scratch);
    const struct reduction *largest = exec_reductions[UCC_DT_UINT64 >> 3][UCC_OP_MAX];
    sub->coll = (struct collective){COLL_ALLREDUCE, 0, sizeof(uint64_t), value, value, largest, 1};
    sub->choice = hier_choice(task->group, cl_hier.algorithm_at(COLL_ALLREDUCE, 0));
    return true;
}

static bool exchange_blocks(struct task *task, void *scratch, struct task *sub)
{
    static const struct algorithm padded = PLAN("cl/hier", "padded", build_padded);
    uint64_t longest = *(uint64_t *)scratch;
    if (longest <= hier_settings(task->group->config)->small_block) {
        sub->coll.bytes = longest;
        sub->choice = (struct choice){&padded};
    }
    return longest;
}

static void build_alltoallv(struct builder *b)
{
    plan_scratch(b, sizeof(uint64_t));
    plan_call(b, find_longest);
    plan_call(b, exchange_blocks);
}

const struct two_level gathered_algorithms[] = {
    {PLAN("cl/hier", "gathered", build_alltoall), COLL_ALLTOALL, COLL_ALLTOALLV},
    {PLAN("cl/hier", "gathered_if_small", build_alltoallv), COLL_ALLTOALLV, COLL_ALLTOALLV},
    {{NULL}},
};
