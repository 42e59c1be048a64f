/* Which way the direct path's longer messages take between two ranks, and that no chunk is lost. */
#include "team/context.h"
#include "tl/shm/shm.h"
#include "tools/bench/harness/calls.h"
#include "tools/bench/harness/job.h"

#include <stdlib.h>

enum { BYTES = 1000, BY_CHUNK = 1, BY_RING = 17 /* cells */ };

static struct job job;
static unsigned failures;

#define EXPECT(condition) ((condition) ? (void)0 : (void)(failures++, printf("line %d: %s\n", __LINE__, #condition)))

static struct shm *shm_at(unsigned rank)
{
    return shm_of(job.members[rank].context->fabric);
}

/* Gives the cells that the sender has written. */
static uint32_t broadcast(unsigned from, unsigned to)
{
    static char data[2][BYTES], salt;
    const struct shm_channel *channel = &shm_at(from)->channels[shm_at(to)->host_rank];
    uint32_t head = channel->head;
    memset(data[0], ++salt, BYTES);
    for (unsigned turn = 0; turn < 2; turn++) {
        const struct job_rank *self = &job.members[turn ? to : from];
        ucc_coll_args_t args = {.mask = UCC_COLL_ARGS_FIELD_ACTIVE_SET,
                                .coll_type = UCC_COLL_TYPE_BCAST,
                                .src.info = {data[turn], BYTES, UCC_DT_INT8, UCC_MEMORY_TYPE_HOST},
                                .root = from,
                                .active_set = {from, (int64_t)to - from, 2}};
        finish_collective(self->context, post_collective(self->team, args));
    }
    EXPECT(data[1][0] == salt && !memcmp(data[0], data[1], BYTES));
    return channel->head - head;
}

static void take_turns(unsigned size)
{
    job_start(&job, size, "l3:1 core:32 pu:1");
    for (int i = 0; i < 100; i++)
        EXPECT(broadcast(0, 1) == BY_RING);
    for (unsigned i = 1; i <= 1000; i++)
        EXPECT(broadcast(i % 2, !(i % 2)) == BY_CHUNK);
    EXPECT(broadcast(0, 1) == BY_RING);
    for (unsigned rank = 0; rank < 2; rank++)
        EXPECT(chunks_available(&shm_at(rank)->chunks, shm_at(rank)->chunks.count));

    /* Each of these would keep a chunk for good. */
    struct chunks *chunks = &shm_at(0)->chunks;
    unsigned kept = 0;
    for (unsigned rank = 2; rank < size; rank++) {
        EXPECT(broadcast(rank, 0) == BY_RING);
        kept += broadcast(0, rank) == BY_CHUNK;
    }
    EXPECT(kept == min_size(size - 2, chunks->count / 4) && chunks_available(chunks, chunks->count - kept));
    job_end(&job);
}

int main(void)
{
    setenv("UCC_TL_SHM_CHUNK_BYTES", "32k", true);
    take_turns(2);
    take_turns(32);
    return failures != 0;
}
