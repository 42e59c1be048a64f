/* Has every pair of ranks compare their arguments, and only then runs the collective. */
#include "plan/builder.h"
#include "request/request.h"

/* What one rank tells another. Scratch holds this rank's for each, and then each one's for this. */
struct declaration {
    struct envelope signature;
    uint64_t sends, expects; /* bytes, to and from that other rank */
};

/* The signature of the check is the same on all ranks, whatever their arguments are. */
static bool run_check(struct task *sub, struct collective coll)
{
    sub->coll = coll;
    sub->envelope = (struct envelope){.tag = sub->envelope.tag, .set = sub->envelope.set, .what = coll.kind};
    task_choose(sub, coll.bytes, false);
    return true;
}

static bool declare(struct task *task, void *scratch, struct task *sub)
{
    struct declaration *mine = scratch;
    rank_t size = task->group->size, me = task->group->rank;
    for (rank_t rank = 0; rank < size; rank++)
        mine[rank] =
            (struct declaration){task->envelope, collective_exchanged(&task->coll, SIDE_SRC, size, me, rank).bytes,
                                 collective_exchanged(&task->coll, SIDE_DST, size, me, rank).bytes};
    return run_check(
        sub, (struct collective){COLL_ALLTOALL, 0, sizeof *mine, buffer_plain(mine), buffer_plain(mine + size)});
}

/* A rank only learns of its own pairs, so a barrier then waits for everybody's approval. */
static bool compare(struct task *task, void *scratch, struct task *sub)
{
    const struct group *group = task->group;
    for (rank_t rank = 0; rank < group->size; rank++) {
        const struct declaration *mine = (const struct declaration *)scratch + rank, *theirs = mine + group->size;
        rank_t peer = group->members[rank].peer;
        if (!envelope_agrees(&mine->signature, &theirs->signature))
            task_fail_signature(task, peer, &theirs->signature);
        else if (mine->expects != theirs->sends)
            task_fail_length(task, peer, mine->expects, theirs->sends);
    }
    return run_check(sub, (struct collective){COLL_BARRIER});
}

static bool run(struct task *task, void *scratch, struct task *sub)
{
    (void)scratch;
    task_choose(sub, task->coll.bytes, false); /* as init has */
    return true;
}

static void build(struct builder *b)
{
    plan_scratch(b, 2 * sizeof(struct declaration) * b->size);
    plan_call(b, declare);
    plan_call(b, compare);
    plan_call(b, run);
}

const struct algorithm strict_algorithm = PLAN("core", "strict", build);
