#include "tl/shm/chunks.h"

void chunks_init(struct chunks *chunks)
{
    for (uint32_t i = 0; i < chunks->count; i++) {
        chunks->free[i] = (uint16_t)(chunks->count - 1 - i);
        chunks->only_reader[i] = NO_RANK;
    }
    chunks->free_count = chunks->count;
}

static _Atomic uint8_t *flag_of(const struct chunks *chunks, uint32_t index, rank_t reader)
{
    return &chunks->holds[index * chunks->holds_stride + reader];
}

/* Acquire: the reader has finished before the chunk is written again. */
static enum hold hold_on(const struct chunks *chunks, uint32_t index)
{
    if (chunks->only_reader[index] != NO_RANK)
        return atomic_load_explicit(flag_of(chunks, index, chunks->only_reader[index]), memory_order_acquire);
    for (rank_t reader = 0; reader < chunks->host_ranks; reader++) {
        if (atomic_load_explicit(flag_of(chunks, index, reader), memory_order_acquire) == HOLD_UNREAD)
            return HOLD_UNREAD;
    }
    return HOLD_NONE;
}

static uint16_t *lent_at(struct chunks *chunks, uint32_t place)
{
    return &chunks->lent[(chunks->first_lent + place) % MOST_CHUNKS];
}

static uint32_t pop_lent(struct chunks *chunks)
{
    uint32_t index = *lent_at(chunks, 0);
    chunks->first_lent = (chunks->first_lent + 1) % MOST_CHUNKS;
    chunks->lent_count--;
    return index;
}

static void push_lent(struct chunks *chunks, uint32_t index)
{
    *lent_at(chunks, chunks->lent_count++) = (uint16_t)index;
}

static void push_free(struct chunks *chunks, uint32_t index, uint32_t depth)
{
    uint16_t *top = &chunks->free[chunks->free_count++], *place = top - depth;
    *top = *place;
    *place = (uint16_t)index;
    chunks->keepable_left += chunks->is_keepable[index];
    chunks->is_keepable[index] = false;
    chunks->only_reader[index] = NO_RANK;
}

/* Chunks mostly come back in order. One that does not goes to the end of the queue. */
static void look_at_oldest(struct chunks *chunks)
{
    uint32_t index = pop_lent(chunks);
    enum hold hold = hold_on(chunks, index);
    if (hold == HOLD_NONE)
        push_free(chunks, index, chunks->warm_count);
    else if (hold != HOLD_SPARE)
        push_lent(chunks, index);
}

bool chunks_available(struct chunks *chunks, size_t count)
{
    for (uint32_t left = chunks->lent_count; left && chunks->free_count < count; left--)
        look_at_oldest(chunks);
    return chunks->free_count >= count;
}

bool chunks_within_window(struct chunks *chunks, uint32_t window)
{
    for (uint32_t left = chunks->lent_count; left && chunks->lent_count >= window; left--)
        look_at_oldest(chunks);
    return chunks->lent_count < window && chunks_available(chunks, 1);
}

uint32_t chunks_take(struct chunks *chunks)
{
    if (!chunks->warm_count && chunks->lent_count && hold_on(chunks, *lent_at(chunks, 0)) != HOLD_UNREAD)
        look_at_oldest(chunks);
    if (!chunks_available(chunks, 1))
        return NO_CHUNK;
    uint32_t index = chunks->free[--chunks->free_count];
    chunks->warm_count -= chunks->warm_count > 0;
    push_lent(chunks, index);
    return index;
}

void chunks_hold(struct chunks *chunks, uint32_t index, rank_t reader, bool is_only_reader)
{
    /* The message that names the chunk publishes this too. */
    atomic_store_explicit(flag_of(chunks, index, reader), HOLD_UNREAD, memory_order_relaxed);
    chunks->only_reader[index] = is_only_reader ? reader : NO_RANK;
}

bool chunks_let_keep(struct chunks *chunks, uint32_t index)
{
    chunks->is_keepable[index] = chunks->keepable_left > 0;
    chunks->keepable_left -= chunks->is_keepable[index];
    return chunks->is_keepable[index];
}

bool chunks_lent_to(const struct chunks *chunks, uint32_t index, rank_t reader)
{
    return index < chunks->count && chunks->only_reader[index] == reader;
}

void chunks_welcome(struct chunks *chunks, uint32_t index)
{
    if (chunks->only_reader[index] == NO_RANK)
        return;
    for (uint32_t place = 0; place < chunks->lent_count; place++) {
        if (*lent_at(chunks, place) != index)
            continue;
        for (; place; place--)
            *lent_at(chunks, place) = *lent_at(chunks, place - 1);
        pop_lent(chunks);
        break;
    }
    push_free(chunks, index, 0);
    chunks->warm_count++;
}

void chunks_forget_reader(struct chunks *chunks, rank_t reader)
{
    for (uint32_t index = 0; index < chunks->count; index++) {
        uint8_t unread = HOLD_UNREAD;
        atomic_compare_exchange_strong(flag_of(chunks, index, reader), &unread, HOLD_NONE);
    }
}
