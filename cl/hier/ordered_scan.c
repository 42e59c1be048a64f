/* Ordered scans: each piece scans its own ranks, and its leader fetches the subtrees that lie before it. */
#include "cl/hier/ordered.h"
#include "cl/hier/subtrees.h"

/* What the leader of a piece works with. */
struct scan {
    struct stages stages;
    struct place total;   /* of the piece */
    struct place arrived; /* room for another's */
    struct subtrees earlier;
    size_t before_span; /* the bytes of those that lie before the span; the rest lie `within` it */
    struct place within;
};

/* Nobody needs its total. */
static bool is_last(const struct builder *b, struct rank_range piece)
{
    return piece.first + piece.size == b->size;
}

/* Gives each piece the subtrees before it within the span, and returns the span's total. The last span has none. */
static struct place scan_pieces(struct builder *b, const struct scan *self)
{
    const struct stages *stages = &self->stages;
    struct rank_range span = span_at(stages->spans, stages->span), piece;
    if (stages->spans->own_piece.size == span.size)
        return self->total;
    struct subtrees so_far = subtrees_plan(b, span.size, stages->bytes);
    for (rank_t rank = span.first; rank < span.first + span.size; rank += piece.size) {
        piece = piece_around(stages->spans, rank);
        rank_t leader = leader_of_piece(stages, piece);
        if (leader == b->rank)
            plan_copy(b, self->within, so_far.row, subtrees_bytes(&so_far));
        else if (so_far.ranks)
            plan_send(b, leader, so_far.row, subtrees_bytes(&so_far));
        if (leader != b->rank && !is_last(b, piece))
            plan_receive(b, leader, self->arrived, stages->bytes);
        plan_wait(b);
        if (!is_last(b, piece))
            subtrees_append(b, &so_far, leader == b->rank ? self->total : self->arrived, piece.size);
    }
    return so_far.row;
}

/* A butterfly, which brings the subtrees before this span. */
static void swap_totals(struct builder *b, const struct scan *self, struct place total)
{
    const struct stages *stages = &self->stages;
    rank_t span = stages->span, count = stages->spans->count;
    for (rank_t bit = 1; bit < count; bit *= 2) {
        bool is_upper = span & bit, goes_on = (span | (2 * bit - 1)) + 1 < count;
        if ((span ^ bit) >= count)
            continue;
        rank_t partner = span_leader(stages->spans, span ^ bit, stages->at.lane_number);
        size_t farther = (size_t)__builtin_popcount(span / bit / 2);
        struct place theirs = is_upper ? place_at(b, self->earlier.row, farther * stages->bytes) : self->arrived;
        if (!is_upper || goes_on)
            plan_send(b, partner, total, stages->bytes);
        if (is_upper || goes_on)
            plan_receive(b, partner, theirs, stages->bytes);
        plan_wait(b);
        if (goes_on)
            plan_combine(b, total, is_upper ? theirs : total, is_upper ? total : theirs, stages->bytes);
    }
}

static void lead_span(struct builder *b, const struct scan *self)
{
    const struct spans *spans = self->stages.spans;
    struct rank_range span = span_at(spans, self->stages.span), piece;
    swap_totals(b, self, scan_pieces(b, self));
    for (rank_t rank = span.first; span.first && rank < span.first + span.size; rank += piece.size) {
        piece = piece_around(spans, rank);
        if (piece.first != spans->own_piece.first)
            plan_send(b, leader_of_piece(&self->stages, piece), self->earlier.row, self->before_span);
    }
}

static void ask_span(struct builder *b, const struct scan *self)
{
    const struct stages *stages = &self->stages;
    size_t within_span = subtrees_bytes(&self->earlier) - self->before_span;
    if (!is_last(b, stages->spans->own_piece))
        plan_send(b, stages->leader, self->total, stages->bytes);
    if (stages->spans->own_piece.first % stages->spans->width)
        plan_receive(b, stages->leader, self->within, within_span);
    plan_wait(b);
    if (stages->span)
        plan_receive(b, stages->leader, self->earlier.row, self->before_span);
}

/* Also for exscan. */
void build_ordered_scan(struct builder *b)
{
    struct scan self;
    if (!stages_find(b, &self.stages))
        return;
    struct block slice = slice_of(b, (struct block){0, b->coll->bytes});
    struct group *members = self.stages.spans->piece;
    struct rank_range piece = self.stages.spans->own_piece;
    rank_t leader = leader_of_piece(&self.stages, piece);
    size_t bytes = self.stages.bytes = slice.bytes, earlier_bytes = (size_t)__builtin_popcount(piece.first) * bytes;
    struct place mine = plan_as_partial(b, place_at(b, SRC, slice.offset), bytes), prefix = plan_partials(b, bytes);
    struct place earlier = plan_partials(b, earlier_bytes);
    self.total = plan_partials(b, leader == b->rank ? bytes : 0);
    self.arrived = prefix;
    self.earlier = (struct subtrees){earlier, piece.first, bytes};
    self.before_span = (size_t)__builtin_popcount(self.stages.span) * bytes;
    self.within = place_at(b, earlier, self.before_span);

    if (!is_last(b, piece))
        plan_subtask(b, members, (struct subtask){COLL_REDUCE, leader - piece.first, bytes, mine, self.total});
    if (self.stages.lane)
        lead_span(b, &self);
    else if (leader == b->rank)
        ask_span(b, &self);
    plan_subtask(b, members, (struct subtask){b->coll->kind, 0, bytes, mine, prefix});
    plan_subtask(b, members, (struct subtask){COLL_BCAST, leader - piece.first, earlier_bytes, earlier, earlier});
    subtrees_conclude(b, &self.earlier, place_at(b, DST, slice.offset), prefix,
                      b->coll->kind == COLL_SCAN || b->rank > piece.first);
}
