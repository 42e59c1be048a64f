/* gather and scatter with small blocks: each host exchanges one message with the root's, in place of one for each
 * rank. Every host's part is as long as that of the fullest, so that the lane can use a tree. A segment is one slice of
 * every block. */
#include "cl/hier/hier.h"

struct parts {
    struct levels at;
    struct block own;   /* this segment of a block */
    size_t part, all;   /* bytes for one host, and for all */
    struct place mine;  /* this host's part, at its leader */
    struct place whole; /* all parts, at the root and at the leader of its host */
    rank_t relay;       /* that leader */
};

static bool find_parts(struct builder *b, struct parts *found)
{
    if (!levels_find(b, &found->at))
        return false;
    const struct levels *at = &found->at;
    found->own = slice_of(b, (struct block){0, b->coll->bytes});
    found->part = at->map->widest * found->own.bytes;
    found->all = at->map->hosts * found->part;
    found->relay = host_map_rank(at->map, at->root.host, host_map_leader(at->map, at->root.host, at->lane_number));
    bool has_whole = b->rank == b->root || b->rank == found->relay;
    found->whole = plan_scratch(b, has_whole ? found->all : 0);
    found->mine =
        has_whole ? place_at(b, found->whole, at->me.host * found->part) : plan_scratch(b, at->lane ? found->part : 0);
    return found->own.bytes;
}

/* Between the root's buffer and the parts, in runs as long as the placement allows. */
static void copy_blocks(struct builder *b, const struct parts *parts, bool is_gather)
{
    const struct host_map *map = parts->at.map;
    size_t bytes = parts->own.bytes;
    for (rank_t rank = 0, run; rank < b->size; rank += run) {
        struct position at = map->positions[rank];
        size_t place = (size_t)at.host * map->widest + at.index;
        for (run = 1; b->segments == 1 && rank + run < b->size && rank != b->root && rank + run != b->root; run++) {
            struct position next = map->positions[rank + run];
            if ((size_t)next.host * map->widest + next.index != place + run)
                break;
        }
        struct place packed = place_at(b, parts->whole, place * bytes);
        struct place spread = place_at(b, is_gather ? DST : SRC, rank * b->coll->bytes + parts->own.offset);
        if (!is_gather)
            plan_copy(b, packed, spread, run * bytes);
        else /* in place, the root's own block must not be written */
            plan_copy(b, spread, rank == b->root ? place_at(b, SRC, parts->own.offset) : packed, run * bytes);
    }
}

/* Repeats a host's first block to the end of its part, so that no stale bytes of the pool travel. */
static void pad(struct builder *b, const struct parts *parts, rank_t host, struct place part)
{
    rank_t width = host_map_width(parts->at.map, host);
    if (width < parts->at.map->widest)
        plan_copy_strided(b, place_at(b, part, width * parts->own.bytes), part, parts->own.bytes, 0,
                          parts->at.map->widest - width);
}

static void build_gather(struct builder *b)
{
    struct parts cut;
    if (!find_parts(b, &cut))
        return;
    const struct levels *at = &cut.at;
    plan_subtask(b, at->host,
                 (struct subtask){COLL_GATHER, at->leader, cut.own.bytes, place_at(b, SRC, cut.own.offset), cut.mine});
    if (at->lane) {
        pad(b, &cut, at->me.host, cut.mine);
        plan_subtask(b, at->lane, (struct subtask){COLL_GATHER, at->root.host, cut.part, cut.mine, cut.whole});
    }
    if (b->rank == cut.relay && b->rank != b->root)
        plan_send(b, b->root, cut.whole, cut.all);
    if (b->rank != b->root)
        return;
    if (b->rank != cut.relay)
        plan_receive(b, cut.relay, cut.whole, cut.all);
    plan_wait(b);
    copy_blocks(b, &cut, true);
}

static void build_scatter(struct builder *b)
{
    struct parts cut;
    if (!find_parts(b, &cut))
        return;
    const struct levels *at = &cut.at;
    struct place own = place_at(b, DST, cut.own.offset);
    if (b->rank == b->root) {
        copy_blocks(b, &cut, false);
        for (rank_t host = 0; host < at->map->hosts; host++)
            pad(b, &cut, host, place_at(b, cut.whole, host * cut.part));
        plan_copy(b, own, place_at(b, SRC, b->rank * b->coll->bytes + cut.own.offset), cut.own.bytes);
        own = plan_scratch(b, cut.own.bytes); /* in place, its own is part of a source */
    }
    if (b->rank == b->root && b->rank != cut.relay)
        plan_send(b, cut.relay, cut.whole, cut.all);
    if (b->rank == cut.relay && b->rank != b->root)
        plan_receive(b, b->root, cut.whole, cut.all);
    if (at->lane)
        plan_subtask(b, at->lane, (struct subtask){COLL_SCATTER, at->root.host, cut.part, cut.whole, cut.mine});
    plan_subtask(b, at->host, (struct subtask){COLL_SCATTER, at->leader, cut.own.bytes, cut.mine, own});
}

const struct two_level rooted_block_algorithms[] = {
    {TWO_LEVEL(build_gather), COLL_GATHER, COLL_GATHER},
    {TWO_LEVEL(build_scatter), COLL_SCATTER, COLL_SCATTER},
    {{NULL}},
};
