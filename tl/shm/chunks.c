#include "tl/shm/chunks.h"

void chunks_init(struct chunks *chunks)
{
    for (uint32_t i = 0; i < chunks->count; i++)
        chunks->free[i] = (uint16_t)(chunks->count - 1 - i);
    chunks->free_count = chunks->count;
}

static bool is_held(const struct chunks *chunks, uint32_t index)
{
    const _Atomic uint8_t *holds = chunks->holds + index * chunks->holds_stride;
    rank_t only = chunks->only_reader[index];
    rank_t end = only == NO_RANK ? chunks->host_ranks : only + 1;
    for (rank_t reader = only == NO_RANK ? 0 : only; reader < end; reader++) {
        /* Acquire: the reader has finished before the chunk is written again. */
        if (atomic_load_explicit(&holds[reader], memory_order_acquire))
            return true;
    }
    return false;
}

static void lend(struct chunks *chunks, uint32_t index)
{
    chunks->lent[(chunks->first_lent + chunks->lent_count++) % MOST_CHUNKS] = (uint16_t)index;
}

/* Chunks mostly come back in order. One that does not goes to the end of the queue. */
static void take_back(struct chunks *chunks, size_t wanted)
{
    for (uint32_t left = chunks->lent_count; left && chunks->free_count < wanted; left--) {
        uint32_t index = chunks->lent[chunks->first_lent];
        chunks->first_lent = (chunks->first_lent + 1) % MOST_CHUNKS;
        chunks->lent_count--;
        if (is_held(chunks, index))
            lend(chunks, index);
        else
            chunks->free[chunks->free_count++] = (uint16_t)index;
    }
}

bool chunks_available(struct chunks *chunks, size_t count)
{
    take_back(chunks, count);
    return chunks->free_count >= count;
}

uint32_t chunks_take(struct chunks *chunks)
{
    if (chunks->lent_count && !is_held(chunks, chunks->lent[chunks->first_lent]))
        take_back(chunks, chunks->free_count + 1);
    if (!chunks_available(chunks, 1))
        return NO_CHUNK;
    uint32_t index = chunks->free[--chunks->free_count];
    chunks->only_reader[index] = NO_RANK;
    lend(chunks, index);
    return index;
}

void chunks_hold(struct chunks *chunks, uint32_t index, rank_t reader, bool is_only_reader)
{
    /* The message that names the chunk publishes this too. */
    atomic_store_explicit(&chunks->holds[index * chunks->holds_stride + reader], 1, memory_order_relaxed);
    chunks->only_reader[index] = is_only_reader ? reader : NO_RANK;
}

void chunks_forget_reader(struct chunks *chunks, rank_t reader)
{
    for (uint32_t index = 0; index < chunks->count; index++)
        atomic_store_explicit(&chunks->holds[index * chunks->holds_stride + reader], 0, memory_order_relaxed);
}
