/* On a large host a rank leaves the rings that it does not wait on alone, and still hears what cannot wait. */
#include "team/context.h"
#include "team/fabric.h"
#include "tl/shm/shm.h"
#include "tools/bench/harness/calls.h"
#include "tools/bench/harness/job.h"

#include <math.h>
#include <ucc/api/tutti/recovery.h>

#define EXPECT(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))

enum { RANKS = 32, POLLS = 1000, MESSAGES = 2000 };

static struct job job;

static struct shm *shm_at(unsigned rank)
{
    return shm_of(job.members[rank].context->fabric);
}

/* An idle context looks at its transports only now and then. */
static void poll_all(void)
{
    for (unsigned polls = 0; polls < POLLS * RANKS; polls++)
        ucc_context_progress(job.members[polls % RANKS].context);
}

static void sweep_fully_at(double time)
{
    poll_all();
    for (unsigned rank = 0; rank < RANKS; rank++)
        shm_at(rank)->next_full_sweep = time;
}

static size_t cells_read(void)
{
    size_t cells = 0;
    for (unsigned rank = 0; rank < RANKS; rank++) {
        for (unsigned peer = 0; peer < RANKS; peer++)
            cells += shm_at(rank)->channels[peer].tail;
    }
    return cells;
}

/* Only the root posts. */
static void broadcast(void)
{
    int64_t word = 0;
    ucc_coll_args_t args = {.coll_type = UCC_COLL_TYPE_BCAST,
                            .src.info = {&word, 1, UCC_DT_INT64, UCC_MEMORY_TYPE_HOST}};
    ucc_coll_req_h request = post_collective(job.members[0].team, args);
    if (ucc_collective_test(request) == UCC_INPROGRESS)
        poll_all();
    EXPECT(ucc_collective_test(request) == UCC_OK && ucc_collective_finalize(request) == UCC_OK);
}

int main(void)
{
    job_start(&job, RANKS, NULL);
    sweep_fully_at(INFINITY);
    size_t before = cells_read();
    broadcast();
    poll_all();
    EXPECT(cells_read() == before);

    sweep_fully_at(0);
    poll_all();
    EXPECT(cells_read() > before);

    /* More than a ring holds. */
    sweep_fully_at(INFINITY);
    for (unsigned i = 0; i < MESSAGES; i++)
        broadcast();

    /* A notice, on rings that hold nothing else. */
    sweep_fully_at(0);
    sweep_fully_at(INFINITY);
    before = cells_read();
    EXPECT(tutti_team_abort(job.members[1].team) == UCC_OK);
    poll_all();
    EXPECT(cells_read() > before);
    job_end(&job);
    return 0;
}
