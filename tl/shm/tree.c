/* Short collectives among many members: data goes in towards a centre and out again, so that each member talks to a
 * logarithmic number of others. The centre is the root where there is one; the tree is the same for all roots. */
#include "tl/shm/tree.h"

#include "tl/shm/algorithms.h"
#include "tl/shm/pattern.h"

enum { LABEL_IN, LABEL_OUT };
enum { STEP_COLLECT, STEP_PASS_IN, STEP_RECEIVE_OUT, STEP_PASS_OUT, STEP_DELIVER };

/* A member's neighbours, as seen from the centre. */
struct neighbours {
    rank_t inner; /* NO_RANK at the centre */
    rank_t outer_count;
    rank_t outer[MOST_CHILDREN + 1];
};

bool tree_supports(enum coll_kind kind)
{
    return coll_reduces(kind) || kind == COLL_BARRIER || kind == COLL_FANIN || kind == COLL_FANOUT ||
           kind == COLL_BCAST || kind == COLL_ALLGATHER || kind == COLL_ALLGATHERV;
}

static bool contains(struct subtree subtree, rank_t position)
{
    return position >= subtree.first && position < subtree.end;
}

static void find_neighbours(const struct task *task, const struct tree *tree, struct neighbours *neighbours)
{
    rank_t centre = coll_has_root(task->coll.kind) ? tree->position_of[task->coll.root] : 0;
    neighbours->inner = contains(tree->own, centre) ? NO_RANK : tree->parent;
    neighbours->outer_count = 0;
    for (rank_t i = 0; i < tree->child_count; i++) {
        rank_t child = tree->order[tree->children[i].first];
        if (contains(tree->children[i], centre))
            neighbours->inner = child;
        else
            neighbours->outer[neighbours->outer_count++] = child;
    }
    if (tree->parent != NO_RANK && neighbours->inner != tree->parent)
        neighbours->outer[neighbours->outer_count++] = tree->parent;
}

static bool gathers(const struct task *task)
{
    return task->coll.kind == COLL_ALLGATHER || task->coll.kind == COLL_ALLGATHERV;
}

/* The blocks of an allgather lie in scratch in the tree's order, so that those of a subtree are together. */
static struct block blocks_of(const struct task *task, const struct tree *tree, struct subtree subtree)
{
    const struct collective *coll = &task->coll;
    if (!coll->dst_blocks)
        return (struct block){subtree.first * coll->bytes, (subtree.end - subtree.first) * coll->bytes};
    struct block block = {0, 0};
    for (rank_t position = 0; position < subtree.end; position++)
        *(position < subtree.first ? &block.offset : &block.bytes) += coll->dst_blocks[tree->order[position]].bytes;
    return block;
}

static void collect_blocks(struct run *run, const struct tree *tree)
{
    const struct task *task = run->task;
    if (!run_reserve_scratch(run, blocks_of(task, tree, (struct subtree){0, task->group->size}).bytes))
        return;
    struct block own = blocks_of(task, tree, (struct subtree){tree->own.first, tree->own.first + 1});
    run_check(run, buffer_read(task->coll.src, run->scratch + own.offset, own.bytes));
    for (rank_t i = 0; i < tree->child_count; i++) {
        struct block block = blocks_of(task, tree, tree->children[i]);
        run_receive(run, LABEL_IN, tree->order[tree->children[i].first], buffer_plain(run->scratch + block.offset),
                    block.bytes);
    }
}

/* Partial results travel in the accumulator's type. */
static size_t partial_bytes(const struct collective *coll)
{
    const struct reduction *reduction = coll->reduction;
    if (!reduction || !reduction->wide)
        return coll->bytes;
    return coll->bytes / reduction->element_size * reduction->wide->element_size;
}

/* Scratch holds the result, the caller's operand and then each neighbour's. */
static char *operand_at(const struct run *run, rank_t index)
{
    return run->scratch + (1 + index) * partial_bytes(&run->task->coll);
}

static void collect_operands(struct run *run, const struct neighbours *neighbours)
{
    const struct collective *coll = &run->task->coll;
    const struct reduction *reduction = coll->reduction;
    size_t bytes = partial_bytes(coll);
    if (!run_reserve_scratch(run, (2 + neighbours->outer_count) * bytes))
        return;
    bool widens = reduction && reduction->wide;
    if (run_check(run, buffer_read(coll->src, widens ? run->scratch : operand_at(run, 0), coll->bytes)) && widens)
        reduction->widen(operand_at(run, 0), run->scratch, coll->bytes / reduction->element_size);
    for (rank_t i = 0; i < neighbours->outer_count; i++)
        run_receive(run, LABEL_IN, neighbours->outer[i], buffer_plain(operand_at(run, 1 + i)), bytes);
}

