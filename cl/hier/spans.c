#include "cl/hier/spans.h"

#include <stdlib.h>

struct rank_range span_at(const struct spans *spans, rank_t index)
{
    rank_t first = index * spans->width;
    return (struct rank_range){first, (rank_t)min_size(spans->width, spans->map->size - first)};
}

struct rank_range piece_around(const struct spans *spans, rank_t rank)
{
    const struct position *positions = spans->map->positions;
    struct rank_range node = span_at(spans, rank / spans->width);
    while (positions[node.first].host != positions[node.first + node.size - 1].host) {
        rank_t left = tree_left_size(node.size);
        node = rank < node.first + left ? (struct rank_range){node.first, left}
                                        : (struct rank_range){node.first + left, node.size - left};
    }
    return node;
}

rank_t span_leader(const struct spans *spans, rank_t index, rank_t lane)
{
    const struct host_map *map = spans->map;
    struct rank_range span = span_at(spans, index), best = {0, 0};
    size_t end = (size_t)span.first + span.size, most = 0;
    for (rank_t rank = span.first; rank < end;) {
        struct rank_range piece = piece_around(spans, rank);
        rank_t host = map->positions[rank].host;
        size_t share = min_size(map->first[host + 1], end) - max_size(map->first[host], span.first);
        if (share > most || (share == most && piece.size > best.size)) {
            most = share;
            best = piece;
        }
        rank += piece.size;
    }
    return piece_leader(spans, best, lane);
}

struct members {
    const struct group *whole;
    const struct spans *spans;
    rank_t lane;
};

static struct member member_of_piece(rank_t index, const void *argument)
{
    const struct members *self = argument;
    return self->whole->members[self->spans->own_piece.first + index];
}

static struct member member_of_lane(rank_t span, const void *argument)
{
    const struct members *self = argument;
    return self->whole->members[span_leader(self->spans, span, self->lane)];
}

struct spans *spans_create(const struct group *group, const struct host_map *map)
{
    struct spans *spans = calloc(1, sizeof *spans);
    if (!spans)
        return NULL;
    /* As wide as a host, so that none leads more than one; but a lane must have two members. */
    spans->map = map;
    spans->width = (rank_t)min_size(2 * (size_t)tree_left_size(map->widest), tree_left_size(map->size));
    spans->count = (rank_t)divide_up(map->size, spans->width);
    spans->own_piece = piece_around(spans, group->rank);
    struct members members = {group, spans};
    spans->piece =
        group_create(group, spans->own_piece.size, group->rank - spans->own_piece.first, member_of_piece, &members);
    bool is_whole = spans->piece;
    for (rank_t own = group->rank / spans->width; is_whole && members.lane < map->lanes; members.lane++) {
        if (span_leader(spans, own, members.lane) == group->rank)
            is_whole =
                (spans->lanes[members.lane] = group_create(group, spans->count, own, member_of_lane, &members)) != NULL;
    }
    if (is_whole)
        return spans;
    spans_destroy(spans);
    return NULL;
}

void spans_destroy(struct spans *spans)
{
    if (!spans)
        return;
    for (rank_t lane = 0; lane < MAX_LANES; lane++) {
        if (spans->lanes[lane])
            group_destroy(spans->lanes[lane]);
    }
    if (spans->piece)
        group_destroy(spans->piece);
    free(spans);
}
