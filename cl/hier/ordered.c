/* Ordered reductions: each piece reduces to its leader, those to the leader of their span, and the lanes do the rest.
 */
#include "cl/hier/ordered.h"

bool stages_find(struct builder *b, struct stages *self)
{
    if (!levels_find(b, &self->at) || !(self->spans = levels_find_spans(b)))
        return false;
    self->lane = self->spans->lanes[self->at.lane_number];
    self->span = b->rank / self->spans->width;
    self->leader = span_leader(self->spans, self->span, self->at.lane_number);
    return true;
}

/* At a span's leader, whose own piece has the result `own`. That stays the place of every result that includes it. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree of a span */
static struct place merge_pieces(struct builder *b, const struct stages *self, struct rank_range node, struct place own,
                                 struct place rooms)
{
    struct rank_range piece = piece_around(self->spans, node.first);
    if (piece.size == node.size) {
        if (leader_of_piece(self, piece) == b->rank)
            return own;
        plan_receive(b, leader_of_piece(self, piece), rooms, self->bytes);
        plan_wait(b);
        return rooms;
    }
    rank_t half = tree_left_size(node.size);
    bool has_own = b->rank - node.first < node.size, is_on_left = b->rank - node.first < half;
    struct place left = merge_pieces(b, self, (struct rank_range){node.first, half}, own, rooms);
    struct place right = merge_pieces(b, self, (struct rank_range){node.first + half, node.size - half}, own,
                                      is_on_left ? rooms : place_at(b, rooms, self->bytes));
    plan_combine(b, has_own ? own : left, left, right, self->bytes);
    return has_own ? own : left;
}

/* Leaves the span's result in its leader's `sum`. Only the leaders of pieces need room there. */
static void reduce_span(struct builder *b, const struct stages *self, struct place mine, struct place sum)
{
    struct rank_range piece = self->spans->own_piece, span = span_at(self->spans, self->span);
    rank_t leader = leader_of_piece(self, piece);
    plan_subtask(b, self->spans->piece, (struct subtask){COLL_REDUCE, leader - piece.first, self->bytes, mine, sum});
    if (b->rank == self->leader && piece.size < span.size) {
        size_t pieces = 0;
        for (rank_t rank = span.first; rank < span.first + span.size; rank += piece_around(self->spans, rank).size)
            pieces++;
        merge_pieces(b, self, span, sum,
                     plan_partials(b, min_size(pieces - 1, ceil_log(span.size, 2) + 1) * self->bytes));
    } else if (b->rank == leader && b->rank != self->leader) {
        plan_send(b, self->leader, sum, self->bytes);
        plan_wait(b);
    }
}

/* For a vector. Those of the lane that `get` the result have it in `result`. */
static void reduce_vector(struct builder *b, const struct stages *self, struct place src, struct place result,
                          bool gets)
{
    bool leads = leader_of_piece(self, self->spans->own_piece) == b->rank;
    struct place mine = plan_as_partial(b, src, self->bytes);
    struct place sum = travels_wide(b) ? mine : plan_partials(b, leads ? self->bytes : 0);
    reduce_span(b, self, mine, sum);
    if (!self->lane)
        return;
    plan_subtask(b, self->lane,
                 (struct subtask){b->coll->kind, b->root / self->spans->width, self->bytes, sum,
                                  travels_wide(b) ? sum : result, .whole_bytes = b->coll->bytes});
    if (gets && travels_wide(b))
        plan_conclude(b, result, sum, self->bytes);
}

/* Who has the result for a host: a leader of a span among its ranks, or else that of its first rank's span. */
static rank_t source_for(const struct stages *self, rank_t host)
{
    const struct host_map *map = self->at.map;
    rank_t first = map->first[host] / self->spans->width, last = (map->first[host + 1] - 1) / self->spans->width;
    for (rank_t span = first; span <= last; span++) {
        rank_t leader = span_leader(self->spans, span, self->at.lane_number);
        if (map->positions[leader].host == host)
            return leader;
    }
    return span_leader(self->spans, first, self->at.lane_number);
}

static void build_allreduce(struct builder *b)
{
    struct stages self;
    if (!stages_find(b, &self))
        return;
    const struct host_map *map = self.at.map;
    struct block slice = slice_of(b, (struct block){0, b->coll->bytes});
    struct place dst = place_at(b, DST, slice.offset);
    self.bytes = slice.bytes;
    reduce_vector(b, &self, place_at(b, SRC, slice.offset), dst, true);

    struct rank_range span = span_at(self.spans, self.span);
    rank_t last_host = map->positions[span.first + span.size - 1].host;
    for (rank_t host = map->positions[span.first].host; self.lane && host <= last_host; host++) {
        if (host != self.at.me.host && source_for(&self, host) == b->rank)
            plan_send(b, host_map_rank(map, host, host_map_leader(map, host, self.at.lane_number)), dst, self.bytes);
    }
    rank_t source = source_for(&self, self.at.me.host);
    bool is_local = map->positions[source].host == self.at.me.host;
    if (!is_local && self.at.me.index == self.at.leader)
        plan_receive(b, source, dst, self.bytes);
    plan_subtask(
        b, self.at.host,
        (struct subtask){COLL_BCAST, is_local ? map->positions[source].index : self.at.leader, self.bytes, dst, dst});
}

