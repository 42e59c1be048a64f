#include "cl/hier/pipeline.h"

#include "util/pool.h"

_Static_assert(2 * MAX_LANES * STAGES <= 1 << LABEL_LAYER_BITS, "each stage of each strand needs its own label");

static void release(struct pipeline *pipeline)
{
    struct task *parent = pipeline->parent;
    parent->state = NULL;
    pool_put(parent->group->pool, pipeline, pipeline->footprint);
}

/* Runs stages until one has to wait, the strand has no more segments, or the team has failed. */
static void advance(struct strand *strand)
{
    struct pipeline *pipeline = strand->pipeline;
    const struct route *route = pipeline->route;
    while (!strand->running && !group_failed(pipeline->parent->group)) {
        if (strand->next_stage == STAGES) {
            strand->next_stage = STAGE_UP;
            strand->segment += pipeline->strand_count;
            if (strand->segment >= pipeline->segments) {
                pipeline->unfinished--;
                return;
            }
        }
        enum stage stage = strand->next_stage++;
        if (route->stages[stage] && (stage != STAGE_ACROSS || strand->leads))
            route->stages[stage](strand);
    }
}

static void stage_done(struct task *task)
{
    struct strand *strand = container_of(task, struct strand, task);
    struct pipeline *pipeline = strand->pipeline;
    strand->running = false;
    if (pipeline->cancelled)
        pipeline->unfinished--;
    else
        advance(strand);
    if (!pipeline->unfinished) {
        struct task *parent = pipeline->parent;
        release(pipeline);
        task_finish(parent);
    }
}

/* Asks the transports themselves: CLS and TLS choose the layer for the user's collective, and not for its parts. */
static bool choose_transport(struct task *task, size_t bytes)
{
    struct group *group = task->group;
    /* Stages keep their partial results in host memory, so tl/cuda would only add its exchange to each. */
    unsigned transports = group->transports & ~(1U << TL_CUDA);
    struct shape shape = {task->coll.kind, bytes, task->coll.reduction, group->traits, transports};
    return cl_basic.offer(&shape, group_config(group), &task->choice) != SCORE_NONE;
}

static bool choose_cached(struct task *task, size_t bytes)
{
    struct cached_choice *cached = &task->group->cached[task->coll.kind];
    if (likely(cached->bytes == bytes && cached->reduction == task->coll.reduction)) {
        task->choice = cached->choice;
        return true;
    }
    if (!choose_transport(task, bytes))
        return false;
    /* A user's reduction may be freed, and its address come back as another's. */
    if (!exec_needs_rank_order(task->coll.reduction))
        *cached = (struct cached_choice){bytes, task->coll.reduction, task->choice};
    return true;
}

static struct task *prepare(struct strand *strand, struct group *group, const struct collective *coll)
{
    struct task *task = &strand->task;
    *task = *strand->pipeline->parent;
    task->coll = *coll;
    task->group = group;
    task->envelope.label = (uint16_t)((strand->number * STAGES + strand->next_stage) << LABEL_TRANSPORT_BITS);
    task->state = NULL;
    task->done = stage_done;
    return task;
}

static void launch(struct strand *strand, bool chosen)
{
    struct task *task = &strand->task;
    if (likely(chosen))
        strand->running = task_start(task) != UCC_OK;
    else
        task_fail(strand->pipeline->parent, UCC_ERR_NOT_SUPPORTED,
                  "cl/hier needs %s among %u ranks, and the settings leave no transport for it",
                  coll_names[task->coll.kind], task->group->size);
}

void run_on_node(struct strand *strand, const struct collective *coll)
{
    if (!coll_is_empty(coll->kind, coll->bytes))
        launch(strand, choose_cached(prepare(strand, strand->pipeline->hierarchy->node, coll), coll->bytes));
}

void run_on_lane(struct strand *strand, const struct collective *coll)
{
    const struct pipeline *pipeline = strand->pipeline;
    struct group *lane = pipeline->hierarchy->lanes[strand->number % pipeline->seating->lanes];
    /* The strands hide each other's latency. Chosen for one segment, the algorithm would spend bytes to save it. */
    if (!coll_is_empty(coll->kind, coll->bytes))
        launch(strand, choose_cached(prepare(strand, lane, coll), pipeline->total));
}

