/* allgather(v) and reduce_scatter(v). A segment is one slice of every rank's block. In scratch the slices lie host by
 * host, so that whatever the placement each host's part is one block for the lane. */
#include "cl/hier/hier.h"

struct slices {
    struct levels at;
    struct blocks spread;  /* in the user's buffer, host by host */
    struct block *by_host; /* in scratch */
    struct block *by_rank; /* those of this host, within its part */
    struct block own;      /* in the buffer that holds only this rank's block */
    size_t bytes, host_offset;
};

static bool find_slices(struct builder *b, enum side side, struct slices *found)
{
    if (!levels_find(b, &found->at))
        return false;
    const struct host_map *map = found->at.map;
    rank_t home = found->at.me.host;
    struct block *spread = plan_list(b, (size_t)b->size + map->hosts + host_map_width(map, home));
    if (!spread)
        return false;
    struct blocks whole = plan_blocks(b, side);
    *found = (struct slices){found->at, blocks_listed(spread, b->size), spread + b->size, spread + b->size + map->hosts,
                             slice_of(b, (struct block){0, blocks_at(&whole, b->rank).bytes})};
    for (rank_t host = 0; host < map->hosts; host++) {
        struct block *part = &found->by_host[host];
        part->offset = found->bytes;
        for (rank_t index = 0; index < host_map_width(map, host); index++, part->bytes += spread++->bytes) {
            *spread = slice_of(b, blocks_at(&whole, host_map_rank(map, host, index)));
            if (host == home)
                found->by_rank[index] = (struct block){part->bytes, spread->bytes};
        }
        found->bytes += part->bytes;
    }
    found->host_offset = found->by_host[home].offset;
    return true;
}

static void build_allgather(struct builder *b)
{
    struct slices cut;
    if (!find_slices(b, SIDE_DST, &cut))
        return;
    const struct levels *at = &cut.at;
    struct place all = plan_scratch(b, cut.bytes), part = place_at(b, all, cut.host_offset);
    struct place mine = place_at(b, SRC, cut.own.offset);
    plan_subtask(b, at->host, (struct subtask){COLL_GATHERV, at->leader, 0, mine, part, NULL, cut.by_rank});
    if (at->lane)
        plan_subtask(b, at->lane,
                     (struct subtask){COLL_ALLGATHERV, 0, 0, part, all, NULL, cut.by_host,
                                      whole_bytes(b->coll->kind, b->coll->bytes, b->size)});
    plan_subtask(b, at->host, (struct subtask){COLL_BCAST, at->leader, cut.bytes, all, all});
    plan_unpack_around(b, all, &cut.spread, at->map->first[at->me.host] + at->me.index, mine);
}

static void build_reduce_scatter(struct builder *b)
{
    struct slices cut;
    if (!find_slices(b, SIDE_SRC, &cut))
        return;
    const struct levels *at = &cut.at;
    size_t host_bytes = cut.by_host[at->me.host].bytes;
    struct place all = plan_partials(b, cut.bytes), part = place_at(b, all, cut.host_offset);
    struct place results = at->lane && travels_wide(b) ? plan_scratch(b, host_bytes) : as_final(part);
    plan_pack(b, all, SRC, &cut.spread, 0, b->size);
    plan_subtask(b, at->host, (struct subtask){COLL_REDUCE, at->leader, cut.bytes, all, all});
    if (at->lane)
        plan_subtask(b, at->lane,
                     (struct subtask){COLL_REDUCE_SCATTERV, 0, 0, all, travels_wide(b) ? part : results, cut.by_host,
                                      NULL, b->coll->bytes});
    if (at->lane && travels_wide(b))
        plan_conclude(b, results, part, host_bytes);
    plan_subtask(
        b, at->host,
        (struct subtask){COLL_SCATTERV, at->leader, 0, results, place_at(b, DST, cut.own.offset), cut.by_rank});
}

const struct two_level block_algorithms[] = {
    {TWO_LEVEL(build_allgather), COLL_ALLGATHER, COLL_ALLGATHERV},
    {TWO_LEVEL(build_allgather), COLL_ALLGATHERV, COLL_ALLGATHERV},
    {TWO_LEVEL(build_reduce_scatter), COLL_REDUCE_SCATTER, COLL_REDUCE_SCATTERV},
    {TWO_LEVEL(build_reduce_scatter), COLL_REDUCE_SCATTERV, COLL_REDUCE_SCATTERV},
    {{NULL}},
};
