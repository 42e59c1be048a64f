/* A program mostly repeats its collectives, with other buffers and roots. So a team remembers what it made of the
 * last arguments of each kind, and init only has to see that they are the same again. */
#ifndef TUTTI_REQUEST_CACHED_ARGS_H
#define TUTTI_REQUEST_CACHED_ARGS_H

#include "memory/device.h"
#include "request/request.h"

/* How one of the collective's two buffers follows from the arguments. */
struct cached_side {
    size_t info_offset; /* of src.info or dst.info */
    size_t offset;      /* from that side's buffer */
    ucc_count_t count;
    ucc_datatype_t datatype;
    size_t counts_bytes, displacements_bytes; /* of a v side's arrays; else 0 */
};

struct cached_args {
    ucc_coll_type_t type;
    ucc_reduction_op_t op;
    uint64_t mask, flags;
    unsigned request_flags;
    bool has_plain_buffers, has_generic_datatype;
    unsigned long datatypes_destroyed;
    struct cached_side src, dst;
    struct task task;
    struct block_table *table; /* NULL unless a side is a v side */
    char arrays[];             /* as the caller had them: those of src, then those of dst */
};

/* Does nothing for a request that depends on more than the cache holds, or without memory. */
void cached_args_remember(const struct request *request, const ucc_coll_args_t *args);
void cached_args_release(struct team *team);

/* For those with a table, or a generic datatype. */
bool cached_args_fits_blocks(const struct cached_args *cached, ucc_coll_args_t *args);

static ALWAYS_INLINE ucc_coll_buffer_info_t *side_info(const struct cached_side *side, ucc_coll_args_t *args)
{
    return (ucc_coll_buffer_info_t *)((char *)args + side->info_offset);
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

static ALWAYS_INLINE bool side_fits(const struct cached_side *side, ucc_coll_args_t *args)
{
    ucc_coll_buffer_info_t *info = side_info(side, args);
    return info->count == side->count && info->datatype == side->datatype && info->buffer &&
           is_surely_host(&info->mem_type);
}

/* One that fits all but the buffers, or NULL. */
static ALWAYS_INLINE const struct cached_args *cached_args_find(const struct team *team, ucc_coll_args_t *args)
{
    enum coll_kind kind = (enum coll_kind)__builtin_ctz(args->coll_type | UCC_BIT(COLL_KINDS - 1));
    bool has_root = args->coll_type & coll_rooted_types();
    const struct cached_args *cached = team_requests(team)->cached_args[kind][has_root && args->root != team->rank];
    if (!cached || cached->type != args->coll_type || cached->mask != args->mask ||
        (args->mask & UCC_COLL_ARGS_FIELD_FLAGS && cached->flags != args->flags) ||
        (has_root && args->root >= team->size) || (cached->task.coll.reduction && cached->op != args->op))
        return NULL;
    return cached;
}

static ALWAYS_INLINE void cached_args_apply(const struct cached_args *cached, struct request *request,
                                            ucc_coll_args_t *args)
{
    struct task *task = &request->post.task;
    request->post.flags = cached->request_flags;
    memcpy(task, &cached->task, offsetof(struct task, finished));
    /* Without buffers these mean nothing, and nothing reads them. */
    task->coll.src.start = (uintptr_t)side_info(&cached->src, args)->buffer + cached->src.offset;
    task->coll.dst.start = (uintptr_t)side_info(&cached->dst, args)->buffer + cached->dst.offset;
    if (cached->type & coll_rooted_types())
        task->coll.root = task->envelope.root = (rank_t)args->root;
}

#endif
