/* Scan and exscan. Each rank first finds the reduction of the ranks before it. */
#include "cl/basic/plans.h"

static void choose_width(struct builder *b)
{
    if (scans_narrow(b->coll->kind, b->size))
        b->partial_size = b->element_size;
}

static void conclude(struct builder *b, struct place before)
{
    if (b->coll->kind == COLL_SCAN)
        plan_reduce_among(b, DST, SRC, b->rank > 0, before, b->rank > 0, b->bytes);
    else if (b->rank > 0)
        plan_conclude(b, DST, before, b->bytes);
}

/* What a rank passes on: all that it has heard of, and its own operand. */
static struct place with_own(struct builder *b, struct place before, struct place room)
{
    plan_combine(b, room, before, SRC, b->bytes);
    return room;
}

/* After round i a rank has the reduction of the 2^i - 1 ranks before it. */
static void doubling_scan(struct builder *b)
{
    choose_width(b);
    struct place before = plan_partials(b, b->rank > 0 ? b->bytes : 0), sum = SRC;
    struct place arrived = plan_partials(b, b->rank > 1 ? b->bytes : 0);
    struct place room = plan_partials(b, b->rank > 0 && b->rank + 2 < b->size ? b->bytes : 0);
    for (rank_t span = 1; span < b->size; span *= 2) {
        if (b->rank + span < b->size) {
            bool has_news = span > 1 && b->rank >= span / 2;
            sum = has_news ? with_own(b, before, room) : plan_as_partial(b, sum, b->bytes);
            plan_send(b, b->rank + span, sum, b->bytes);
        }
        if (b->rank >= span)
            plan_receive(b, b->rank - span, span == 1 ? before : arrived, b->bytes);
        plan_wait(b);
        if (b->rank >= span && span > 1)
            plan_combine(b, before, arrived, before, b->bytes);
    }
    conclude(b, before);
}

static struct cost doubling_scan_cost(const struct workload *load)
{
    unsigned rounds = ceil_log(load->size, 2);
    return (struct cost){rounds, rounds, rounds * load->partial, 2 * rounds * load->partial};
}

/* A pipeline from rank to rank. */
static void chain_scan(struct builder *b)
{
    choose_width(b);
    struct place before = plan_partials(b, b->rank > 0 ? b->bytes : 0);
    if (b->rank > 0)
        plan_receive(b, b->rank - 1, before, b->bytes);
    plan_wait(b);
    if (b->rank + 1 < b->size)
        plan_send(b, b->rank + 1,
                  b->rank > 0 ? with_own(b, before, plan_partials(b, b->bytes)) : plan_as_partial(b, SRC, b->bytes),
                  b->bytes);
    plan_wait(b);
    conclude(b, before);
}

static struct cost chain_scan_cost(const struct workload *load)
{
    return (struct cost){load->size - 1, 1, load->partial, 2 * load->partial, load->size - 1};
}

/* Round i joins two aligned spans of 2^i ranks. The upper one puts the lower one's result before its prefixes. */
static void butterfly_scan(struct builder *b)
{
    struct place total = plan_as_partial(b, SRC, b->bytes), prefix = total, arrived = plan_partials(b, b->bytes);
    struct place totals = plan_partials(b, b->bytes), prefixes = plan_partials(b, b->bytes);
    bool has_prefix = b->coll->kind == COLL_SCAN;
    for (rank_t span = 1; span < b->size; span *= 2) {
        rank_t partner = b->rank ^ span;
        bool is_upper = b->rank & span, goes_on = (b->rank | (2 * span - 1)) + 1 < b->size;
        if (partner < b->size && (!is_upper || goes_on))
            plan_send(b, partner, total, b->bytes);
        if (is_upper || goes_on)
            plan_receive(b, partner, arrived, b->bytes);
        plan_wait(b);
        if (is_upper) {
            plan_reduce_among(b, prefixes, arrived, 0, prefix, has_prefix, b->bytes);
            prefix = prefixes;
            has_prefix = true;
        }
        if (goes_on) {
            plan_combine(b, totals, is_upper ? arrived : total, is_upper ? total : arrived, b->bytes);
            total = totals;
        }
    }
    if (has_prefix)
        plan_conclude(b, DST, prefix, b->bytes);
}

