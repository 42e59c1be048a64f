#include "core/onesided.h"

#include "core/cl.h"
#include "select/tune.h"
#include "util/config_store.h"
#include "util/pool.h"

struct run {
    struct task *parent;
    struct task stage;
    bool running, cancelled;
    struct block here[]; /* where each rank's block goes */
};

bool onesided_applies(const struct group *group, const ucc_coll_args_t *args, uint64_t flags)
{
    if (args->coll_type != UCC_COLL_TYPE_ALLTOALLV ||
        (args->mask & UCC_COLL_ARGS_FIELD_FLAGS && !(flags & UCC_COLL_ARGS_FLAG_MEM_MAPPED_BUFFERS)) ||
        flags & UCC_COLL_ARGS_FLAG_IN_PLACE)
        return false;
    const struct config_entry *tune = group_config(group)->entries;
    while (config_match_name(tune, NULL, "TL_UCP_TUNE") != NAME_EXACT)
        tune++;
    struct tune_parser parser = {config_entry_text(tune)};
    struct shape shape = {.kind = COLL_ALLTOALLV, .traits = group->traits};
    bool chosen = false;
    for (struct tune_rule rule; tune_next_rule(&parser, &rule);) {
        if (*rule.algorithm && tune_rule_matches(&rule, &shape))
            chosen = !strcmp(rule.algorithm, "onesided") || !strcmp(rule.algorithm, "2");
    }
    return chosen && !parser.problem;
}

static size_t run_bytes(const struct task *task)
{
    return sizeof(struct run) + task->group->size * sizeof(struct block);
}

static ucc_status_t release(struct task *task)
{
    pool_put(task->group->pool, task->state, run_bytes(task));
    return UCC_OK;
}

static ucc_status_t start_stage(struct run *run)
{
    struct task *stage = &run->stage;
    if (!group_failed(stage->group) && task_choose(stage) != UCC_OK)
        task_fail(run->parent, UCC_ERR_NOT_SUPPORTED, "no algorithm is left for %s", coll_names[stage->coll.kind]);
    if (group_failed(stage->group))
        return UCC_INPROGRESS;
    ucc_status_t status = task_start(stage);
    run->running = status != UCC_OK;
    return status;
}

static ucc_status_t move_data(struct run *run)
{
    run->stage.coll = run->parent->coll;
    run->stage.coll.dst_blocks = run->here;
    return start_stage(run) == UCC_OK ? release(run->parent) : UCC_INPROGRESS;
}

static void stage_done(struct task *stage)
{
    struct run *run = container_of(stage, struct run, stage);
    struct task *task = run->parent;
    run->running = false;
    if ((run->cancelled || stage->coll.kind == COLL_ALLTOALLV ? release(task) : move_data(run)) == UCC_OK)
        task_finish(task);
}

static ucc_status_t start(struct task *task)
{
    struct run *run = task->state = pool_get(task->group->pool, run_bytes(task));
    if (!run) {
        task_fail(task, UCC_ERR_NO_MEMORY, "no memory for the displacements");
        return UCC_INPROGRESS;
    }
    *run = (struct run){.parent = task, .stage = *task};
    run->stage.done = stage_done;
    run->stage.coll = (struct collective){.kind = COLL_ALLTOALL,
                                          .bytes = sizeof(struct block),
                                          .src = buffer_plain((void *)task->coll.dst_blocks),
                                          .dst = buffer_plain(run->here)};
    return start_stage(run) == UCC_OK ? move_data(run) : UCC_INPROGRESS;
}

static ucc_status_t cancel(struct task *task)
{
    struct run *run = task->state;
    if (!run)
        return UCC_OK;
    run->cancelled = true;
    return run->running && task_cancel(&run->stage) != UCC_OK ? UCC_INPROGRESS : release(task);
}

static void visit_awaited(struct task *task, peer_visitor visit, void *argument)
{
    struct run *run = task->state;
    if (run && run->running)
        task_visit_awaited(&run->stage, visit, argument);
}

const struct algorithm onesided_algorithm = {"core", "onesided", start, cancel, visit_awaited};
