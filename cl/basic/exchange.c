/* Algorithms in which every rank talks to k - 1 others in each of about log_k p rounds. */
#include "cl/basic/plans.h"

/* The largest j k^i <= p with j < k: so many ranks take part in the exchange. */
static rank_t count_active(rank_t size, rank_t radix)
{
    rank_t power = 1;
    while (power <= size / radix)
        power *= radix;
    return size / power * power;
}

/* The first 2 * `idle` ranks form pairs, and the first of each pair acts for both. */
static rank_t rank_of_active(rank_t index, rank_t idle)
{
    return index < idle ? 2 * index : index + idle;
}

/* Each round, groups of k swap their partial results, and each member reduces all k in rank order. */
static void exchange_allreduce(struct builder *b)
{
    rank_t active = count_active(b->size, b->radix), idle = b->size - active;
    bool paired = b->rank < 2 * idle;
    if (paired && b->rank % 2) {
        plan_send(b, b->rank - 1, plan_as_partial(b, SRC, b->bytes), b->bytes);
        plan_wait(b);
        plan_receive(b, b->rank - 1, DST, b->bytes);
        return;
    }

    rank_t me = paired ? b->rank / 2 : b->rank - idle;
    struct place arrived = plan_partials(b, (min_size(b->radix, active) - 1) * b->bytes);
    struct place sum = SRC, partial = plan_partials(b, paired || active > b->radix ? b->bytes : 0);
    if (paired) {
        plan_receive(b, b->rank + 1, arrived, b->bytes);
        plan_wait(b);
        plan_combine(b, partial, SRC, arrived, b->bytes);
        sum = partial;
    }
    for (rank_t span = 1; span < active; span *= b->radix) {
        rank_t members = (rank_t)min_size(b->radix, active / span), index = me / span % members;
        sum = plan_as_partial(b, sum, b->bytes);
        for (rank_t i = 1; i < members; i++)
            plan_send(b, rank_of_active(me - index * span + (index + i) % members * span, idle), sum, b->bytes);
        for (rank_t i = 0; i + 1 < members; i++)
            plan_receive(b, rank_of_active(me - index * span + (i + (i >= index)) * span, idle),
                         place_at(b, arrived, i * b->bytes), b->bytes);
        plan_wait(b);
        plan_reduce_among(b, span * members == active ? DST : partial, sum, index, arrived, members - 1, b->bytes);
        sum = partial;
    }
    if (paired)
        plan_send(b, b->rank + 1, DST, b->bytes);
}

static struct cost exchange_allreduce_cost(const struct workload *load)
{
    rank_t active = count_active(load->size, load->radix);
    unsigned paired = active < load->size;
    size_t partners = 0;
    for (rank_t span = 1; span < active; span *= load->radix)
        partners += min_size(load->radix, active / span) - 1;
    double bytes = (double)(partners + paired) * load->partial;
    /* A pair's two messages overlap with nothing. */
    return (struct cost){ceil_log(active, load->radix) + 2 * paired, (double)partners + 2 * paired, bytes,
                         bytes + 2 * paired * load->bytes};
}

/* After round i a rank has heard, through others, from the k^i - 1 ranks before it. It has as many partners as
 * the root of a tree has children, and so the same cost. */
static void dissemination_barrier(struct builder *b)
{
    for (rank_t span = 1; span < b->size; span *= b->radix) {
        rank_t end = (rank_t)min_size((size_t)span * b->radix, b->size);
        for (rank_t distance = span; distance < end; distance += span)
            plan_send(b, rank_after(b, distance), DST, 0);
        for (rank_t distance = span; distance < end; distance += span)
            plan_receive(b, rank_before(b, distance), DST, 0);
        plan_wait(b);
    }
}

const struct candidate exchange_algorithms[] = {
    {FLAT("knomial", exchange_allreduce), COLL_ALLREDUCE, exchange_allreduce_cost, CUT_MESSAGES,
     HAS_RADIX | IN_RANK_ORDER | IN_TREE_ORDER_IF_EVEN},
    {FLAT("dissemination", dissemination_barrier), COLL_BARRIER, tree_bcast_cost, CUT_NEVER, HAS_RADIX},
    {{NULL}},
};
