/* Visits every state that the real protocol can reach in small cases: every order of posts, cancels, deliveries and
 * progress. As in the library, a rank makes progress only while it has a transfer in progress. In no state may a
 * byte be wrong, and every path must end with all transfers complete and nothing left behind. */
#include "mock.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_STEPS = 4, LONGEST = 8, POISON = 0x7e };
enum verb { STOP, SEND, RECEIVE, FAIL_TEAM };
enum { AFTER_PREVIOUS = 1, ACCESSOR = 2, TEAM_1 = 4 };

struct step {
    enum verb verb;
    rank_t peer;
    uint64_t tag;
    size_t bytes;
    unsigned flags;
    char content; /* tells apart the uses of one tag */
};

struct scenario {
    const char *name;
    struct limits limits;
    struct step steps[MOCK_RANKS][MOST_STEPS + 1];
    bool short_of_memory; /* any one allocation may fail */
    bool disagrees;       /* a receiver may fail team 1 */
    enum mock_rdma rdma;
};

/* Two control messages fit the kernel. Bytes go inline up to 1, pushed up to 2, and 2 at a time under leases of 4. */
enum { ROOM = 400, ONE_MESSAGE = MESSAGE_COST + 2, PLENTY = 1000 };
#define LIMITS(ids, eager, credit)                                                                                     \
    {                                                                                                                  \
        ids, eager, credit, 1, 2, 4                                                                                    \
    }