/* Leaves a partial result in the caller's operand; at the centre, the final one at the start of scratch. */
static void reduce_operands(struct run *run, const struct neighbours *neighbours)
{
    const struct collective *coll = &run->task->coll;
    const struct reduction *reduction = coll->reduction, *partial = reduction->wide ? reduction->wide : reduction;
    size_t count = coll->bytes / reduction->element_size;
    const void *inputs[MOST_CHILDREN + 2];
    for (rank_t i = 0; i <= neighbours->outer_count; i++)
        inputs[i] = operand_at(run, i);
    bool is_last = neighbours->inner == NO_RANK && !reduction->wide;
    run_check(run, partial->fold(partial, is_last ? run->scratch : operand_at(run, 0), inputs,
                                 neighbours->outer_count + 1, count, is_last ? coll->divisor : 1));
    if (neighbours->inner == NO_RANK && reduction->wide)
        reduction->narrow(run->scratch, operand_at(run, 0), count, coll->divisor);
}

static void pass_in(struct run *run, const struct tree *tree, const struct neighbours *neighbours)
{
    const struct task *task = run->task;
    if (task->coll.reduction && task->coll.bytes)
        reduce_operands(run, neighbours);
    size_t bytes = partial_bytes(&task->coll);
    struct block block = gathers(task) ? blocks_of(task, tree, tree->own) : (struct block){bytes, bytes};
    if (neighbours->inner != NO_RANK && !group_failed(task->group))
        run_send(run, LABEL_IN, &neighbours->inner, 1, buffer_plain(run->scratch + block.offset), block.bytes,
                 SEND_IDLE);
}

static void deliver(struct run *run, const struct tree *tree)
{
    const struct task *task = run->task;
    const struct collective *coll = &task->coll;
    size_t offset = 0;
    for (rank_t position = 0; gathers(task) && position < task->group->size; position++) {
        struct block block = pattern_received(task, coll->kind, tree->order[position]);
        struct buffer place = buffer_at(coll->dst, block.offset);
        if (position != tree->own.first || !buffer_same(place, coll->src))
            run_check(run, buffer_write(place, run->scratch + offset, block.bytes));
        offset += block.bytes;
    }
    if (coll->reduction && (coll->kind != COLL_REDUCE || task->group->rank == coll->root)) {
        struct block mine = pattern_sent(task, coll->kind, task->group->rank);
        run_check(run, buffer_write(coll->dst, run->scratch + mine.offset, mine.bytes));
    }
}

static bool tree_begin_step(struct run *run)
{
    const struct task *task = run->task;
    const struct tree *tree = run_group(run)->tree;
    enum coll_kind kind = task->coll.kind;
    bool goes_in = !starts_at_root(kind), goes_out = !goes_in || !coll_has_root(kind);
    struct neighbours neighbours;
    find_neighbours(task, tree, &neighbours);
    struct buffer result = goes_in ? buffer_plain(run->scratch) : task->coll.dst;
    size_t result_bytes = kind == COLL_ALLGATHER ? task->coll.bytes * task->group->size : task->coll.bytes;

    if (run->step == STEP_COLLECT && gathers(task))
        collect_blocks(run, tree);
    else if (run->step == STEP_COLLECT && goes_in)
        collect_operands(run, &neighbours);
    else if (run->step == STEP_PASS_IN && goes_in)
        pass_in(run, tree, &neighbours);
    else if (run->step == STEP_RECEIVE_OUT && goes_out && neighbours.inner != NO_RANK)
        run_receive(run, LABEL_OUT, neighbours.inner, result, result_bytes);
    else if (run->step == STEP_PASS_OUT && goes_out)
        run_send(run, LABEL_OUT, neighbours.outer, neighbours.outer_count, result, result_bytes, SEND_IDLE);
    else if (run->step == STEP_DELIVER)
        deliver(run, tree);
    return run->step < STEP_DELIVER;
}

static ucc_status_t tree_start(struct task *task)
{
    struct shm_group *group = shm_group_of(task);
    if (group && !group->tree)
        group->tree = tree_create(task->group);
    if (group && group->tree)
        return run_start(task, tree_begin_step, 0);
    task->state = NULL;
    task_fail(task, UCC_ERR_NO_MEMORY, "no memory for a tree");
    return UCC_INPROGRESS;
}

const struct algorithm tree_algorithm = {"tl/shm", "tree", tree_start, run_cancel, run_visit_awaited};