void run_on_all(struct strand *strand, const struct collective *coll, const struct route *route)
{
    struct task *task = prepare(strand, strand->pipeline->parent->group, coll);
    if (route)
        task->choice = (struct choice){&route->algorithm};
    launch(strand, route || choose_transport(task, coll->bytes));
}

static void run_flat(struct strand *strand)
{
    run_on_all(strand, strand->pipeline->coll, NULL);
}

static const struct route flat_route = {.stages = {run_flat}};

/* One block holds the pipeline, its strands, each strand's block list and scratch, and the common scratch. */
static struct pipeline *allocate(const struct pipeline *cut)
{
    const struct seating *seating = cut->seating;
    struct seat me = cut->hierarchy->me;
    unsigned count = (unsigned)min_size(cut->segments, pipeline_window(seating));
    size_t head = round_up(sizeof *cut + count * sizeof(struct strand), CACHE_LINE);
    size_t list_bytes = round_up(cut->block_count * sizeof(struct block), CACHE_LINE);
    size_t stride = list_bytes + round_up(cut->scratch_bytes, CACHE_LINE);
    size_t footprint = head + count * stride + cut->common_bytes;
    struct pipeline *pipeline = pool_get(cut->parent->group->pool, footprint);
    if (!pipeline)
        return NULL;

    *pipeline = *cut;
    pipeline->footprint = footprint;
    pipeline->common = (char *)pipeline + head + count * stride;
    pipeline->strand_count = pipeline->unfinished = count;
    for (unsigned i = 0; i < count; i++) {
        struct strand *strand = &pipeline->strands[i];
        char *room = (char *)pipeline + head + i * stride;
        strand->pipeline = pipeline;
        strand->segment = strand->number = (uint8_t)i;
        strand->blocks = (struct block *)(void *)room;
        strand->scratch = room + list_bytes;
        strand->leader = seating_leader(seating, me.host, i % seating->lanes);
        strand->leads = strand->leader == me.index;
        strand->next_stage = STAGE_UP;
        strand->running = false;
    }
    return pipeline;
}

static struct pipeline *create(struct task *task)
{
    const struct route *route = container_of(task->choice.algorithm, struct route, algorithm);
    const struct hierarchy *hierarchy = hierarchy_of(task->group);
    if (!hierarchy)
        return NULL;
    /* Reducing host by host would reorder the operands of a user's callback. */
    if (hierarchy->seating->interleaved && exec_needs_rank_order(task->coll.reduction))
        route = &flat_route;
    struct pipeline cut = {task, &task->coll, hierarchy->seating, hierarchy, route, .segments = 1};
    if (route->measure)
        route->measure(&cut);
    return allocate(&cut);
}

ucc_status_t pipeline_start(struct task *task)
{
    struct pipeline *pipeline = task->state = create(task);
    if (unlikely(!pipeline)) {
        task_fail(task, UCC_ERR_NO_MEMORY, "cl/hier has no memory for a %s", coll_names[task->coll.kind]);
        return UCC_INPROGRESS;
    }
    for (unsigned i = 0; i < pipeline->strand_count; i++)
        advance(&pipeline->strands[i]);
    if (pipeline->unfinished)
        return UCC_INPROGRESS;
    release(pipeline);
    return UCC_OK;
}

ucc_status_t pipeline_cancel(struct task *task)
{
    struct pipeline *pipeline = task->state;
    if (!pipeline)
        return UCC_OK;
    pipeline->cancelled = true;
    pipeline->unfinished = 0;
    for (unsigned i = 0; i < pipeline->strand_count; i++) {
        struct strand *strand = &pipeline->strands[i];
        strand->running = strand->running && task_cancel(&strand->task) != UCC_OK;
        pipeline->unfinished += strand->running;
    }
    if (pipeline->unfinished)
        return UCC_INPROGRESS;
    release(pipeline);
    return UCC_OK;
}

void pipeline_visit_awaited(struct task *task, peer_visitor visit, void *argument)
{
    struct pipeline *pipeline = task->state;
    for (unsigned i = 0; pipeline && i < pipeline->strand_count; i++) {
        struct task *stage = &pipeline->strands[i].task;
        if (pipeline->strands[i].running)
            task_visit_awaited(stage, visit, argument);
    }
}
