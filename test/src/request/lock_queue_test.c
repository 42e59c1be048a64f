/* Pollers give way to threads in line for the context's lock. Here that queue never ends, and they must get on. */
#include "team/context.h"
#include "tools/bench/harness/calls.h"
#include "tools/bench/harness/job.h"

#include <ucc/api/tutti/progress.h>

#define EXPECT(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))

enum { RANKS = 2, COUNT = 40000, MOST_TURNS = 100000 };

static struct job job;

static void spin(ucc_context_h context, ucc_coll_req_h request)
{
    (void)request;
    ucc_context_progress(context);
}

static void wait_briefly(ucc_context_h context, ucc_coll_req_h request)
{
    (void)context;
    tutti_collective_wait_for(request, 1e-5);
}

static void sum_by(void (*turn)(ucc_context_h, ucc_coll_req_h))
{
    static int32_t in[RANKS][COUNT], out[RANKS][COUNT];
    ucc_coll_req_h requests[RANKS];
    for (int rank = 0; rank < RANKS; rank++) {
        for (int i = 0; i < COUNT; i++) {
            in[rank][i] = i + rank;
            out[rank][i] = -1;
        }
        requests[rank] = post_collective(job.members[rank].team, sum_of(in[rank], out[rank], COUNT, UCC_DT_INT32));
    }
    for (int turns = 0; ucc_collective_test(requests[0]) || ucc_collective_test(requests[1]); turns++) {
        EXPECT(turns < MOST_TURNS);
        for (int rank = 0; rank < RANKS; rank++)
            turn(job.members[rank].context, requests[rank]);
    }
    for (int rank = 0; rank < RANKS; rank++) {
        EXPECT(ucc_collective_finalize(requests[rank]) == UCC_OK);
        for (int i = 0; i < COUNT; i++)
            EXPECT(out[rank][i] == 2 * i + 1);
    }
}

static void set_queue(unsigned threads)
{
    for (int rank = 0; rank < RANKS; rank++) {
        job.members[rank].context->locking = threads > 0;
        job.members[rank].context->lock_waiters = threads;
    }
}

int main(void)
{
    job_start(&job, RANKS, NULL);
    set_queue(1);
    sum_by(spin);
    sum_by(wait_briefly);
    set_queue(0);
    job_end(&job);
    return 0;
}
