#include "core/recipe.h"

#include "core/context.h"

static const ucc_coll_buffer_info_v_t *info_v_of(const struct ingredient *ingredient, const ucc_coll_args_t *args)
{
    return (const ucc_coll_buffer_info_v_t *)((const char *)args + ingredient->info_offset);
}

static bool is_v_side(const struct request *request, bool is_src)
{
    /* The counts of a packed source are given with dst. */
    const struct coll_traits *kind = &coll_kinds[request->task.coll.kind];
    return request->flags & REQUEST_HAS_BLOCKS &&
           (is_src ? kind->src == BLOCKS_LISTED : kind->dst == BLOCKS_LISTED || kind->src == BLOCKS_PACKED);
}

static struct ingredient ingredient_of(const struct request *request, const ucc_coll_args_t *args, bool from_src,
                                       struct buffer buffer)
{
    const ucc_coll_buffer_info_t *info = from_src ? &args->src.info : &args->dst.info;
    struct ingredient ingredient = {(size_t)((const char *)info - (const char *)args),
                                    buffer.start - (uintptr_t)info->buffer, info->count, info->datatype};
    if (!is_v_side(request, from_src))
        return ingredient;
    uint64_t flags = args->mask & UCC_COLL_ARGS_FIELD_FLAGS ? args->flags : 0;
    size_t size = request->team->size;
    ingredient.datatype = info_v_of(&ingredient, args)->datatype;
    ingredient.counts_bytes = size * (flags & UCC_COLL_ARGS_FLAG_COUNT_64BIT ? 8 : 4);
    if (coll_kinds[request->task.coll.kind].src != BLOCKS_PACKED)
        ingredient.displacements_bytes = size * (flags & UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT ? 8 : 4);
    return ingredient;
}

static size_t arrays_bytes(const struct ingredient *ingredient)
{
    return ingredient->counts_bytes + ingredient->displacements_bytes;
}

static size_t recipe_bytes(const struct ingredient *src, const struct ingredient *dst)
{
    return sizeof(struct recipe) + arrays_bytes(src) + arrays_bytes(dst);
}

static void copy_arrays(char *to, const struct ingredient *ingredient, const ucc_coll_args_t *args)
{
    if (ingredient->counts_bytes)
        memcpy(to, info_v_of(ingredient, args)->counts, ingredient->counts_bytes);
    if (ingredient->displacements_bytes)
        memcpy(to + ingredient->counts_bytes, info_v_of(ingredient, args)->displacements,
               ingredient->displacements_bytes);
}

static void forget(struct pool *pool, struct recipe **slot)
{
    struct recipe *recipe = *slot;
    if (!recipe)
        return;
    if (recipe->table)
        block_table_release(pool, recipe->table);
    pool_put(pool, recipe, recipe_bytes(&recipe->src, &recipe->dst));
    *slot = NULL;
}

void recipe_remember(const struct request *request, const ucc_coll_args_t *args)
{
    struct team *team = request->team;
    const struct collective *coll = &request->task.coll;
    unsigned flags = request->flags;
    if (request->task.group != team->group || flags & (REQUEST_UNUSUAL | REQUEST_HAS_LAYOUT | REQUEST_TRACE_INIT))
        return;
    struct ingredient src = ingredient_of(request, args, flags & REQUEST_USES_SRC, coll->src);
    struct ingredient dst = ingredient_of(request, args, !(flags & REQUEST_USES_DST), coll->dst);
    struct recipe **slot = &team->recipes[coll->kind][coll_has_root(coll->kind) && coll->root != team->rank];
    forget(&team->context->pool, slot);
    struct recipe *recipe = *slot = pool_get(&team->context->pool, recipe_bytes(&src, &dst));
    if (!recipe)
        return;
    struct block_table *table = flags & REQUEST_HAS_BLOCKS ? block_table_share(request->table) : NULL;
    *recipe = (struct recipe){.type = args->coll_type,
                              .op = args->op,
                              .mask = args->mask,
                              .flags = args->flags,
                              .request_flags = flags,
                              .has_plain_buffers = !table && flags & (REQUEST_USES_SRC | REQUEST_USES_DST),
                              .src = src,
                              .dst = dst,
                              .task = request->task,
                              .table = table};
    copy_arrays(recipe->arrays, &src, args);
    copy_arrays(recipe->arrays + arrays_bytes(&src), &dst, args);
}

static ALWAYS_INLINE bool array_fits(const void *array, const char *remembered, size_t bytes)
{
    return !bytes || (array && memcmp(array, remembered, bytes) == 0);
}

static ALWAYS_INLINE bool side_fits(const struct ingredient *ingredient, const char *arrays, ucc_coll_args_t *args)
{
    if (!ingredient->counts_bytes)
        return ingredient_fits(ingredient, args);
    ucc_coll_buffer_info_v_t *info = (ucc_coll_buffer_info_v_t *)ingredient_info(ingredient, args);
    return info->datatype == ingredient->datatype && info->buffer && is_surely_host(&info->mem_type) &&
           array_fits(info->counts, arrays, ingredient->counts_bytes) &&
           array_fits(info->displacements, arrays + ingredient->counts_bytes, ingredient->displacements_bytes);
}

bool recipe_fits_blocks(const struct recipe *recipe, ucc_coll_args_t *args)
{
    /* An alltoallv whose sides share a base, and yet are not in place, needs other blocks. */
    if (recipe->src.counts_bytes && recipe->dst.counts_bytes && recipe->src.info_offset != recipe->dst.info_offset &&
        args->src.info_v.buffer == args->dst.info_v.buffer)
        return false;
    return side_fits(&recipe->src, recipe->arrays, args) &&
           side_fits(&recipe->dst, recipe->arrays + arrays_bytes(&recipe->src), args);
}

void recipes_release(struct team *team)
{
    for (enum coll_kind kind = 0; kind < COLL_KINDS; kind++) {
        for (size_t role = 0; role < ARRAY_LENGTH(team->recipes[kind]); role++)
            forget(&team->context->pool, &team->recipes[kind][role]);
    }
}
