/* Has the ranks compare their arguments, and only then runs the collective. One sum tells whether all agree. Only if
 * they do not, every pair of them compares, to name the difference. */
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

static size_t exchanged(const struct task *task, enum side side, rank_t peer)
{
    return collective_exchanged(&task->coll, side, task->group->size, task->group->rank, peer).bytes;
}

static bool declare(struct task *task, void *scratch, struct task *sub)
{
    struct declaration *mine = scratch;
    rank_t size = task->group->size;
    for (rank_t rank = 0; rank < size; rank++)
        mine[rank] =
            (struct declaration){task->envelope, exchanged(task, SIDE_SRC, rank), exchanged(task, SIDE_DST, rank)};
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

static void build_pairwise(struct builder *b)
{
    plan_scratch(b, 2 * sizeof(struct declaration) * b->size);
    plan_call(b, declare);
    plan_call(b, compare);
}

static const struct algorithm pairwise = PLAN("core", "strict", build_pairwise);

static uint64_t hash_claim(uint64_t subject, uint64_t value)
{
    return hash_word(hash_word(hash_word(UINT64_MAX, subject), value), 0);
}

/* Each fact is added by one rank and subtracted by another that must know it too. */
static bool sum_claims(struct task *task, void *scratch, struct task *sub)
{
    rank_t size = task->group->size, me = task->group->rank;
    const struct envelope *own = &task->envelope;
    uint64_t signature = hash_claim((uint64_t)own->root << 16 | own->what, own->bytes), *sum = scratch;
    *sum = hash_claim(me, signature) - hash_claim((me + 1) % size, signature);
    for (rank_t peer = 0; coll_has_counts(task->coll.kind) && peer < size; peer++)
        *sum += hash_claim((uint64_t)(me + 1) << 32 | peer, exchanged(task, SIDE_SRC, peer)) -
                hash_claim((uint64_t)(peer + 1) << 32 | me, exchanged(task, SIDE_DST, peer));
    return run_check(sub, (struct collective){COLL_ALLREDUCE, 0, sizeof *sum, buffer_plain(sum), buffer_plain(sum),
                                              exec_reductions[UCC_DT_UINT64 >> 3][UCC_OP_SUM], 1});
}

static bool find_difference(struct task *task, void *scratch, struct task *sub)
{
    (void)task;
    sub->choice = (struct choice){&pairwise};
    return *(const uint64_t *)scratch;
}

static bool run(struct task *task, void *scratch, struct task *sub)
{
    (void)scratch;
    task_choose(sub, task->coll.bytes, false); /* as init has */
    return true;
}

static void build(struct builder *b)
{
    plan_scratch(b, sizeof(uint64_t));
    plan_call(b, sum_claims);
    plan_call(b, find_difference);
    plan_call(b, run);
}

const struct algorithm strict_algorithm = PLAN("core", "strict", build);
