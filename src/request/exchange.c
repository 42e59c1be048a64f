/* The arguments of the collectives with counts on both sides: alltoallv, its w form, and the one among neighbours. */
#include "collective/datatype.h"
#include "memory/device.h"
#include "memory/indirect.h"
#include "request/arguments.h"

#include <ucc/api/tutti/neighbors.h>

static const ucc_datatype_t *datatypes_of(const ucc_coll_buffer_info_v_t *info)
{
    return (const ucc_datatype_t *)(uintptr_t)info->datatype; // NOLINT(performance-no-int-to-ptr): as the flag says
}

/* Leaves the blocks where the displacements say, and sets *is_plain if each is a run of bytes there. */
static ucc_status_t measure_typed_blocks(struct request *request, const ucc_coll_buffer_info_v_t *info, uint64_t flags,
                                         enum side side, struct block *blocks, bool *is_plain)
{
    size_t total = 0, each = 0;
    *is_plain = true;
    for (rank_t i = 0; i < request_blocks(request, side); i++) {
        if (!blocks[i].bytes)
            continue;
        uint64_t count = array_item(info->counts, flags & UCC_COLL_ARGS_FLAG_COUNT_64BIT, i);
        TRY(element_size(datatypes_of(info)[i], &each));
        if (__builtin_mul_overflow(count, each, &blocks[i].bytes) || blocks[i].bytes >= MAX_BYTES - total)
            return REFUSE(UCC_ERR_INVALID_PARAM, "count %u of %s is too large", i, side_name(side));
        total += blocks[i].bytes;
        *is_plain &= is_predefined(datatypes_of(info)[i]);
    }
    return UCC_OK;
}

/* Moves the blocks to where they lie in the concatenation. */
static ucc_status_t concatenate(struct request *request, const ucc_coll_buffer_info_v_t *info, uint64_t flags,
                                enum side side, struct block *blocks)
{
    struct pool *pool = request->post.task.group->pool;
    size_t allocated = sizeof(struct concatenation) + request_blocks(request, side) * sizeof(struct concatenated);
    struct concatenation *whole = pool_get(pool, allocated);
    if (!whole)
        return REFUSE(UCC_ERR_NO_MEMORY, "no memory for the datatypes of %s", side_name(side));
    concatenation_init(whole, allocated);
    request->bound[side] = (struct buffer){0, &whole->accessor};
    request->post.flags |= REQUEST_HAS_LAYOUT;
    size_t end = 0;
    for (rank_t i = 0; i < request_blocks(request, side); i++) {
        struct buffer part = buffer_at(buffer_plain(info->buffer), blocks[i].offset);
        blocks[i].offset = end;
        if (!blocks[i].bytes)
            continue;
        if (!is_predefined(datatypes_of(info)[i]))
            TRY(datatype_bind(pool, datatypes_of(info)[i], buffer_address(part),
                              array_item(info->counts, flags & UCC_COLL_ARGS_FLAG_COUNT_64BIT, i), side == SIDE_DST,
                              &part));
        whole->parts[whole->count++] = (struct concatenated){part, end += blocks[i].bytes};
    }
    return UCC_OK;
}

/* It is first read as bytes, which gives the displacements and the memory type. */
static ucc_status_t read_w_side(struct request *request, const ucc_coll_args_t *args, uint64_t flags, enum side side,
                                struct block **blocks, struct buffer *buffer)
{
    const ucc_coll_buffer_info_v_t *info = side == SIDE_SRC ? &args->src.info_v : &args->dst.info_v;
    ucc_coll_buffer_info_v_t as_bytes = *info;
    as_bytes.datatype = UCC_DT_UINT8;
    request->post.flags |= REQUEST_UNUSUAL;
    if (!info->datatype && request_blocks(request, side))
        return REFUSE(UCC_ERR_INVALID_PARAM, "the datatypes of %s are NULL", side_name(side));
    size_t unused;
    bool is_plain;
    TRY(read_v_side(request, &as_bytes, flags, side, blocks, buffer, &unused));
    TRY(measure_typed_blocks(request, info, flags, side, *blocks, &is_plain));
    if (is_plain)
        return UCC_OK;
    if (buffer_on_device(*buffer))
        return REFUSE(UCC_ERR_NOT_SUPPORTED, "in device memory, the datatype of each block of %s must be predefined",
                      side_name(side));
    TRY(concatenate(request, info, flags, side, *blocks));
    *buffer = request->bound[side];
    return UCC_OK;
}

static ucc_status_t read_either(struct request *request, ucc_coll_args_t *args, uint64_t flags, enum side side,
                                struct block **blocks, struct buffer *buffer)
{
    if (flags & TUTTI_COLL_ARGS_FLAG_DATATYPE_PER_BLOCK)
        return read_w_side(request, args, flags, side, blocks, buffer);
    return read_v_side(request, side == SIDE_SRC ? &args->src.info_v : &args->dst.info_v, flags, side, blocks, buffer,
                       &(size_t){0});
}

static ucc_status_t check_own_block(const struct request *request, rank_t from, rank_t to)
{
    const struct collective *coll = &request->post.task.coll;
    if (coll->src_blocks[from].bytes != coll->dst_blocks[to].bytes)
        return REFUSE(UCC_ERR_INVALID_PARAM, "the counts have rank %u send itself %zu bytes and receive %zu",
                      request->post.task.group->rank, coll->src_blocks[from].bytes, coll->dst_blocks[to].bytes);
    return UCC_OK;
}

static ucc_status_t check_own_blocks(const struct request *request)
{
    const struct group *group = request->post.task.group;
    if (!coll_has_edges(request->post.task.coll.kind))
        return check_own_block(request, group->rank, group->rank);
    const struct edge *to = edges_of(group->edges, SIDE_DST);
    for (const struct edge *from = group->edges->all; from < edges_of(group->edges, SIDE_DST); from++) {
        while (from->peer == group->rank && to->peer != group->rank)
            to++;
        if (from->peer == group->rank)
            TRY(check_own_block(request, from->block, to++->block));
    }
    return UCC_OK;
}

ucc_status_t read_exchange(struct request *request, ucc_coll_args_t *args, uint64_t flags)
{
    struct collective *coll = &request->post.task.coll;
    bool in_place = flags & UCC_COLL_ARGS_FLAG_IN_PLACE;
    if (coll_has_edges(coll->kind) && (in_place || !request->post.task.group->edges))
        return REFUSE(UCC_ERR_INVALID_PARAM, "%s",
                      in_place ? "it cannot work in place" : "it needs tutti_team_set_neighbors, and no active set");
    struct block *blocks;
    TRY(read_either(request, args, flags, SIDE_DST, &blocks, &coll->dst));
    coll->src = coll->dst;
    coll->src_blocks = coll->dst_blocks = blocks;
    if (in_place)
        return UCC_OK;
    TRY(read_either(request, args, flags, SIDE_SRC, &blocks, &coll->src));
    coll->src_blocks = blocks;
    if (buffer_same(coll->src, coll->dst)) {
        /* Both sides share a base, as with absolute displacements, and yet this is not in place. */
        request->post.flags |= REQUEST_UNUSUAL;
        coll->src.start--;
        for (rank_t i = 0; i < request_blocks(request, SIDE_SRC); i++)
            blocks[i].offset++;
    }
    return check_own_blocks(request);
}
