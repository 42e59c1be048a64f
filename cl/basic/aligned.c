/* Reductions whose partial results are all subtrees of the tree in exec.h, for any number of ranks.
 *
 * The butterflies run among P virtual ranks, the next power of two. Those from p on have no operand, and rank v - P/2
 * plays their role besides its own. So there is no round before or after, in which other ranks would have to be
 * combined than the tree combines. */
#include "cl/basic/plans.h"

enum { ROLES = 2 };

static rank_t virtual_size(const struct builder *b)
{
    return 2 * tree_left_size(b->size);
}

static rank_t player_of(const struct builder *b, rank_t role)
{
    return role < b->size ? role : role - virtual_size(b) / 2;
}

/* Lists the caller's, its own first, and returns how many there are. */
static unsigned find_roles(const struct builder *b, rank_t roles[ROLES])
{
    roles[0] = b->rank;
    roles[1] = b->rank + virtual_size(b) / 2;
    return roles[1] >= b->size && roles[1] < virtual_size(b) ? 2 : 1;
}

static bool span_has_operands(const struct builder *b, rank_t role, rank_t span)
{
    return role - role % span < b->size;
}

/* ---- Doubling: each round, groups of k roles swap whole partial results. ---- */

struct hop {
    rank_t peer, from, to;
    struct place place;
};

struct hop_list {
    struct hop hops[ROLES * MAX_RADIX];
    unsigned count;
};

/* Both ends must list the transfers between them in one order. */
static void insert_hop(struct hop_list *list, struct hop hop)
{
    unsigned at = list->count++;
    for (; at; at--) {
        const struct hop *before = &list->hops[at - 1];
        if (before->peer != hop.peer   ? before->peer < hop.peer
            : before->from != hop.from ? before->from < hop.from
                                       : before->to < hop.to)
            break;
        list->hops[at] = *before;
    }
    list->hops[at] = hop;
}

struct doubling {
    rank_t roles[ROLES];
    unsigned count;
    struct place sums[ROLES], arrived[ROLES];
};

/* A role's operands arrive in a row, by the order of their spans. Those of the caller's other role are copied. */
static void swap_sums(struct builder *b, const struct doubling *self, rank_t span, rank_t members)
{
    bool is_last = span * members == virtual_size(b);
    struct hop_list sends = {.count = 0}, receives = {.count = 0};
    for (unsigned i = 0; i < self->count; i++) {
        rank_t role = self->roles[i], index = role / span % members;
        for (rank_t j = 0; j < members; j++) {
            rank_t other = role - index * span + j * span, peer = player_of(b, other);
            struct place slot = place_at(b, self->arrived[i], (j - (j > index)) * b->bytes);
            bool gets = j != index && span_has_operands(b, other, span) && (!is_last || !i);
            if (gets && peer == b->rank)
                plan_copy(b, slot, self->sums[!i], b->bytes);
            else if (gets)
                insert_hop(&receives, (struct hop){peer, other, role, slot});
            if (peer != b->rank && span_has_operands(b, role, span) && (!is_last || other < b->size))
                insert_hop(&sends, (struct hop){peer, role, other, self->sums[i]});
        }
    }
    for (unsigned i = 0; i < sends.count; i++)
        plan_send(b, sends.hops[i].peer, sends.hops[i].place, b->bytes);
    for (unsigned i = 0; i < receives.count; i++)
        plan_receive(b, receives.hops[i].peer, receives.hops[i].place, b->bytes);
    plan_wait(b);
}

