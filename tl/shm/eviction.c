#include "tl/shm/eviction.h"

#include "tl/shm/mapped.h"
#include "util/clock.h"

#include <stdlib.h>
#include <ucc/api/tutti/memory.h>

enum { SAMPLE_BYTES = HEAP_SHARED_FROM, BYTES_PER_SAMPLE = 2048 * SAMPLE_BYTES, MOST_VOTES = 3 };

struct eviction {
    void *sample;
    bool is_being_read;
    size_t unsampled_bytes;
    unsigned votes; /* rises with each sample that eviction wins, and falls with each other */
};

#ifdef __x86_64__
#include <cpuid.h>
#include <x86intrin.h>

bool eviction_is_possible(void)
{
    unsigned a, b, c, d;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_CLFLUSHOPT;
}

__attribute__((target("clflushopt"))) static void evict(const char *start, size_t bytes)
{
    for (size_t offset = 0; offset < bytes; offset += CACHE_LINE)
        _mm_clflushopt((void *)(start + offset));
}
#else
bool eviction_is_possible(void)
{
    return false;
}

static void evict(const char *start, size_t bytes)
{
    (void)start, (void)bytes;
}
#endif

/* As a program would: the C library's memset may avoid fetching the lines. */
static double time_writing(void *sample, bool evicts)
{
    double start = clock_now();
    if (evicts)
        evict(sample, SAMPLE_BYTES);
    atomic_thread_fence(memory_order_seq_cst);
    for (size_t offset = 0; offset < SAMPLE_BYTES; offset += CACHE_LINE)
        ((volatile char *)sample)[offset] = 0;
    atomic_thread_fence(memory_order_seq_cst);
    return clock_now() - start;
}

void eviction_prepare(struct shm *shm, struct shm_channel *channel, size_t bytes)
{
    if (shm->eviction != EVICTION_AUTO)
        return;
    if (!channel->eviction && (channel->eviction = calloc(1, sizeof *channel->eviction))) {
        channel->eviction->unsampled_bytes = BYTES_PER_SAMPLE;
        if (tutti_memory_alloc(SAMPLE_BYTES, &channel->eviction->sample) == UCC_OK)
            time_writing(channel->eviction->sample, false);
    }
    struct eviction *self = channel->eviction;
    struct heap_place place;
    if (!self || (self->unsampled_bytes += bytes) < BYTES_PER_SAMPLE || self->is_being_read ||
        !heap_find((uintptr_t)self->sample, SAMPLE_BYTES, &place) || !place.inode)
        return;
    self->unsampled_bytes = 0;
    self->is_being_read = true;
    time_writing(self->sample, false);
    send_buffered(shm, NULL, channel, CELL_SAMPLE, &(struct envelope){0}, &place, sizeof place);
}

void eviction_read_sample(struct shm *shm, struct shm_channel *channel, const struct heap_place *place)
{
    const volatile char *sample = mapped_address(channel, place, SAMPLE_BYTES);
    for (size_t offset = 0; sample && offset < SAMPLE_BYTES; offset += CACHE_LINE)
        (void)sample[offset];
    send_buffered(shm, NULL, channel, CELL_SAMPLED, &(struct envelope){0}, NULL, 0);
}

void eviction_time_sample(struct shm_channel *channel)
{
    struct eviction *self = channel->eviction;
    if (!self || !self->is_being_read)
        return;
    self->is_being_read = false;
    double shared = time_writing(self->sample, false), evicted = time_writing(self->sample, true);
    /* Eviction also costs whoever reads the buffer next, so it has to win clearly. */
    if (shared > 1.25 * evicted)
        self->votes += self->votes < MOST_VOTES;
    else
        self->votes -= self->votes > 0;
    if (self->votes % MOST_VOTES)
        self->unsampled_bytes = BYTES_PER_SAMPLE; /* in doubt, the next message brings another */
}

void eviction_follow(const struct shm *shm, const struct shm_channel *channel, const char *message, size_t bytes,
                     size_t from, size_t to)
{
    bool pays = channel->eviction && channel->eviction->votes > MOST_VOTES / 2 && bytes <= shm->fabric->topo.l3_bytes;
    if (from < to && to <= bytes && (pays || shm->eviction == EVICTION_ALWAYS))
        evict(message + from, to - from);
}

void eviction_forget_peer(struct shm_channel *channel)
{
    if (channel->eviction)
        tutti_memory_free(channel->eviction->sample);
    free(channel->eviction);
    channel->eviction = NULL;
}
