/* The round-optimal bcast and reduce: n blocks in n - 1 + q rounds, where q = ceil(log2 p), for any p. The schedule is
 * Träff's.
 *
 * Rounds come in phases of q. In round k of each, a rank sends to the one skips[k] after it, and the root gives out the
 * phase's block k. That one reaches within the phase the ranks whose base block it is, and all others in the next.
 * Ranks here count from the root. */
#include "cl/basic/plans.h"

enum { MOST_ROUNDS = 20 };

_Static_assert(MAX_RANKS <= 1 << MOST_ROUNDS, "a phase has a round for each halving");

struct schedule {
    int rounds, blocks;
    rank_t skips[MOST_ROUNDS + 1]; /* the last is p */
    /* By round: a block of this phase, or less `rounds` one of the phase before. */
    int received[MOST_ROUNDS], sent[MOST_ROUNDS];
    rank_t me;
    int first, end; /* the rounds before the first are left out, so that the last block begins a phase */
};

/* The base blocks of the ranks from `first` to `last`, as bits. Those past a skip repeat the ones from rank 1 on. */
static uint32_t base_blocks(const struct schedule *s, rank_t first, rank_t last)
{
    uint32_t blocks = 0;
    for (int k = s->rounds - 1; k >= 0 && first <= last; k--) {
        rank_t skip = s->skips[k];
        if (first > skip) {
            first -= skip;
            last -= skip;
        } else if (last >= skip) {
            blocks |= 1U << k;
            for (int repeated = 0; s->skips[repeated] <= last - skip; repeated++)
                blocks |= 1U << repeated;
            last = skip - 1;
        }
    }
    return blocks;
}

/* The same for the ranks from `furthest` to `nearest` places before `rank`. The root has none. */
static uint32_t base_blocks_before(const struct schedule *s, rank_t rank, rank_t furthest, rank_t nearest)
{
    rank_t size = s->skips[s->rounds];
    if (furthest < nearest)
        return 0;
    rank_t first = (rank + size - (rank_t)min_size(furthest, size - 1)) % size, last = (rank + size - nearest) % size;
    if (first <= last)
        return base_blocks(s, first ? first : 1, last);
    return base_blocks(s, first, size - 1) | base_blocks(s, 1, last);
}

/* Each round a rank takes the highest block that it lacks and that the sender is sure to have. */
static void find_received(const struct schedule *s, rank_t rank, int *received)
{
    uint32_t base = rank ? base_blocks(s, rank, rank) : 0, lacking = ((1U << s->rounds) - 1) & ~base;
    rank_t reach = 0;
    for (int k = 0; k < s->rounds; k++) {
        reach += s->skips[k];
        if (s->skips[k] <= rank && rank < s->skips[k + 1]) {
            received[k] = __builtin_ctz(base);
            continue;
        }
        uint32_t offered = lacking & base_blocks_before(s, rank, s->skips[k + 1] - 1, s->skips[k]);
        if (!offered)
            offered = lacking & base_blocks_before(s, rank, reach, s->skips[k + 1]);
        if (!offered || k == s->rounds - 1)
            offered = lacking;
        int block = 31 - __builtin_clz(offered);
        lacking &= ~(1U << block);
        received[k] = block - s->rounds;
    }
}

static struct schedule find_schedule(const struct builder *b)
{
    struct schedule s = {(int)ceil_log(b->size, 2), (int)b->radix, .me = (b->rank + b->size - b->root) % b->size};
    for (int k = 0; k <= s.rounds; k++)
        s.skips[k] = ((b->size - 1) >> (s.rounds - k)) + 1;
    find_received(&s, s.me, s.received);
    for (int k = 0; k < s.rounds; k++) {
        int theirs[MOST_ROUNDS];
        find_received(&s, (s.me + s.skips[k]) % b->size, theirs);
        s.sent[k] = theirs[k];
    }
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): one rank alone runs no flat plan
    s.first = (s.rounds - (s.blocks - 1) % s.rounds) % s.rounds;
    s.end = s.first + s.blocks - 1 + s.rounds;
    return s;
}

