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

/* Gives the cells that the root has written. */
static uint32_t broadcast(unsigned root)
{
    static char data[2][BYTES], salt;
    const struct shm_channel *channel = &shm_at(root)->channels[!shm_at(root)->host_rank];
    uint32_t head = channel->head;
    memset(data[root], ++salt, BYTES);
    for (unsigned turn = 0; turn < 2; turn++) {
        const struct job_rank *self = &job.members[root ^ turn];
        ucc_coll_args_t args = {.coll_type = UCC_COLL_TYPE_BCAST,
                                .src.info = {data[root ^ turn], BYTES, UCC_DT_INT8, UCC_MEMORY_TYPE_HOST},
                                .root = root};
        finish_collective(self->context, post_collective(self->team, args));
    }
    EXPECT(data[!root][0] == salt && !memcmp(data[0], data[1], BYTES));
    return channel->head - head;
}

int main(void)
{
    setenv("UCC_CROWDED", "never", true);
    job_start(&job, 2, "l3:1 core:2 pu:1");
    for (int i = 0; i < 100; i++)
        EXPECT(broadcast(0) == BY_RING);
    for (unsigned i = 1; i <= 1000; i++)
        EXPECT(broadcast(i % 2) == BY_CHUNK);
    EXPECT(broadcast(0) == BY_RING);
    for (unsigned rank = 0; rank < 2; rank++)
        EXPECT(chunks_available(&shm_at(rank)->chunks, shm_at(rank)->chunks.count));
    job_end(&job);

    setenv("UCC_CROWDED", "always", true);
    job_start(&job, 2, "l3:1 core:2 pu:1");
    for (unsigned i = 0; i < 4; i++)
        EXPECT(broadcast(i % 2) == BY_RING);
    job_end(&job);
    return failures != 0;
}
