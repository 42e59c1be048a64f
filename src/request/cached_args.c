#include "request/cached_args.h"

#include "collective/datatype.h"

static const ucc_coll_buffer_info_v_t *info_v_of(const struct cached_side *side, const ucc_coll_args_t *args)
{
    return (const ucc_coll_buffer_info_v_t *)((const char *)args + side->info_offset);
}

static bool is_v_side(const struct request *request, bool is_src)
{
    /* The counts of a packed source are given with dst. */
    const struct coll_traits *kind = &coll_kinds[request->post.task.coll.kind];
    return request->post.flags & REQUEST_HAS_BLOCKS &&
           (is_src ? kind->src == BLOCKS_LISTED : kind->dst == BLOCKS_LISTED || kind->src == BLOCKS_PACKED);
}

static struct cached_side side_of(const struct request *request, const ucc_coll_args_t *args, bool from_src,
                                  struct buffer buffer)
{
    const ucc_coll_buffer_info_t *info = from_src ? &args->src.info : &args->dst.info;
    struct cached_side side = {(size_t)((const char *)info - (const char *)args),
                               buffer.start - (uintptr_t)info->buffer, info->count, info->datatype};
    if (!is_v_side(request, from_src))
        return side;
    uint64_t flags = args->mask & UCC_COLL_ARGS_FIELD_FLAGS ? args->flags : 0;
    size_t size = group_blocks(request->post.task.group, request->post.task.coll.kind, from_src ? SIDE_SRC : SIDE_DST);
    side.datatype = info_v_of(&side, args)->datatype;
    side.counts_bytes = size * (flags & UCC_COLL_ARGS_FLAG_COUNT_64BIT ? 8 : 4);
    if (coll_kinds[request->post.task.coll.kind].src != BLOCKS_PACKED)
        side.displacements_bytes = size * (flags & UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT ? 8 : 4);
    return side;
}

static size_t arrays_bytes(const struct cached_side *side)
{
    return side->counts_bytes + side->displacements_bytes;
}

static size_t cached_args_bytes(const struct cached_side *src, const struct cached_side *dst)
{
    return sizeof(struct cached_args) + arrays_bytes(src) + arrays_bytes(dst);
}

static void copy_arrays(char *to, const struct cached_side *side, const ucc_coll_args_t *args)
{
    if (side->counts_bytes)
        memcpy(to, info_v_of(side, args)->counts, side->counts_bytes);
    if (side->displacements_bytes)
        memcpy(to + side->counts_bytes, info_v_of(side, args)->displacements, side->displacements_bytes);
}

static void forget(struct pool *pool, struct cached_args **slot)
{
    struct cached_args *cached = *slot;
    if (!cached)
        return;
    if (cached->table)
        block_table_release(pool, cached->table);
    pool_put(pool, cached, cached_args_bytes(&cached->src, &cached->dst));
    *slot = NULL;
}

void cached_args_remember(const struct request *request, const ucc_coll_args_t *args)
{
    struct team *team = request->post.team;
    const struct collective *coll = &request->post.task.coll;
    unsigned flags = request->post.flags;
    if (request->post.task.group != team->group || flags & (REQUEST_UNUSUAL | REQUEST_HAS_LAYOUT | REQUEST_TRACE_INIT))
        return;
    struct cached_side src = side_of(request, args, flags & REQUEST_USES_SRC, coll->src);
    struct cached_side dst = side_of(request, args, !(flags & REQUEST_USES_DST), coll->dst);
    struct cached_args **slot =
        &team_requests(team)->cached_args[coll->kind][coll_has_root(coll->kind) && coll->root != team->rank];
    forget(&team->context->pool, slot);
    struct cached_args *cached = *slot = pool_get(&team->context->pool, cached_args_bytes(&src, &dst));
    if (!cached)
        return;
    struct block_table *table = flags & REQUEST_HAS_BLOCKS ? block_table_share(request->table) : NULL;
    bool has_buffers = flags & (REQUEST_USES_SRC | REQUEST_USES_DST);
    bool is_generic = has_buffers && (src.datatype | dst.datatype) & UCC_DATATYPE_CLASS_MASK;
    *cached = (struct cached_args){.type = args->coll_type,
                                   .op = args->op,
                                   .mask = args->mask,
                                   .flags = args->flags,
                                   .request_flags = flags,
                                   .has_plain_buffers = !table && has_buffers && !is_generic,
                                   .has_generic_datatype = is_generic,
                                   .datatypes_destroyed = datatypes_destroyed,
                                   .src = src,
                                   .dst = dst,
                                   .task = request->post.task,
                                   .table = table};
    copy_arrays(cached->arrays, &src, args);
    copy_arrays(cached->arrays + arrays_bytes(&src), &dst, args);
}

static ALWAYS_INLINE bool array_fits(const void *array, const char *remembered, size_t bytes)
{
    return !bytes || (array && memcmp(array, remembered, bytes) == 0);
}

static ALWAYS_INLINE bool v_side_fits(const struct cached_side *side, const char *arrays, ucc_coll_args_t *args)
{
    if (!side->counts_bytes)
        return side_fits(side, args);
    ucc_coll_buffer_info_v_t *info = (ucc_coll_buffer_info_v_t *)side_info(side, args);
    return info->datatype == side->datatype && info->buffer && is_surely_host(&info->mem_type) &&
           array_fits(info->counts, arrays, side->counts_bytes) &&
           array_fits(info->displacements, arrays + side->counts_bytes, side->displacements_bytes);
}

bool cached_args_fits_blocks(const struct cached_args *cached, ucc_coll_args_t *args)
{
    if (cached->has_generic_datatype && cached->datatypes_destroyed != datatypes_destroyed)
        return false;
    /* An alltoallv whose sides share a base, and yet are not in place, needs other blocks. */
    if (cached->src.counts_bytes && cached->dst.counts_bytes && cached->src.info_offset != cached->dst.info_offset &&
        args->src.info_v.buffer == args->dst.info_v.buffer)
        return false;
    return v_side_fits(&cached->src, cached->arrays, args) &&
           v_side_fits(&cached->dst, cached->arrays + arrays_bytes(&cached->src), args);
}

void cached_args_release(struct team *team)
{
    for (enum coll_kind kind = 0; kind < COLL_KINDS; kind++) {
        for (size_t role = 0; role < ARRAY_LENGTH(team_requests(team)->cached_args[kind]); role++)
            forget(&team->context->pool, &team_requests(team)->cached_args[kind][role]);
    }
}
