/* The collectives of one vector, or of none. */
#include "cl/hier/hier.h"

/* This segment of the vector. */
struct piece {
    struct levels at;
    struct place src, dst;
    size_t bytes;
};

static bool find_piece(struct builder *b, struct piece *piece)
{
    struct block slice = slice_of(b, (struct block){0, b->coll->bytes});
    *piece = (struct piece){.src = place_at(b, SRC, slice.offset), place_at(b, DST, slice.offset), slice.bytes};
    return levels_find(b, &piece->at);
}

static void on_host(struct builder *b, const struct piece *piece, enum coll_kind kind, rank_t root, struct place src,
                    struct place dst)
{
    plan_subtask(b, piece->at.host, (struct subtask){kind, root, piece->bytes, src, dst});
}

static void on_lane(struct builder *b, const struct piece *piece, enum coll_kind kind, struct place src,
                    struct place dst)
{
    rank_t root = coll_has_root(kind) ? piece->at.root.host : 0;
    if (piece->at.lane)
        plan_subtask(b, piece->at.lane,
                     (struct subtask){kind, root, piece->bytes, src, dst, .whole_bytes = b->coll->bytes});
}

/* The root's host spreads the segment first, and the others once their leader has it. Also for fanout. */
static void build_bcast(struct builder *b)
{
    struct piece piece;
    if (!find_piece(b, &piece))
        return;
    enum coll_kind kind = b->coll->kind;
    if (piece.at.me.host == piece.at.root.host)
        on_host(b, &piece, kind, piece.at.root.index, piece.dst, piece.dst);
    on_lane(b, &piece, kind, piece.dst, piece.dst);
    if (piece.at.me.host != piece.at.root.host)
        on_host(b, &piece, kind, piece.at.leader, piece.dst, piece.dst);
}

/* Returns the partial result of the host, which only its leader has. With no data it is a fanin. */
static struct place reduce_on_host(struct builder *b, const struct piece *piece)
{
    struct place mine = plan_as_partial(b, piece->src, piece->bytes);
    struct place sum = travels_wide(b) ? mine : plan_partials(b, piece->at.lane ? piece->bytes : 0);
    on_host(b, piece, b->coll->reduction ? COLL_REDUCE : COLL_FANIN, piece->at.leader, mine, sum);
    return sum;
}

/* The lane reduces its hosts' partial results. Those of its ranks that `get` the result have it in `result`. */
static void reduce_on_lane(struct builder *b, const struct piece *piece, struct place sum, struct place result,
                           bool gets)
{
    on_lane(b, piece, b->coll->kind, sum, travels_wide(b) ? sum : result);
    if (piece->at.lane && gets && travels_wide(b))
        plan_conclude(b, result, sum, piece->bytes);
}

/* Also for barrier. */
static void build_allreduce(struct builder *b)
{
    struct piece piece;
    if (!find_piece(b, &piece))
        return;
    reduce_on_lane(b, &piece, reduce_on_host(b, &piece), piece.dst, true);
    on_host(b, &piece, b->coll->reduction ? COLL_BCAST : COLL_FANOUT, piece.at.leader, piece.dst, piece.dst);
}

/* Also for fanin. A leader that is not the root hands over to it. */
static void build_reduce(struct builder *b)
{
    struct piece piece;
    if (!find_piece(b, &piece))
        return;
    const struct levels *at = &piece.at;
    bool is_root = b->rank == b->root, hands_over = at->lane && at->me.host == at->root.host && !is_root;
    struct place sum = reduce_on_host(b, &piece), result = is_root ? piece.dst : as_final(sum);
    if (hands_over && travels_wide(b))
        result = plan_scratch(b, piece.bytes);
    reduce_on_lane(b, &piece, sum, result, is_root || hands_over);
    if (hands_over)
        plan_send(b, b->root, result, piece.bytes);
    else if (is_root && !at->lane)
        plan_receive(b, host_map_rank(at->map, at->me.host, at->leader), result, piece.bytes);
}

/* Also for exscan. A result is made of the hosts before this one, the ranks before this one on its host, and in a scan
 * its own operand. */
static void build_scan(struct builder *b)
{
    struct piece piece;
    if (!find_piece(b, &piece))
        return;
    struct position me = piece.at.me;
    size_t bytes = piece.bytes;
    struct place earlier = plan_partials(b, 2 * bytes), of_ranks = place_at(b, earlier, bytes);
    struct place mine = travels_wide(b) ? of_ranks : piece.src;
    /* Nobody needs the operand of the last rank, or the sum of the last host. */
    if (travels_wide(b) && b->rank + 1 < b->size)
        plan_copy(b, mine, piece.src, bytes);
    if (me.host + 1 < piece.at.map->hosts)
        on_host(b, &piece, COLL_REDUCE, piece.at.leader, mine, earlier);
    on_host(b, &piece, COLL_EXSCAN, 0, mine, of_ranks);
    on_lane(b, &piece, COLL_EXSCAN, earlier, earlier);
    if (me.host > 0)
        on_host(b, &piece, COLL_BCAST, piece.at.leader, earlier, earlier);

    struct place first = me.host > 0 ? earlier : of_ranks;
    rank_t parts = (me.host > 0) + (me.index > 0);
    if (b->coll->kind == COLL_SCAN)
        plan_reduce_among(b, piece.dst, piece.src, parts, first, parts, bytes);
    else if (parts)
        plan_reduce_among(b, piece.dst, first, 0, of_ranks, parts - 1, bytes);
}

const struct two_level vector_algorithms[] = {
    {TWO_LEVEL(build_allreduce), COLL_ALLREDUCE, COLL_ALLREDUCE},
    {TWO_LEVEL(build_allreduce), COLL_BARRIER, COLL_BARRIER},
    {TWO_LEVEL(build_bcast), COLL_BCAST, COLL_BCAST},
    {TWO_LEVEL(build_bcast), COLL_FANOUT, COLL_FANOUT},
    {TWO_LEVEL(build_reduce), COLL_REDUCE, COLL_REDUCE},
    {TWO_LEVEL(build_reduce), COLL_FANIN, COLL_FANIN},
    {TWO_LEVEL(build_scan), COLL_SCAN, COLL_EXSCAN},
    {TWO_LEVEL(build_scan), COLL_EXSCAN, COLL_EXSCAN},
    {{NULL}},
};