/* Each rank gets a share of every operand, makes all prefixes of it, and hands those back. */
static void direct_scan(struct builder *b)
{
    struct blocks shares = plan_shares(b);
    struct block mine = blocks_at(&shares, b->rank);
    struct place operands = plan_scratch(b, b->size * mine.bytes);
    plan_copy(b, place_at(b, operands, b->rank * mine.bytes), place_at(b, SRC, mine.offset), mine.bytes);
    for (rank_t distance = 1; distance < b->size; distance++) {
        rank_t giver = rank_before(b, distance);
        make_room(b, distance);
        plan_send_block(b, rank_after(b, distance), SRC, &shares, rank_after(b, distance));
        plan_receive(b, giver, place_at(b, operands, giver * mine.bytes), mine.bytes);
    }
    plan_wait(b);
    /* From the last down, so that each prefix can replace its last operand. */
    rank_t skipped = b->coll->kind == COLL_EXSCAN;
    for (rank_t last = b->size - skipped; last--;)
        plan_reduce_among(b, place_at(b, operands, last * mine.bytes), operands, 0, place_at(b, operands, mine.bytes),
                          last, mine.bytes);
    if (b->rank >= skipped)
        plan_copy(b, place_at(b, DST, mine.offset), place_at(b, operands, (b->rank - skipped) * mine.bytes),
                  mine.bytes);
    for (rank_t distance = 1; distance < b->size; distance++) {
        rank_t taker = rank_after(b, distance);
        make_room(b, distance);
        if (taker >= skipped)
            plan_send(b, taker, place_at(b, operands, (taker - skipped) * mine.bytes), mine.bytes);
        if (b->rank >= skipped)
            plan_receive_block(b, rank_before(b, distance), DST, &shares, rank_before(b, distance));
    }
}

/* A plan names p^2 / 2 operands. For so many ranks that takes nearly a megabyte. */
enum { MOST_DIRECT_RANKS = 256 };

static struct cost direct_scan_cost(const struct workload *load)
{
    struct workload share = {load->size, load->radix, load->bytes / load->size};
    struct cost half = linear_cost(&share);
    return (struct cost){2 * half.rounds, 2 * half.messages, 2 * half.bytes,
                         (share.bytes + COPY_STEP_BYTES) * load->size * load->size / 2};
}

const struct candidate scan_algorithms[] = {
    {FLAT("doubling", doubling_scan), COLL_SCAN, doubling_scan_cost, CUT_MESSAGES, IN_RANK_ORDER},
    {FLAT("chain", chain_scan), COLL_SCAN, chain_scan_cost, CUT_PIPELINE, IN_RANK_ORDER},
    {FLAT("doubling", doubling_scan), COLL_EXSCAN, doubling_scan_cost, CUT_MESSAGES, IN_RANK_ORDER},
    {FLAT("chain", chain_scan), COLL_EXSCAN, chain_scan_cost, CUT_PIPELINE, IN_RANK_ORDER},
    {FLAT("butterfly", butterfly_scan), COLL_SCAN, doubling_scan_cost, CUT_MESSAGES, UP_THE_TREE | FOR_REPRODUCIBLE},
    {FLAT("direct", direct_scan), COLL_SCAN, direct_scan_cost, CUT_SHARES, ALL_AT_ONCE | FOR_REPRODUCIBLE,
     MOST_DIRECT_RANKS},
    {FLAT("butterfly", butterfly_scan), COLL_EXSCAN, doubling_scan_cost, CUT_MESSAGES, UP_THE_TREE | FOR_REPRODUCIBLE},
    {FLAT("direct", direct_scan), COLL_EXSCAN, direct_scan_cost, CUT_SHARES, ALL_AT_ONCE | FOR_REPRODUCIBLE,
     MOST_DIRECT_RANKS},
    {{NULL}},
};