static const struct scenario scenarios[] = {
    {"three sends received in the opposite order, with one id",
     LIMITS(1, 0, 0),
     {{{SEND, 1, 1, 3}, {SEND, 1, 2, 5}, {SEND, 1, 3, 2}},
      {{RECEIVE, 0, 3, 2}, {RECEIVE, 0, 2, 5}, {RECEIVE, 0, 1, 3}}}},
    {"two ids that wrap past a long lease, for tags that differ in one high bit",
     {2, 0, 0, 1, 2, 6},
     {{{SEND, 1, 0, 6}, {SEND, 1, 1U << 15, 2}, {SEND, 1, 1ULL << 63, 2}},
      {{RECEIVE, 0, 0, 6}, {RECEIVE, 0, 1ULL << 63, 2}, {RECEIVE, 0, 1U << 15, 2}}}},
    {"a send is cancelled while the wire has it, and its receiver goes on",
     LIMITS(1, 2, PLENTY),
     {{{SEND, 1, 1, 2}, {SEND, 1, 2, 2, TEAM_1}, {FAIL_TEAM}, {SEND, 1, 3, 0}},
      {{RECEIVE, 0, 2, 2, TEAM_1}, {RECEIVE, 0, 1, 2}, {RECEIVE, 0, 3, 0}, {FAIL_TEAM}}}},
    {"credit held by a message that is received last",
     LIMITS(1, 2, ONE_MESSAGE),
     {{{SEND, 1, 1, 2}, {SEND, 1, 2, 1}, {SEND, 1, 3, 4}},
      {{RECEIVE, 0, 3, 4}, {RECEIVE, 0, 2, 1, AFTER_PREVIOUS}, {RECEIVE, 0, 1, 2, AFTER_PREVIOUS}}}},
    {"exchanges in opposite orders",
     LIMITS(1, 2, ONE_MESSAGE),
     {{{SEND, 1, 1, 1}, {RECEIVE, 1, 1, 1}, {SEND, 1, 2, 3}, {RECEIVE, 1, 2, 0}},
      {{SEND, 0, 2, 0}, {RECEIVE, 0, 2, 3}, {SEND, 0, 1, 1}, {RECEIVE, 0, 1, 1}}}},
    {"one tag used again and again by a sender that runs ahead",
     LIMITS(1, 2, PLENTY),
     {{{SEND, 1, 7, 2},
       {SEND, 1, 7, 1, AFTER_PREVIOUS, 1},
       {SEND, 1, 7, 2, AFTER_PREVIOUS, 2},
       {SEND, 1, 7, 3, AFTER_PREVIOUS, 3}},
      {{RECEIVE, 0, 7, 2},
       {RECEIVE, 0, 7, 1, AFTER_PREVIOUS, 1},
       {RECEIVE, 0, 7, 2, AFTER_PREVIOUS, 2},
       {RECEIVE, 0, 7, 3, AFTER_PREVIOUS, 3}}}},
    {"a sender whose last messages are eager and that then stops",
     LIMITS(1, 2, PLENTY),
     {{{SEND, 1, 1, 1}, {SEND, 1, 2, 2}, {SEND, 1, 3, 1}},
      {{RECEIVE, 0, 3, 1}, {RECEIVE, 0, 2, 2}, {RECEIVE, 0, 1, 1}}}},
    {"two senders with one tag, through accessors",
     LIMITS(1, 2, PLENTY),
     {{{RECEIVE, 1, 1, 5, ACCESSOR}, {RECEIVE, 2, 1, 3}}, {{SEND, 0, 1, 5}}, {{SEND, 0, 1, 3, ACCESSOR}}}},
    {"a team fails while another uses its tag and the only id",
     LIMITS(1, 2, PLENTY),
     {{{SEND, 1, 1, 7, TEAM_1}, {SEND, 1, 1, 3}, {FAIL_TEAM}},
      {{RECEIVE, 0, 1, 7, TEAM_1}, {RECEIVE, 0, 1, 3}, {FAIL_TEAM}}}},
    {"messages in device memory, while a team fails",
     LIMITS(1, 2, PLENTY),
     {{{SEND, 1, MOCK_DEVICE_TAG, 5, TEAM_1}, {SEND, 1, MOCK_DEVICE_TAG, 3}, {FAIL_TEAM}},
      {{RECEIVE, 0, MOCK_DEVICE_TAG, 5, TEAM_1}, {RECEIVE, 0, MOCK_DEVICE_TAG, 3}, {FAIL_TEAM}}}},
    {"device scratch runs short",
     LIMITS(1, 2, PLENTY),
     {{{SEND, 1, MOCK_DEVICE_TAG, 7}}, {{RECEIVE, 0, MOCK_DEVICE_TAG, 7}}},
     .short_of_memory = true},
    {"leases that are read, while a team fails",
     LIMITS(1, 2, PLENTY),
     {{{SEND, 1, 1, 5, TEAM_1}, {SEND, 1, 1, 3}, {FAIL_TEAM}},
      {{RECEIVE, 0, 1, 5, TEAM_1}, {RECEIVE, 0, 1, 3}, {FAIL_TEAM}}},
     .rdma = RDMA_WORKS},
    {"reads both ways, one of them into an accessor",
     LIMITS(2, 2, PLENTY),
     {{{SEND, 1, 1, 3}, {RECEIVE, 1, 1, 3, ACCESSOR}}, {{SEND, 0, 1, 3}, {RECEIVE, 0, 1, 3}}},
     .rdma = RDMA_WORKS},
    {"an allocation fails in a lease that is read",
     LIMITS(1, 2, PLENTY),
     {{{SEND, 1, 1, 5}}, {{RECEIVE, 0, 1, 5}}},
     .short_of_memory = true,
     .rdma = RDMA_WORKS},
    {"a source cannot be registered",
     LIMITS(1, 2, PLENTY),
     {{{SEND, 1, 1, 7, TEAM_1}, {FAIL_TEAM}, {SEND, 1, 1, 3}},
      {{RECEIVE, 0, 1, 7, TEAM_1}, {FAIL_TEAM}, {RECEIVE, 0, 1, 3}}},
     .rdma = RDMA_NOT_LENT},
    {"a destination cannot be registered",
     LIMITS(1, 2, PLENTY),
     {{{SEND, 1, 1, 7, TEAM_1}, {FAIL_TEAM}, {SEND, 1, 1, 3}},
      {{RECEIVE, 0, 1, 7, TEAM_1}, {FAIL_TEAM}, {RECEIVE, 0, 1, 3}}},
     .rdma = RDMA_NOT_READ},
    {"lengths that differ",
     LIMITS(1, 2, PLENTY),
     {{{SEND, 1, 1, 5, TEAM_1}, {FAIL_TEAM}, {SEND, 1, 1, 2}},
      {{RECEIVE, 0, 1, 1, TEAM_1}, {FAIL_TEAM}, {RECEIVE, 0, 1, 2}}},
     .disagrees = true},
    {"an allocation fails",
     LIMITS(1, 2, PLENTY),
     {{{SEND, 1, 1, 5}, {SEND, 1, 2, 1}}, {{RECEIVE, 0, 2, 1}, {RECEIVE, 0, 1, 5, ACCESSOR}}},
     .short_of_memory = true},
};

