/* Scan and exscan. Each rank first finds the reduction of the ranks before it. */
#include "cl/basic/plans.h"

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

const struct candidate scan_algorithms[] = {
    {FLAT("doubling", doubling_scan), COLL_SCAN, doubling_scan_cost, CUT_MESSAGES, IN_RANK_ORDER},
    {FLAT("chain", chain_scan), COLL_SCAN, chain_scan_cost, CUT_PIPELINE, IN_RANK_ORDER},
    {FLAT("doubling", doubling_scan), COLL_EXSCAN, doubling_scan_cost, CUT_MESSAGES, IN_RANK_ORDER},
    {FLAT("chain", chain_scan), COLL_EXSCAN, chain_scan_cost, CUT_PIPELINE, IN_RANK_ORDER},
    {{NULL}},
};
