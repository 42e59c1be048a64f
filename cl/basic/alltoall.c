/* Alltoall and alltoallv. The messages are the same whether or not a rank works in place. */
#include "cl/basic/plans.h"

/* In Bruck's alltoallv every block has a cell: its length, and then its bytes if they fit. */
enum { CELL_BYTES = 128, CELL_HEADER = sizeof(uint64_t), CELL_PAYLOAD = CELL_BYTES - CELL_HEADER };

static bool travels(const struct blocks *blocks, rank_t peer, size_t shortest)
{
    return blocks_have_piece(blocks, peer) && (!shortest || blocks->list[peer].bytes >= shortest);
}

/* At turn t, rank r swaps blocks with rank t - r. Since they swap, a rank that works in place needs room for one
 * window of blocks only. Blocks under `shortest` bytes are left out. */
static void swap_blocks(struct builder *b, size_t shortest)
{
    struct blocks out = plan_blocks(b, SIDE_SRC), in = plan_blocks(b, SIDE_DST);
    size_t longest = 0, used = 0;
    for (rank_t peer = 0; peer < b->size && b->in_place; peer++)
        if (blocks_at(&out, peer).offset == blocks_at(&in, peer).offset)
            longest = max_size(longest, blocks_at(&out, peer).bytes);
    struct place saved = plan_scratch(b, min_size(b->size - 1, PEER_WINDOW) * longest);

    for (rank_t turn = 0; turn < b->size; turn++) {
        rank_t peer = (spread_turn(turn, b->size) + b->size - b->rank) % b->size;
        if (turn % PEER_WINDOW == 0) {
            plan_wait(b);
            used = 0;
        }
        if (peer == b->rank)
            continue;
        struct block leaving = blocks_at(&out, peer);
        struct place from = place_at(b, SRC, leaving.offset);
        if (travels(&out, peer, shortest)) {
            /* With absolute addresses for displacements, SRC is DST although no block is in place. */
            if (b->in_place && leaving.offset == blocks_at(&in, peer).offset) {
                from = place_at(b, saved, used++ * longest);
                plan_pack(b, from, SRC, &out, peer, 1);
            }
            plan_send(b, peer, from, leaving.bytes);
        }
        if (travels(&in, peer, shortest))
            plan_receive_block(b, peer, DST, &in, peer);
    }
    plan_unpack(b, place_of_block(b, SRC, &out, b->rank), DST, &in, b->rank, 1);
}

static void pairwise_alltoall(struct builder *b)
{
    swap_blocks(b, 0);
}

static struct cost pairwise_alltoall_cost(const struct workload *load)
{
    struct cost cost = linear_cost(load);
    cost.rounds = load->size > 1 ? (double)divide_up(load->size, PEER_WINDOW) : 0;
    return cost;
}

/* Copies the cells whose index has `bit` to or from consecutive bytes, and returns how many bytes those are. */
static size_t copy_cells(struct builder *b, struct place cells, size_t cell, rank_t bit, struct place packed, bool out)
{
    size_t done = 0;
    for (rank_t first = bit; first < b->size; first += 2 * bit) {
        size_t bytes = min_size(bit, b->size - first) * cell;
        struct place spread = place_at(b, cells, first * cell), close = place_at(b, packed, done);
        plan_copy(b, out ? close : spread, out ? spread : close, bytes);
        done += bytes;
    }
    return done;
}

/* The rank `distance` places after `position`, round the circle of ranks or round another order of them. */
static rank_t rank_round(const struct builder *b, const rank_t *order, rank_t position, rank_t distance)
{
    return order ? order[(position + distance) % b->size] : rank_after(b, distance);
}

/* Moves cell i to the rank i places on, by one hop for each bit of i. */
static void route_cells(struct builder *b, struct place cells, size_t cell, const rank_t *order, rank_t position)
{
    struct place leaving = plan_scratch(b, b->size / 2 * cell), arrived = plan_scratch(b, b->size / 2 * cell);
    for (rank_t bit = 1; bit < b->size; bit *= 2) {
        size_t bytes = copy_cells(b, cells, cell, bit, leaving, true);
        plan_send(b, rank_round(b, order, position, bit), leaving, bytes);
        plan_receive(b, rank_round(b, order, position, b->size - bit), arrived, bytes);
        plan_wait(b);
        copy_cells(b, cells, cell, bit, arrived, false);
    }
}

