#include "core/recipe.h"

#include "core/context.h"

static struct ingredient ingredient_of(const ucc_coll_args_t *args, bool from_src, struct buffer buffer)
{
    const ucc_coll_buffer_info_t *info = from_src ? &args->src.info : &args->dst.info;
    return (struct ingredient){(size_t)((const char *)info - (const char *)args),
                               buffer.start - (uintptr_t)info->buffer, info->count, info->datatype};
}

void recipe_remember(const struct request *request, const ucc_coll_args_t *args)
{
    struct team *team = request->team;
    const struct collective *coll = &request->task.coll;
    if (request->task.group != team->group ||
        request->flags & (REQUEST_UNUSUAL | REQUEST_HAS_LAYOUT | REQUEST_HAS_BLOCKS | REQUEST_TRACE_INIT))
        return;
    struct recipe **slot = &team->recipes[coll->kind][coll_has_root(coll->kind) && coll->root != team->rank];
    if (!*slot)
        *slot = pool_get(&team->context->pool, sizeof **slot);
    if (!*slot)
        return;
    **slot = (struct recipe){.type = args->coll_type,
                             .op = args->op,
                             .mask = args->mask,
                             .flags = args->flags,
                             .request_flags = request->flags,
                             .has_buffers = request->flags & (REQUEST_USES_SRC | REQUEST_USES_DST),
                             .src = ingredient_of(args, request->flags & REQUEST_USES_SRC, coll->src),
                             .dst = ingredient_of(args, !(request->flags & REQUEST_USES_DST), coll->dst),
                             .task = request->task};
}

void recipes_release(struct team *team)
{
    for (enum coll_kind kind = 0; kind < COLL_KINDS; kind++) {
        for (size_t role = 0; role < ARRAY_LENGTH(team->recipes[kind]); role++) {
            if (team->recipes[kind][role])
                pool_put(&team->context->pool, team->recipes[kind][role], sizeof(struct recipe));
            team->recipes[kind][role] = NULL;
        }
    }
}
