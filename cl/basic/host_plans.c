/* Collectives along a host's tree. Data is reduced or gathered in to a centre, and broadcast or scattered out again.
 *
 * A segment is a stretch of the vector, or of all blocks laid end to end in the tree's order. Each segment has other
 * leaders, so the members share the work. The centre of a stretch of blocks is the owner of its first byte: then only
 * the reduction or the broadcast goes far, and it crosses each boundary between domains once. */
#include "cl/basic/host.h"

struct tree_segment {
    const struct host_tree *tree;
    struct tree_edges near;
    struct block stretch;

    /* Where one side has blocks. */
    struct blocks pieces; /* of the stretch, by position, as they lie on that side */
    struct block_run run; /* the first of them that lie together there */
    struct block own;     /* the caller's piece, as it lies on the other side */
};

static struct block stretch_of(const struct builder *b)
{
    size_t whole = host_whole_bytes(b->coll->kind, b->coll->bytes, b->size);
    size_t step = divide_up(whole, b->element_size * b->segments) * b->element_size;
    size_t start = min_size(step * b->segment, whole);
    return (struct block){start, min_size(step, whole - start)};
}

/* Gives the positions from the first that has a piece to the last. */
static struct subtree cut_pieces(const struct builder *b, enum side side, struct block *list, struct tree_segment *s)
{
    struct blocks all = plan_blocks(b, side);
    struct subtree owners = {0, 0};
    size_t at = 0, end = s->stretch.offset + s->stretch.bytes;
    for (rank_t position = 0; position < b->size && at < end; position++) {
        struct block block = blocks_at(&all, s->tree->order[position]);
        size_t from = max_size(at, s->stretch.offset), to = min_size(at + block.bytes, end);
        if (from < to) {
            list[position] = (struct block){block.offset + from - at, to - from};
            owners = (struct subtree){owners.end ? owners.first : position, position + 1};
            if (position == s->tree->position)
                s->own = (struct block){from - at, to - from};
        }
        at += block.bytes;
    }
    s->pieces = blocks_listed(list, b->size);
    s->run = blocks_first_run(&s->pieces, owners.first, owners.end - owners.first);
    return owners;
}

static void find_neighbours(const struct builder *b, struct tree_segment *s, struct subtree owners)
{
    bool has_root = coll_has_root(b->coll->kind);
    rank_t centre = has_root     ? s->tree->position_of[b->root]
                    : owners.end ? owners.first
                                 : host_tree_leader((struct subtree){0, b->size}, b->segment);
    /* One member that is the centre of many segments in a row must not lead in them all. */
    bool is_spared = b->segments > 1 && (owners.end ? owners.first + 1 == owners.end : has_root) &&
                     !exec_needs_rank_order(b->coll->reduction);
    (is_spared ? host_tree_direct : host_tree_hang)(s->tree, centre, b->segment, &s->near);
}

static rank_t outer_before(const struct tree_edges *near, rank_t position)
{
    rank_t count = 0;
    for (rank_t i = 0; i < near->outer_count; i++)
        count += near->outer[i].position < position;
    return count;
}

/* Operands are folded in the tree's order. With no data it is a fanin. */
static void reduce_in(struct builder *b, const struct tree_segment *s, struct place operand, struct place result)
{
    const struct tree_edges *near = &s->near;
    size_t bytes = s->stretch.bytes;
    struct place arrived = plan_partials(b, near->outer_count * bytes), sum = operand;
    for (const struct neighbour *each = near->outer; each < near->outer + near->outer_count; each++)
        plan_receive(b, each->rank, place_at(b, arrived, outer_before(near, each->position) * bytes), bytes);
    plan_wait(b);
    if (near->outer_count) {
        sum = near->inner == NO_RANK ? result : arrived;
        plan_reduce_among(b, sum, operand, outer_before(near, s->tree->position), arrived, near->outer_count, bytes);
    }
    if (near->inner != NO_RANK)
        plan_send(b, near->inner, plan_as_partial(b, sum, bytes), bytes);
    plan_wait(b);
}

static void broadcast_out(struct builder *b, const struct tree_segment *s, struct place message)
{
    if (s->near.inner != NO_RANK)
        plan_receive(b, s->near.inner, message, s->stretch.bytes);
    plan_wait(b);
    for (rank_t i = 0; i < s->near.outer_count; i++)
        plan_send(b, s->near.outer[i].rank, message, s->stretch.bytes);
}

static size_t bytes_between(const struct tree_segment *s, rank_t first, rank_t end)
{
    return blocks_bytes(&s->pieces, first, end - first);
}