void bruck_alltoall_in_order(struct builder *b, const rank_t *order, rank_t position)
{
    struct blocks blocks = plan_blocks(b, SIDE_DST);
    struct place cells = plan_scratch(b, b->size * b->bytes);
    for (rank_t i = 0, run = order ? 1 : b->size; i < b->size; i += run)
        plan_pack(b, place_at(b, cells, i * b->bytes), SRC, &blocks, rank_round(b, order, position, i), run);
    route_cells(b, cells, b->bytes, order, position);
    for (rank_t i = 0; i < b->size; i++)
        plan_unpack(b, place_at(b, cells, i * b->bytes), DST, &blocks, rank_round(b, order, position, b->size - i), 1);
}

static void bruck_alltoall(struct builder *b)
{
    bruck_alltoall_in_order(b, NULL, 0);
}

static struct cost bruck_alltoall_cost(const struct workload *load)
{
    size_t hops = 0; /* the bits that are set in 0 ... p - 1 */
    for (size_t bit = 1; bit < load->size; bit *= 2)
        hops += load->size / (2 * bit) * bit + max_size(load->size % (2 * bit), bit) - bit;
    unsigned rounds = ceil_log(load->size, 2);
    double bytes = (double)hops * load->bytes;
    return (struct cost){rounds, rounds, bytes, 2 * bytes + load->size * (2 * load->bytes + 3 * COPY_STEP_BYTES)};
}

static void route_short_blocks(struct builder *b)
{
    struct place cells = plan_scratch(b, (size_t)b->size * CELL_BYTES);
    for (rank_t i = 1; i < b->size; i++) {
        struct place cell = place_at(b, cells, (size_t)i * CELL_BYTES);
        struct block block = b->coll->src_blocks[rank_after(b, i)];
        plan_stamp(b, cell, CELL_BYTES, block.bytes);
        if (block.bytes <= CELL_PAYLOAD)
            plan_copy(b, place_at(b, cell, CELL_HEADER), place_at(b, SRC, block.offset), block.bytes);
    }
    route_cells(b, cells, CELL_BYTES, NULL, 0);
    for (rank_t i = 1; i < b->size; i++) {
        struct place cell = place_at(b, cells, (size_t)i * CELL_BYTES);
        struct block block = b->coll->dst_blocks[rank_before(b, i)];
        plan_check(b, cell, rank_before(b, i), block.bytes);
        if (block.bytes <= CELL_PAYLOAD)
            plan_copy(b, place_at(b, DST, block.offset), place_at(b, cell, CELL_HEADER), block.bytes);
    }
}

/* No rank knows the lengths that it forwards, so short blocks travel in cells of one size, and the rest pairwise. */
static void bruck_alltoallv(struct builder *b)
{
    if (!b->segment)
        route_short_blocks(b);
    swap_blocks(b, CELL_PAYLOAD + 1);
}

static struct cost bruck_alltoallv_cost(const struct workload *load)
{
    struct workload cells = {load->size, 2, CELL_BYTES, CELL_BYTES};
    struct cost cost = bruck_alltoall_cost(&cells);
    /* Ranks do not share their counts. The guess is that a quarter of the blocks are short. */
    cost.messages += 0.75 * (load->size - 1) * (1 + 1.0 / PEER_WINDOW);
    return cost;
}

const struct candidate alltoall_algorithms[] = {
    {FLAT("pairwise", pairwise_alltoall), COLL_ALLTOALL, pairwise_alltoall_cost, CUT_MESSAGES},
    {FLAT("bruck", bruck_alltoall), COLL_ALLTOALL, bruck_alltoall_cost, CUT_BLOCKS},
    {FLAT("pairwise", pairwise_alltoall), COLL_ALLTOALLV, pairwise_alltoall_cost, CUT_MESSAGES},
    {FLAT("bruck", bruck_alltoallv), COLL_ALLTOALLV, bruck_alltoallv_cost, CUT_MESSAGES},
    {{NULL}},
};
