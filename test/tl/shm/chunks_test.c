/* Seeded histories of one pool and its readers, beside a plain record of who has each chunk. */
#include "tl/shm/chunks.h"

#include <stdio.h>
#include <stdlib.h>

enum { READERS = 3, WINDOW = 4, SEEDS = 300, STEPS = 2000, NOBODY = -1 };

#define EXPECT(condition)                                                                                              \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            fprintf(stderr, "seed %d, line %d: %s\n", seed, __LINE__, #condition);                                     \
            exit(1);                                                                                                   \
        }                                                                                                              \
    } while (0)

static int seed;
static uint64_t draws;
static _Atomic uint8_t holds[MOST_CHUNKS][READERS];
static struct chunks chunks;

static struct {
    unsigned unread; /* a bit for each reader */
    bool has_one_reader;
    int keeper;
} record[MOST_CHUNKS];

static uint32_t draw(uint32_t limit)
{
    return (uint32_t)(hash_word(hash_word((uint64_t)seed, ++draws), 0) >> 32) % limit;
}

static uint32_t count_unused(void)
{
    uint32_t unused = 0;
    for (uint32_t index = 0; index < chunks.count; index++)
        unused += !record[index].unread && record[index].keeper == NOBODY;
    return unused;
}

static void send(unsigned readers)
{
    bool any_unused = count_unused();
    uint32_t index = chunks_take(&chunks);
    EXPECT((index != NO_CHUNK) == any_unused);
    if (index == NO_CHUNK)
        return;
    EXPECT(index < chunks.count && !record[index].unread && record[index].keeper == NOBODY);
    record[index].unread = readers;
    record[index].has_one_reader = __builtin_popcount(readers) == 1;
    for (rank_t reader = 0; reader < READERS; reader++) {
        if (readers >> reader & 1)
            chunks_hold(&chunks, index, reader, record[index].has_one_reader);
    }
}

static void read_chunk(uint32_t index, rank_t reader)
{
    if (!(record[index].unread >> reader & 1))
        return;
    bool keeps = record[index].has_one_reader && draw(2);
    record[index].unread &= ~(1U << reader);
    record[index].keeper = keeps ? (int)reader : NOBODY;
    holds[index][reader] = keeps ? HOLD_SPARE : HOLD_NONE;
}

static void give_back(uint32_t index)
{
    if (record[index].keeper == NOBODY)
        return;
    for (rank_t reader = 0; reader < READERS; reader++)
        EXPECT(chunks_lent_to(&chunks, index, reader) == ((int)reader == record[index].keeper));
    chunks_welcome(&chunks, index);
    /* A peer that names it twice frees it once. */
    chunks_welcome(&chunks, index);
    record[index].keeper = NOBODY;
    /* It is in the cache, so it comes next. */
    EXPECT(draw(2) || chunks_take(&chunks) == index);
}

static void forget(rank_t reader)
{
    chunks_forget_reader(&chunks, reader);
    for (uint32_t index = 0; index < chunks.count; index++)
        record[index].unread &= ~(1U << reader);
}

static void check_counts(void)
{
    uint32_t unused = count_unused(), unread = 0;
    for (uint32_t index = 0; index < chunks.count; index++)
        unread += record[index].unread != 0;
    EXPECT(chunks_within_window(&chunks, WINDOW) == (unused && unread < WINDOW));
    EXPECT(chunks_available(&chunks, unused) && !chunks_available(&chunks, unused + 1));
}

static void run_history(void)
{
    uint32_t count = seed % 10 ? 1 + draw(12) : MOST_CHUNKS;
    chunks = (struct chunks){.holds = holds[0], .holds_stride = READERS, .count = count, .host_ranks = READERS};
    chunks_init(&chunks);
    for (uint32_t index = 0; index < count; index++) {
        for (rank_t reader = 0; reader < READERS; reader++)
            holds[index][reader] = HOLD_NONE;
        record[index].unread = 0;
        record[index].keeper = NOBODY;
    }
    for (int step = 0; step < STEPS; step++) {
        uint32_t action = draw(100), index = draw(count);
        if (action < 20)
            send(draw(1 << READERS));
        else if (action < 80)
            read_chunk(index, draw(READERS));
        else if (action < 95)
            give_back(index);
        else if (action < 99)
            check_counts();
        else
            forget(draw(READERS));
    }
}

int main(void)
{
    for (seed = 0; seed < SEEDS; seed++)
        run_history();
    return 0;
}
