/* Short ordered reductions where spans would straddle hosts. The lane gathers the result of every piece, which takes no
 * more rounds between hosts than the default's reduction does. */
#include "cl/hier/ordered.h"
#include "cl/hier/subtrees.h"

static rank_t count_pieces(const struct stages *self, rank_t host)
{
    const rank_t *first = self->at.map->first;
    rank_t count = 0;
    for (rank_t rank = first[host]; rank < first[host + 1]; rank += piece_around(self->spans, rank).size)
        count++;
    return count;
}

/* Leaves the results of the host's pieces in a row at its leader, which also leads the first of them. */
static void collect_pieces(struct builder *b, const struct stages *self, struct place mine, struct place row)
{
    const rank_t *first = self->at.map->first + self->at.me.host;
    struct rank_range own = self->spans->own_piece;
    plan_subtask(b, self->spans->piece, (struct subtask){COLL_REDUCE, 0, self->bytes, mine, row});
    if (!self->at.lane && b->rank == own.first)
        plan_send(b, first[0], row, self->bytes);
    for (rank_t rank = own.first + own.size; self->at.lane && rank < first[1];
         rank += piece_around(self->spans, rank).size) {
        row = place_at(b, row, self->bytes);
        plan_receive(b, rank, row, self->bytes);
    }
    plan_wait(b);
}

/* Of `bytes` of each piece. The rows of the hosts begin `stride` apart. */
static void conclude_rows(struct builder *b, const struct stages *self, struct place rows, size_t stride, size_t bytes,
                          struct place to)
{
    struct subtrees so_far = subtrees_plan(b, b->size, bytes);
    for (size_t index = 0;;) {
        struct rank_range piece = piece_around(self->spans, so_far.ranks);
        struct position first = self->at.map->positions[piece.first];
        index = first.index ? index + 1 : 0;
        struct place sum = place_at(b, rows, first.host * stride + index * self->bytes);
        if (piece.first + piece.size == b->size) {
            subtrees_conclude(b, &so_far, to, sum, true);
            return;
        }
        subtrees_append(b, &so_far, sum, piece.size);
    }
}

/* Leaves `part` of the result in `to` at each host's leader, or only at that of the root's host. */
static void reduce_to_leaders(struct builder *b, const struct stages *self, struct place mine, struct block part,
                              struct place to)
{
    const struct levels *at = &self->at;
    size_t stride = self->bytes;
    for (rank_t host = 0; at->lane && host < at->map->hosts; host++)
        stride = max_size(stride, count_pieces(self, host) * self->bytes);
    struct place row = plan_partials(b, b->rank == self->spans->own_piece.first ? stride : 0);
    collect_pieces(b, self, mine, row);
    if (!at->lane)
        return;
    /* Rows are padded to one length, since a gatherv would not take a tree. */
    for (size_t end = count_pieces(self, at->me.host) * self->bytes; end < stride; end += self->bytes)
        plan_copy(b, place_at(b, row, end), row, self->bytes);
    bool has_root = coll_has_root(b->coll->kind), gets = !has_root || at->me.host == at->root.host;
    struct place rows = plan_partials(b, gets ? at->map->hosts * stride : 0);
    plan_subtask(
        b, at->lane,
        (struct subtask){has_root ? COLL_GATHER : COLL_ALLGATHER, has_root ? at->root.host : 0, stride, row, rows});
    if (gets)
        conclude_rows(b, self, place_at(b, rows, part.offset), stride, part.bytes, to);
}

static void build_allreduce(struct builder *b)
{
    struct stages self = {.bytes = b->coll->bytes};
    if (!stages_find(b, &self))
        return;
    reduce_to_leaders(b, &self, plan_as_partial(b, SRC, self.bytes), (struct block){0, self.bytes}, DST);
    plan_subtask(b, self.at.host, (struct subtask){COLL_BCAST, 0, self.bytes, DST, DST});
}

static void build_reduce(struct builder *b)
{
    struct stages self = {.bytes = b->coll->bytes};
    if (!stages_find(b, &self))
        return;
    rank_t leader = host_map_rank(self.at.map, self.at.root.host, 0);
    struct place result = b->rank == b->root ? DST : plan_scratch(b, b->rank == leader ? self.bytes : 0);
    reduce_to_leaders(b, &self, plan_as_partial(b, SRC, self.bytes), (struct block){0, self.bytes}, result);
    if (b->rank == leader && leader != b->root)
        plan_send(b, b->root, result, self.bytes);
    else if (b->rank == b->root && leader != b->root)
        plan_receive(b, leader, result, self.bytes);
}

static void build_reduce_scatter(struct builder *b)
{
    struct stages self;
    struct block *by_rank = stages_find(b, &self) ? plan_list(b, self.at.host->size) : NULL;
    if (!by_rank)
        return;
    struct blocks blocks = plan_blocks(b, SIDE_SRC);
    rank_t first = b->rank - self.at.me.index;
    struct block part = {blocks_bytes(&blocks, 0, first), 0};
    for (rank_t i = 0; i < self.at.host->size; part.bytes += by_rank[i++].bytes)
        by_rank[i] = (struct block){part.bytes, blocks_at(&blocks, first + i).bytes};
    self.bytes = blocks_bytes(&blocks, 0, b->size);
    struct place all = plan_partials(b, self.bytes), results = plan_scratch(b, self.at.lane ? part.bytes : 0);
    plan_pack(b, all, SRC, &blocks, 0, b->size);
    reduce_to_leaders(b, &self, all, part, results);
    plan_subtask(b, self.at.host, (struct subtask){COLL_SCATTERV, 0, 0, results, DST, by_rank});
}

#define SHORT(build) PLAN("cl/hier", "ordered_short", build)

const struct two_level short_ordered_algorithms[] = {
    {SHORT(build_allreduce), COLL_ALLREDUCE, COLL_ALLGATHER},
    {SHORT(build_reduce), COLL_REDUCE, COLL_GATHER},
    {SHORT(build_reduce_scatter), COLL_REDUCE_SCATTER, COLL_ALLGATHER},
    {SHORT(build_reduce_scatter), COLL_REDUCE_SCATTERV, COLL_ALLGATHER},
    {{NULL}},
};