typedef void transfer_step(struct builder *b, rank_t peer, struct place place, size_t bytes);

/* `held` has the pieces of the caller's subtree, with no gaps. */
static void transfer_outer(struct builder *b, const struct tree_segment *s, struct place held, transfer_step *transfer)
{
    for (const struct neighbour *each = s->near.outer; each < s->near.outer + s->near.outer_count; each++) {
        size_t bytes = bytes_between(s, each->subtree.first, each->subtree.end);
        if (bytes)
            transfer(b, each->rank, place_at(b, held, bytes_between(s, s->near.own.first, each->subtree.first)), bytes);
    }
}

static void transfer_inner(struct builder *b, const struct tree_segment *s, struct place held, transfer_step *transfer)
{
    size_t bytes = bytes_between(s, s->near.own.first, s->near.own.end);
    if (s->near.inner != NO_RANK && bytes)
        transfer(b, s->near.inner, held, bytes);
    plan_wait(b);
}

static bool owns_all(const struct tree_segment *s)
{
    return s->own.bytes && s->own.bytes == s->stretch.bytes;
}

/* gather and allgather(v). */
static void collect_blocks(struct builder *b, const struct tree_segment *s)
{
    bool has_root = coll_has_root(b->coll->kind), gets_all = !has_root || b->rank == b->root;
    bool goes_straight = gets_all && !s->own.bytes && s->run.bytes == s->stretch.bytes;
    struct place mine = place_at(b, SRC, s->own.offset), all = mine;
    if (!owns_all(s)) {
        all = goes_straight ? place_at(b, DST, s->run.offset) : plan_scratch(b, s->stretch.bytes);
        plan_copy(b, place_at(b, all, bytes_between(s, 0, s->tree->position)), mine, s->own.bytes);
    }
    struct place held = place_at(b, all, bytes_between(s, 0, s->near.own.first));
    transfer_outer(b, s, held, plan_receive);
    plan_wait(b);
    transfer_inner(b, s, held, plan_send);
    if (!has_root)
        broadcast_out(b, s, all);
    if (gets_all && !goes_straight)
        plan_unpack_around(b, all, &s->pieces, s->tree->position, mine);
}

/* scatter and reduce_scatter(v). */
static void distribute_blocks(struct builder *b, const struct tree_segment *s)
{
    bool reduces = coll_reduces(b->coll->kind), has_all = reduces || b->rank == b->root;
    struct place mine = place_at(b, DST, s->own.offset), all = place_at(b, SRC, s->run.offset);
    if (has_all && s->run.bytes != s->stretch.bytes) {
        all = plan_scratch(b, s->stretch.bytes);
        plan_pack(b, all, SRC, &s->pieces, 0, b->size);
    }
    struct place held = all;
    if (reduces || !has_all)
        held = owns_all(s) ? mine : plan_scratch(b, bytes_between(s, s->near.own.first, s->near.own.end));
    if (reduces)
        reduce_in(b, s, all, held);
    transfer_inner(b, s, held, plan_receive);
    transfer_outer(b, s, held, plan_send);
    /* In place, a scatter's root has its block in the source, which must not be written. */
    plan_copy(b, mine,
              has_all && !reduces ? place_of_block(b, SRC, &s->pieces, s->tree->position)
                                  : place_at(b, held, bytes_between(s, s->near.own.first, s->tree->position)),
              s->own.bytes);
}

void host_build_tree(struct builder *b)
{
    const struct coll_traits *kind = &coll_kinds[b->coll->kind];
    struct tree_segment s;
    s.tree = host_tree_of(b);
    s.stretch = stretch_of(b);
    s.own = (struct block){0, 0};
    if (!s.tree || (b->segment && !s.stretch.bytes))
        return;
    if (!form_has_blocks(kind->src) && !form_has_blocks(kind->dst)) {
        struct place result = place_at(b, DST, s.stretch.offset);
        find_neighbours(b, &s, (struct subtree){0, 0});
        if (kind->pattern != FROM_ROOT)
            reduce_in(b, &s, place_at(b, SRC, s.stretch.offset), result);
        if (kind->pattern != TO_ROOT)
            broadcast_out(b, &s, result);
        return;
    }
    struct block *list = plan_list(b, b->size);
    if (!list)
        return;
    bool collects = form_has_blocks(kind->dst);
    find_neighbours(b, &s, cut_pieces(b, collects ? SIDE_DST : SIDE_SRC, list, &s));
    (collects ? collect_blocks : distribute_blocks)(b, &s);
}