static void build_reduce(struct builder *b)
{
    struct stages self;
    if (!stages_find(b, &self))
        return;
    struct block slice = slice_of(b, (struct block){0, b->coll->bytes});
    self.bytes = slice.bytes;
    bool is_root = b->rank == b->root, hands_over = self.lane && self.span == b->root / self.spans->width && !is_root;
    struct place result = is_root ? place_at(b, DST, slice.offset) : plan_scratch(b, hands_over ? self.bytes : 0);
    reduce_vector(b, &self, place_at(b, SRC, slice.offset), result, is_root || hands_over);
    if (hands_over)
        plan_send(b, b->root, result, self.bytes);
    else if (is_root && !self.lane)
        plan_receive(b, self.leader, result, self.bytes);
}

/* The results of a span go back to its pieces, which scatter them. `results` has those of the caller's span. */
static void scatter_results(struct builder *b, const struct stages *self, const struct blocks *slices,
                            struct place results, struct place mine)
{
    struct rank_range span = span_at(self->spans, self->span), own = self->spans->own_piece, piece;
    struct block *by_rank = plan_list(b, own.size);
    for (rank_t i = 0, offset = 0; by_rank && i < own.size; offset += by_rank[i++].bytes)
        by_rank[i] = (struct block){offset, blocks_at(slices, own.first + i).bytes};
    struct place held = place_at(b, results, blocks_bytes(slices, span.first, own.first - span.first));
    for (rank_t rank = span.first; self->lane && rank < span.first + span.size; rank += piece.size) {
        piece = piece_around(self->spans, rank);
        if (piece.first != own.first)
            plan_send(b, leader_of_piece(self, piece),
                      place_at(b, results, blocks_bytes(slices, span.first, rank - span.first)),
                      blocks_bytes(slices, rank, piece.size));
    }
    if (!self->lane && leader_of_piece(self, own) == b->rank)
        plan_receive(b, self->leader, held, blocks_bytes(slices, own.first, own.size));
    plan_subtask(b, self->spans->piece,
                 (struct subtask){COLL_SCATTERV, leader_of_piece(self, own) - own.first, 0, held, mine, by_rank});
}

/* A segment is one slice of every rank's block. */
static void build_reduce_scatter(struct builder *b)
{
    struct stages self;
    struct block *list = stages_find(b, &self) ? plan_list(b, (size_t)b->size + self.spans->count) : NULL;
    if (!list)
        return;
    struct blocks whole = plan_blocks(b, SIDE_SRC), slices = blocks_listed(list, b->size);
    struct block *by_span = list + b->size;
    self.bytes = 0;
    for (rank_t rank = 0; rank < b->size; self.bytes += list[rank++].bytes) {
        struct block *part = &by_span[rank / self.spans->width];
        list[rank] = slice_of(b, blocks_at(&whole, rank));
        part->offset = rank % self.spans->width ? part->offset : self.bytes;
        part->bytes += list[rank].bytes;
    }
    struct block own = by_span[self.span];
    struct place all = plan_partials(b, self.bytes), part = place_at(b, all, own.offset);
    struct place results = travels_wide(b) ? plan_scratch(b, own.bytes) : as_final(part);
    plan_pack(b, all, SRC, &slices, 0, b->size);
    reduce_span(b, &self, all, all);
    if (self.lane)
        plan_subtask(b, self.lane,
                     (struct subtask){COLL_REDUCE_SCATTERV, 0, 0, all, travels_wide(b) ? part : results, by_span, NULL,
                                      b->coll->bytes});
    if (self.lane && travels_wide(b))
        plan_conclude(b, results, part, own.bytes);
    size_t offset = slice_of(b, (struct block){0, blocks_at(&whole, b->rank).bytes}).offset;
    scatter_results(b, &self, &slices, results, place_at(b, DST, offset));
}

#define ORDERED(build) PLAN("cl/hier", "ordered", build, .count_segments = count_slices)

const struct two_level ordered_algorithms[] = {
    {ORDERED(build_allreduce), COLL_ALLREDUCE, COLL_ALLREDUCE},
    {ORDERED(build_reduce), COLL_REDUCE, COLL_REDUCE},
    {ORDERED(build_reduce_scatter), COLL_REDUCE_SCATTER, COLL_REDUCE_SCATTERV},
    {ORDERED(build_reduce_scatter), COLL_REDUCE_SCATTERV, COLL_REDUCE_SCATTERV},
    {ORDERED(build_ordered_scan), COLL_SCAN, COLL_EXSCAN},
    {ORDERED(build_ordered_scan), COLL_EXSCAN, COLL_EXSCAN},
    {{NULL}},
};