/* The protocol's blocks. Messages are so short here that only the start of each can change. */
enum { BLOCKS_PER_RANK = 16, BLOCK_BYTES = 16 * KIB, BLOCK_USED = sizeof(struct wire_op) + 256 };
static _Alignas(CACHE_LINE) char blocks[MOCK_RANKS * BLOCKS_PER_RANK][BLOCK_BYTES];

static struct world {
    uint64_t blocks_in_use;
    size_t next_step[MOCK_RANKS];
    bool has_failed_allocation;
    struct mock_transfer transfers[MOCK_RANKS][MOST_STEPS];
    char data[MOCK_RANKS][MOST_STEPS][LONGEST];
} world;

static const struct scenario *scenario;
static rank_t ranks, acting;
static unsigned failing_allocation; /* counted from 1 within the present move */

void copy_longer(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

void *pool_allocate(unsigned class_index)
{
    (void)class_index;
    if (failing_allocation && --failing_allocation == 0) {
        world.has_failed_allocation = true;
        return NULL;
    }
    for (size_t i = acting * BLOCKS_PER_RANK; i < (acting + 1) * BLOCKS_PER_RANK; i++) {
        if (!(world.blocks_in_use >> i & 1)) {
            world.blocks_in_use |= UINT64_C(1) << i;
            return memset(blocks[i], 0, BLOCK_USED);
        }
    }
    mock.fault = "the protocol took too much memory";
    return NULL;
}

void pool_free(void *block)
{
    world.blocks_in_use &= ~(UINT64_C(1) << ((char *)block - blocks[0]) / BLOCK_BYTES);
    memset(block, POISON, BLOCK_USED);
}

/* `derived` bytes follow from the others. */
static void for_each_region(void (*visit)(void *, size_t bytes, bool derived, void *), void *argument)
{
    visit(&world, sizeof world, false, argument);
    for (rank_t rank = 0; rank < ranks; rank++) {
        struct protocol *protocol = &mock.ranks[rank].protocol;
        visit(&mock.ranks[rank], sizeof mock.ranks[rank], false, argument);
        visit(protocol->channels, ranks * sizeof *protocol->channels, false, argument);
        const struct match_table *tables[] = {&protocol->posted, &protocol->early, &protocol->offers};
        for (size_t i = 0; i < ARRAY_LENGTH(tables); i++)
            visit(tables[i]->buckets, (tables[i]->mask + 1) * sizeof(void *), true, argument);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(blocks); i++) {
        if (world.blocks_in_use >> i & 1)
            visit(blocks[i], BLOCK_USED, blocks[i] == (char *)mock.ranks[i / BLOCKS_PER_RANK].protocol.spare, argument);
    }
}

static void save(void *region, size_t bytes, bool derived, void *cursor)
{
    (void)derived;
    *(char **)cursor = mempcpy(*(char **)cursor, region, bytes);
}

static void restore(void *region, size_t bytes, bool derived, void *cursor)
{
    (void)derived;
    memcpy(region, *(char **)cursor, bytes);
    *(char **)cursor += bytes;
}

static void digest(void *region, size_t bytes, bool derived, void *hash)
{
    uint64_t sum = 0;
    for (size_t at = 0; !derived && at < bytes; at += sizeof sum) {
        uint64_t word = 0;
        memcpy(&word, (char *)region + at, sizeof word);
        if (word)
            sum += hash_word(hash_word(at * 0xc2b2ae3d27d4eb4fULL, word), at);
    }
    *(uint64_t *)hash = hash_word(*(uint64_t *)hash, sum);
}

static uint64_t state_hash(void)
{
    uint64_t hash = 0;
    for_each_region(digest, &hash);
    return hash | 1;
}

static char expected_byte(const struct step *step, rank_t sender, size_t at)
{
    return (char)(hash_word(hash_word(step->tag, sender + 4 * (step->flags & TEAM_1)), at) % 100 + step->content);
}

static bool is_over(rank_t rank, size_t index)
{
    return index < world.next_step[rank] && !world.transfers[rank][index].pending;
}

/* A buffer is checked and poisoned the moment that its transfer is over, and must then stay so. */
static void inspect_buffers(rank_t rank)
{
    for (size_t i = 0; i < world.next_step[rank]; i++) {
        const struct step *step = &scenario->steps[rank][i];
        struct mock_transfer *transfer = &world.transfers[rank][i];
        char *data = world.data[rank][i];
        for (size_t at = 0; at < LONGEST; at++) {
            bool lent = transfer->data && at < step->bytes;
            if (!lent && data[at] != POISON)
                mock.fault = "a byte was written outside its transfer";
            else if (lent && transfer->done &&
                     data[at] != expected_byte(step, step->verb == SEND ? rank : step->peer, at))
                mock.fault = "a byte is wrong";
        }
        if (is_over(rank, i)) {
            memset(data, POISON, LONGEST);
            memset(transfer, 0, sizeof *transfer);
        }
    }
    if (mock.ranks[rank].lost_a_peer || (mock.ranks[rank].failed && !scenario->disagrees))
        mock.fault = "a failure was reported";
}

static bool take_step(rank_t rank)
{
    size_t index = world.next_step[rank];
    const struct step *step = &scenario->steps[rank][index];
    if (step->verb == STOP || (step->flags & AFTER_PREVIOUS && !is_over(rank, index - 1)))
        return false;
    world.next_step[rank]++;
    char *data = world.data[rank][index];
    if (step->verb == FAIL_TEAM) {
        mock.ranks[rank].ended[1] = true;
        for (size_t i = 0; i < index; i++) {
            if (scenario->steps[rank][i].flags & TEAM_1)
                mock_cancel(&world.transfers[rank][i]);
        }
        receive_purge(&mock.ranks[rank].protocol);
        return true;
    }
    for (size_t at = 0; step->verb == SEND && at < step->bytes; at++)
        data[at] = expected_byte(step, rank, at);
    struct mock_post post = {
        step->verb == SEND, step->flags & ACCESSOR, step->peer, (step->flags & TEAM_1) != 0, step->tag, step->bytes};
    mock_post(rank, &world.transfers[rank][index], &post, data);
    return true;
}

static bool is_waiting(rank_t rank)
{
    bool waiting = false;
    for (size_t i = 0; i < world.next_step[rank]; i++)
        waiting |= world.transfers[rank][i].pending;
    return waiting;
}

static bool make_progress(rank_t rank, rank_t from, size_t arrivals)
{
    if (arrivals > mock.ranks[from].worker.to[rank].in_kernel.count)
        return false;
    while (arrivals--)
        mock_deliver(from, rank);
    protocol_progress(&mock.ranks[rank].protocol);
    return true;
}

/* A rank's moves: its next step, or progress that finds 0 to MOST_ARRIVALS messages from one peer. */
enum { MOST_ARRIVALS = 3, MOVES = 2 + MOCK_RANKS * MOST_ARRIVALS, MOST_ALLOCATIONS = 4 };

static bool make_move(rank_t rank, unsigned move)
{
    acting = rank;
    bool possible = false;
    if (move == 0)
        possible = take_step(rank);
    else if (is_waiting(rank))
        possible = move == 1 ? make_progress(rank, rank, 0)
                             : make_progress(rank, (move - 2) / MOST_ARRIVALS, (move - 2) % MOST_ARRIVALS + 1);
    if (possible)
        inspect_buffers(rank);
    return possible;
}

/* At the end of a path. What cancelled transfers left on the wire goes once the ranks make progress again. */
static void check_the_end(void)
{
    for (rank_t rank = 0; rank < ranks; rank++) {
        if (is_waiting(rank) || scenario->steps[rank][world.next_step[rank]].verb != STOP)
            mock.fault = "deadlock";
    }
    for (unsigned round = 0; round < 20 * ranks * ranks; round++) {
        acting = round % ranks;
        if (!make_progress(acting, round / ranks % ranks, 1))
            make_progress(acting, acting, 0);
        inspect_buffers(acting);
    }
    size_t left = (size_t)__builtin_popcountll(world.blocks_in_use);
    for (rank_t rank = 0; rank < ranks; rank++) {
        const struct protocol *protocol = &mock.ranks[rank].protocol;
        left += protocol->posted.count + protocol->early.count + protocol->offers.count - (protocol->spare != NULL);
        left += protocol->worker->unexpected.count + protocol->worker->posted_count + protocol->worker->regions;
        for (rank_t peer = 0; peer < ranks; peer++)
            left += protocol->channels[peer].credit_taken != mock.ranks[peer].protocol.channels[rank].freed;
    }
    if (left && !mock.fault)
        mock.fault = "memory, a message or credit was left behind";
}

enum { SEEN_SLOTS = 1 << 21, DEEPEST = 200, SNAPSHOT_BYTES = 96 * KIB };
static uint64_t seen[SEEN_SLOTS], path[DEEPEST];
static size_t states;

static bool is_new(uint64_t hash)
{
    size_t slot = (hash >> 8) % SEEN_SLOTS;
    for (; seen[slot] && seen[slot] != hash; slot = (slot + 1) % SEEN_SLOTS)
        continue;
    bool fresh = !seen[slot];
    seen[slot] = hash;
    if (fresh && ++states > SEEN_SLOTS / 2)
        mock.fault = "too many states";
    return fresh;
}

static void explore(size_t depth);

/* Returns whether the move led to another state. */
static bool follow(size_t depth)
{
    uint64_t hash = state_hash();
    if (hash == path[depth] && !mock.fault)
        return false;
    for (size_t i = 0; i < depth; i++) {
        if (path[i] == hash)
            mock.fault = "livelock";
    }
    if (depth + 1 == DEEPEST)
        mock.fault = "a path is too long";
    if (!mock.fault && is_new(hash)) {
        path[depth + 1] = hash;
        explore(depth + 1);
    }
    return true;
}

static void explore(size_t depth)
{
    static char snapshots[DEEPEST][SNAPSHOT_BYTES];
    for_each_region(save, &(char *){snapshots[depth]});
    unsigned failures = scenario->short_of_memory && !world.has_failed_allocation ? MOST_ALLOCATIONS : 0;
    bool moved = false;
    for (unsigned choice = 0; choice < (failures + 1) * ranks * MOVES; choice++) {
        unsigned move = choice % MOVES, rank = choice / MOVES % ranks;
        failing_allocation = choice / MOVES / ranks;
        if (!make_move(rank, move))
            continue;
        failing_allocation = 0;
        moved |= follow(depth);
        if (mock.fault) {
            printf("  after move %u of rank %u\n", move, rank);
            return;
        }
        for_each_region(restore, &(char *){snapshots[depth]});
    }
    failing_allocation = 0;
    if (!moved)
        check_the_end();
}

int main(void)
{
    static struct pool pool; /* keeps no block */
    for (scenario = scenarios; scenario < scenarios + ARRAY_LENGTH(scenarios); scenario++) {
        ranks = scenario->steps[2][0].verb == STOP ? 2 : 3;
        memset(&world, 0, sizeof world);
        memset(world.data, POISON, sizeof world.data);
        memset(seen, 0, sizeof seen);
        states = 0;
        mock_start(ranks, &scenario->limits, ROOM, &pool);
        mock.rdma = scenario->rdma;
        path[0] = state_hash();
        explore(0);
        printf("%s: %zu states: %s\n", scenario->name, states, mock.fault ? mock.fault : "ok");
        if (mock.fault)
            return 1;
        mock_stop(ranks);
    }
    return 0;
}
