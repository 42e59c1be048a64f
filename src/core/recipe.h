/* A program mostly repeats its collectives, with other buffers and roots. So a team remembers what it made of the
 * last arguments of each kind, and init only has to see that they are the same again. */
#ifndef TUTTI_CORE_RECIPE_H
#define TUTTI_CORE_RECIPE_H

#include "core/request.h"
#include "core/team.h"
#include "memory/device.h"

/* How one of the collective's two buffers follows from the arguments. */
struct ingredient {
    size_t info_offset; /* of src.info or dst.info */
    size_t offset;      /* from that side's buffer */
    ucc_count_t count;
    ucc_datatype_t datatype;
    size_t counts_bytes, displacements_bytes; /* of a v side's arrays; else 0 */
};

struct recipe {
    ucc_coll_type_t type;
    ucc_reduction_op_t op;
    uint64_t mask, flags;
    unsigned request_flags;
    bool has_plain_buffers;
    struct ingredient src, dst;
    struct task task;
    struct block_table *table; /* NULL unless a side is a v side */
    char arrays[];             /* as the caller had them: those of src, then those of dst */
};

/* Does nothing for a request that depends on more than a recipe holds, or without memory. */
void recipe_remember(const struct request *request, const ucc_coll_args_t *args);
void recipes_release(struct team *team);

/* For a recipe with a table. */
bool recipe_fits_blocks(const struct recipe *recipe, ucc_coll_args_t *args);

static ALWAYS_INLINE ucc_coll_buffer_info_t *ingredient_info(const struct ingredient *ingredient, ucc_coll_args_t *args)
{
    return (ucc_coll_buffer_info_t *)((char *)args + ingredient->info_offset);
}

static ALWAYS_INLINE bool is_surely_host(ucc_memory_type_t *space)
{
    if (*space != UCC_MEMORY_TYPE_UNKNOWN)
        return *space == UCC_MEMORY_TYPE_HOST;
    /* Where there is a GPU, any address may be its. */
    if (unlikely(device_possible))
        return false;
    *space = UCC_MEMORY_TYPE_HOST;
    return true;
}

static ALWAYS_INLINE bool ingredient_fits(const struct ingredient *ingredient, ucc_coll_args_t *args)
{
    ucc_coll_buffer_info_t *info = ingredient_info(ingredient, args);
    return info->count == ingredient->count && info->datatype == ingredient->datatype && info->buffer &&
           is_surely_host(&info->mem_type);
}

/* One that fits all but the buffers, or NULL. */
static ALWAYS_INLINE const struct recipe *recipe_find(const struct team *team, ucc_coll_args_t *args)
{
    enum coll_kind kind = (enum coll_kind)__builtin_ctz(args->coll_type | UCC_BIT(COLL_KINDS - 1));
    bool has_root = coll_has_root(kind);
    const struct recipe *recipe = team->recipes[kind][has_root && args->root != team->rank];
    if (!recipe || recipe->type != args->coll_type || recipe->mask != args->mask ||
        (args->mask & UCC_COLL_ARGS_FIELD_FLAGS && recipe->flags != args->flags) ||
        (has_root && args->root >= team->size) || (recipe->task.coll.reduction && recipe->op != args->op))
        return NULL;
    return recipe;
}

static ALWAYS_INLINE void recipe_follow(const struct recipe *recipe, struct request *request, ucc_coll_args_t *args)
{
    struct task *task = &request->task;
    request->flags = recipe->request_flags;
    memcpy(task, &recipe->task, offsetof(struct task, finished));
    /* Without buffers these mean nothing, and nothing reads them. */
    task->coll.src.start = (uintptr_t)ingredient_info(&recipe->src, args)->buffer + recipe->src.offset;
    task->coll.dst.start = (uintptr_t)ingredient_info(&recipe->dst, args)->buffer + recipe->dst.offset;
    if (coll_has_root(task->coll.kind))
        task->coll.root = task->envelope.root = (rank_t)args->root;
}

#endif
