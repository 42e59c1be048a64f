/* The work that `instructions` counts under callgrind. Prints how often each counted function ran. */
#include "../harness/calls.h"
#include "../harness/job.h"

enum { WARM_UP = 100, REPEATS = 4096 };

static void allreduce(const struct job_rank *member, float *in, float *out)
{
    finish_collective(member->context, post_collective(member->team, sum_of(in, out, 2, UCC_DT_FLOAT32)));
}

static void counted_allreduce(const struct job_rank *member, float *in, float *out)
{
    allreduce(member, in, out);
    __asm__ volatile(""); /* no tail call, and no merging with the function above */
}

static void counted_progress(ucc_context_h context)
{
    require(ucc_context_progress(context), "progress");
}

int main(void)
{
    static struct job job;
    job_start(&job, 2, "");
    /* Called through pointers, so that they keep their names. */
    void (*volatile second)(const struct job_rank *, float *, float *) = allreduce;
    void (*volatile idle)(ucc_context_h) = counted_progress;
    for (int call = -WARM_UP; call < REPEATS; call++) {
        if (call == 0)
            second = counted_allreduce;
        float in[2][2] = {{1, (float)call}, {2, (float)call}}, out[2][2] = {{0}};
        ucc_coll_req_h first = post_collective(job.members[0].team, sum_of(in[0], out[0], 2, UCC_DT_FLOAT32));
        second(&job.members[1], in[1], out[1]);
        finish_collective(job.members[0].context, first);
        for (int rank = 0; rank < 2; rank++)
            require(out[rank][0] == 3 && out[rank][1] == 2 * call ? UCC_OK : UCC_ERR_NO_MESSAGE, "a sum is wrong");
    }
    for (int call = 0; call < REPEATS; call++)
        idle(job.members[1].context);
    job_end(&job);
    printf("%d\n", REPEATS);
    return 0;
}