/* What passes between two ranks in one round of a bcast. */
struct hop {
    rank_t peer;
    int block; /* negative for none */
    struct block place;
};

static struct hop hop_at(const struct builder *b, const struct schedule *s, int round, bool is_sent)
{
    int k = round % s->rounds, block = (is_sent ? s->sent : s->received)[k] + round - k - s->first;
    struct hop hop = {is_sent ? rank_after(b, s->skips[k]) : rank_before(b, s->skips[k]), -1};
    if (block < 0 || (is_sent ? hop.peer : b->rank) == b->root)
        return hop;
    hop.block = block < s->blocks ? block : s->blocks - 1;
    hop.place = block_share(b->bytes, b->element_size, (rank_t)s->blocks, (rank_t)hop.block);
    return hop;
}

static void scheduled_bcast(struct builder *b)
{
    struct schedule s = find_schedule(b);
    for (int round = s.first; round < s.end; round++) {
        struct hop out = hop_at(b, &s, round, true), in = hop_at(b, &s, round, false);
        if (out.block >= 0)
            plan_send(b, out.peer, place_at(b, DST, out.place.offset), out.place.bytes);
        if (in.block >= 0)
            plan_receive(b, in.peer, place_at(b, DST, in.place.offset), in.place.bytes);
        plan_wait(b);
    }
}

/* The bcast backwards. A block is under way for two phases, so the partial results take turns in that many slots. */
static void scheduled_reduce(struct builder *b)
{
    struct schedule s = find_schedule(b);
    size_t widest = divide_up(b->bytes / b->element_size, (size_t)s.blocks) * b->element_size;
    int slots = s.blocks < 2 * s.rounds ? s.blocks : 2 * s.rounds, held[2 * MOST_ROUNDS];
    struct place arrived = plan_partials(b, widest), sums = plan_partials(b, (size_t)slots * widest);
    memset(held, -1, sizeof held);
    for (int round = s.end - 1; round >= s.first; round--) {
        struct hop in = hop_at(b, &s, round, true), out = hop_at(b, &s, round, false);
        if (out.block >= 0) {
            struct place sum = place_at(b, sums, (size_t)(out.block % slots) * widest);
            struct place own = place_at(b, SRC, out.place.offset);
            bool has_sum = held[out.block % slots] == out.block, must_widen = b->partial_size != b->element_size;
            if (!has_sum && must_widen)
                plan_copy(b, sum, own, out.place.bytes);
            plan_send(b, out.peer, has_sum || must_widen ? sum : own, out.place.bytes);
        }
        if (in.block >= 0)
            plan_receive(b, in.peer, arrived, in.place.bytes);
        plan_wait(b);
        if (in.block < 0)
            continue;
        struct place sum = place_at(b, sums, (size_t)(in.block % slots) * widest);
        bool is_final = b->rank == b->root && round - s.first == in.block;
        plan_combine(b, is_final ? place_at(b, DST, in.place.offset) : sum,
                     held[in.block % slots] == in.block ? sum : place_at(b, SRC, in.place.offset), arrived,
                     in.place.bytes);
        held[in.block % slots] = in.block;
    }
}

static struct cost scheduled_cost(const struct workload *load)
{
    bool reduces = coll_reduces(load->kind);
    double rounds = load->radix - 1 + ceil_log(load->size, 2);
    double bytes = rounds * (reduces ? load->partial : load->bytes) / load->radix;
    return (struct cost){rounds, rounds, bytes, reduces ? bytes : 0};
}

const struct candidate scheduled_algorithms[] = {
    {FLAT("circulant", scheduled_bcast), COLL_BCAST, scheduled_cost, CUT_SHARES, HAS_BLOCKS},
    {FLAT("circulant", scheduled_reduce), COLL_REDUCE, scheduled_cost, CUT_SHARES, HAS_BLOCKS},
    {{NULL}},
};