static void butterfly_allreduce(struct builder *b)
{
    rank_t all = virtual_size(b), radix = tree_left_size(b->radix + 1);
    struct doubling self;
    self.count = find_roles(b, self.roles);
    struct place rooms[ROLES];
    for (unsigned i = 0; i < self.count; i++) {
        self.sums[i] = rooms[i] = plan_partials(b, b->bytes);
        self.arrived[i] = plan_partials(b, (min_size(radix, all) - 1) * b->bytes);
    }
    self.sums[0] = plan_as_partial(b, SRC, b->bytes);
    for (rank_t span = 1; span < all; span *= radix) {
        rank_t members = (rank_t)min_size(radix, all / span);
        bool is_last = span * members == all;
        swap_sums(b, &self, span, members);
        for (unsigned i = 0; i < (is_last ? 1 : self.count); i++) {
            rank_t role = self.roles[i], index = role / span % members, first = role - role % (span * members);
            rank_t operands = first < b->size ? (rank_t)min_size(divide_up(b->size - first, span), members) : 0;
            struct place result = is_last ? DST : rooms[i];
            if (index < operands)
                plan_reduce_among(b, result, self.sums[i], index, self.arrived[i], operands - 1, b->bytes);
            else if (operands)
                plan_reduce_among(b, result, self.arrived[i], 0, place_at(b, self.arrived[i], b->bytes), operands - 1,
                                  b->bytes);
            self.sums[i] = result;
        }
    }
}

static struct cost butterfly_allreduce_cost(const struct workload *load)
{
    rank_t all = 2 * tree_left_size(load->size), radix = tree_left_size(load->radix + 1);
    double partners = 0;
    for (rank_t span = 1; span < all; span *= radix) {
        double others = (double)min_size(radix, all / span) - 1;
        partners += load->size % (span * radix) && all > load->size ? ROLES * others : others;
    }
    return (struct cost){ceil_log(all, radix), partners, partners * load->partial, (partners + 1) * load->partial};
}

/* ---- Halving: each round, two roles share out the blocks that both have, nearest roles first. ---- */

struct range {
    rank_t first, end;
};

static struct range half_of(struct range range, bool is_upper)
{
    rank_t middle = range.first + (range.end - range.first) / 2;
    return is_upper ? (struct range){middle, range.end} : (struct range){range.first, middle};
}

static size_t range_bytes(const struct blocks *blocks, rank_t first, rank_t end)
{
    return blocks_bytes(blocks, first, end - first);
}

/* What a role has before a round, and then keeps and gives. */
struct halver {
    rank_t role, partner;
    struct range range, kept, given;
    struct place sums, arrived, room; /* each begins with the first block that it is for */
};

static struct place sums_of(const struct builder *b, const struct blocks *blocks, const struct halver *self,
                            struct range part)
{
    return place_at(b, self->sums, range_bytes(blocks, self->range.first, part.first));
}

static void swap_halves(struct builder *b, const struct blocks *blocks, struct halver *halvers, unsigned count,
                        rank_t span)
{
    for (struct halver *self = halvers; self < halvers + count; self++) {
        self->partner = self->role ^ span;
        self->kept = half_of(self->range, self->role & span);
        self->given = half_of(self->range, !(self->role & span));
        rank_t peer = player_of(b, self->partner);
        if (peer != b->rank && span_has_operands(b, self->role, span) && self->given.first < self->given.end)
            plan_send(b, peer, sums_of(b, blocks, self, self->given),
                      range_bytes(blocks, self->given.first, self->given.end));
    }
    for (struct halver *self = halvers; self < halvers + count; self++) {
        rank_t peer = player_of(b, self->partner);
        if (peer != b->rank && span_has_operands(b, self->partner, span) && self->kept.first < self->kept.end)
            plan_receive(b, peer, self->arrived, range_bytes(blocks, self->kept.first, self->kept.end));
    }
    plan_wait(b);
}

/* The results stay where the sums lay, unless those are the user's or the round is the last. */
static void combine_halves(struct builder *b, const struct blocks *blocks, struct halver *halvers, unsigned count,
                           rank_t span)
{
    struct place results[ROLES];
    for (unsigned i = 0; i < count; i++) {
        const struct halver *self = &halvers[i];
        size_t bytes = range_bytes(blocks, self->kept.first, self->kept.end);
        struct place own = sums_of(b, blocks, self, self->kept);
        struct place other =
            player_of(b, self->partner) == b->rank ? sums_of(b, blocks, &halvers[!i], self->kept) : self->arrived;
        results[i] = 2 * span == virtual_size(b) ? plan_scratch(b, bytes) : own.space == SPACE_SRC ? self->room : own;
        bool is_upper = self->role & span;
        if (span_has_operands(b, self->role | span, span))
            plan_combine(b, results[i], is_upper ? other : own, is_upper ? own : other, bytes);
        else if (span_has_operands(b, self->role & ~span, span))
            plan_copy(b, results[i], is_upper ? other : own, bytes);
    }
    for (unsigned i = 0; i < count; i++) {
        halvers[i].sums = results[i];
        halvers[i].range = halvers[i].kept;
    }
}

static rank_t role_with_block(const struct builder *b, rank_t block)
{
    struct range range = {0, b->size};
    rank_t role = 0;
    for (rank_t span = 1; span < virtual_size(b); span *= 2) {
        role |= block >= half_of(range, true).first ? span : 0;
        range = half_of(range, role & span);
    }
    return role;
}

/* A role ends with one block or none, and a last round takes each to its owner. */
static void halve_blocks(struct builder *b, const struct blocks *blocks, struct place result)
{
    rank_t roles[ROLES];
    unsigned count = find_roles(b, roles);
    struct halver halvers[ROLES];
    size_t bytes = range_bytes(blocks, 0, b->size);
    struct block_run run = blocks_first_run(blocks, 0, b->size);
    for (unsigned i = 0; i < count; i++) {
        struct range all = {0, b->size}, kept = half_of(all, roles[i] & 1);
        size_t half = range_bytes(blocks, kept.first, kept.end);
        halvers[i] =
            (struct halver){roles[i], .range = all, .sums = SRC, plan_partials(b, half), plan_partials(b, half)};
    }
    if (run.bytes == bytes) {
        halvers[0].sums = plan_as_partial(b, place_at(b, SRC, run.offset), bytes);
    } else {
        halvers[0].sums = plan_partials(b, bytes);
        plan_pack(b, halvers[0].sums, SRC, blocks, 0, b->size);
    }
    for (rank_t span = 1; span < virtual_size(b); span *= 2) {
        swap_halves(b, blocks, halvers, count, span);
        combine_halves(b, blocks, halvers, count, span);
    }
    for (const struct halver *self = halvers; self < halvers + count; self++) {
        size_t length = range_bytes(blocks, self->range.first, self->range.end);
        if (self->range.first < self->range.end && self->range.first == b->rank)
            plan_copy(b, result, self->sums, length);
        else if (self->range.first < self->range.end)
            plan_send(b, self->range.first, self->sums, length);
    }
    rank_t giver = player_of(b, role_with_block(b, b->rank));
    if (giver != b->rank)
        plan_receive(b, giver, result, blocks_at(blocks, b->rank).bytes);
    plan_wait(b);
}

static struct cost halve_blocks_cost(const struct workload *load)
{
    rank_t all = 2 * tree_left_size(load->size);
    double rounds = ceil_log(load->size, 2) + 1, blocks = load->size - 1;
    /* A role without an operand takes part from the first round in which its partner has one. */
    double extra = all == load->size ? 0 : (double)load->size / (load->size & -load->size);
    return (struct cost){rounds, rounds, (blocks + extra) * load->partial + load->bytes,
                         (blocks + extra) * load->partial};
}

static void halving_reduce(struct builder *b)
{
    reduce_by_blocks(b, halve_blocks);
}

static struct cost halving_reduce_cost(const struct workload *load)
{
    return cost_by_blocks(load, halve_blocks_cost, circulant_allgather_cost);
}

enum { ALIGNED = UP_THE_TREE | FOR_REPRODUCIBLE };

const struct candidate aligned_algorithms[] = {
    {FLAT("butterfly", butterfly_allreduce), COLL_ALLREDUCE, butterfly_allreduce_cost, CUT_MESSAGES,
     ALIGNED | HAS_RADIX},
    {FLAT("halving", halving_reduce), COLL_ALLREDUCE, halving_reduce_cost, CUT_SHARES, ALIGNED},
    {FLAT("halving", halving_reduce), COLL_REDUCE, halving_reduce_cost, CUT_SHARES, ALIGNED},
    {FLAT("halving", halving_reduce), COLL_REDUCE_SCATTER, halving_reduce_cost, CUT_BLOCKS, ALIGNED},
    {FLAT("halving", halving_reduce), COLL_REDUCE_SCATTERV, halving_reduce_cost, CUT_BLOCKS, ALIGNED},
    {{NULL}},
};
