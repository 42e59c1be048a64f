/* Turns the caller's arguments into a struct collective, reading only the fields that the collective uses. */
#include "request/arguments.h"

#include "memory/device.h"

#include <inttypes.h>
#include <ucc/api/tutti/messages.h>

static ucc_status_t check_device_memory(const struct request *request, enum side side, const void *address,
                                        ucc_memory_type_t space)
{
    if (space != UCC_MEMORY_TYPE_CUDA && space != UCC_MEMORY_TYPE_CUDA_MANAGED)
        return REFUSE(UCC_ERR_NOT_SUPPORTED, "%s is in device memory (type %d), which this library does not support",
                      side_name(side), (int)space);
    if (!device_module())
        return REFUSE(UCC_ERR_NOT_SUPPORTED, "%s is in CUDA device memory, but " NO_CUDA, side_name(side));
    /* The blocks of a v form may lie far from its address. */
    if (address && !(request->post.flags & REQUEST_HAS_BLOCKS) && memory_type_at(address) == UCC_MEMORY_TYPE_HOST)
        return REFUSE(UCC_ERR_INVALID_PARAM, "%s is said to be in CUDA device memory, but is not", side_name(side));
    return UCC_OK;
}

static ucc_status_t bind(struct request *request, enum side side, void *address, size_t elements,
                         ucc_datatype_t datatype, ucc_memory_type_t *space, bool written, struct buffer *buffer)
{
    if (*space == UCC_MEMORY_TYPE_UNKNOWN)
        *space = memory_type_at(address);
    if ((unsigned)*space > UCC_MEMORY_TYPE_UNKNOWN)
        return REFUSE(UCC_ERR_INVALID_PARAM, "%s has the unknown memory type %d", side_name(side), (int)*space);
    if (*space != UCC_MEMORY_TYPE_HOST)
        TRY(check_device_memory(request, side, elements ? address : NULL, *space));
    request->post.flags |= side == SIDE_SRC ? REQUEST_USES_SRC : REQUEST_USES_DST;
    request->bound[side] = buffer_plain(address);
    if (!is_predefined(datatype)) {
        TRY(datatype_bind(request->post.task.group->pool, datatype, address, elements, written, &request->bound[side]));
        bool is_simple = datatype_is_contiguous(datatype) && !coll_has_counts(request->post.task.coll.kind);
        request->post.flags |= is_simple ? 0 : REQUEST_UNUSUAL;
    }
    if (*space != UCC_MEMORY_TYPE_HOST)
        device_adopt(&request->bound[side]);
    if (request->bound[side].accessor)
        request->post.flags |= REQUEST_HAS_LAYOUT;
    *buffer = request->bound[side];
    return UCC_OK;
}

static ucc_status_t read_side(struct request *request, ucc_coll_args_t *args, enum side side, bool written,
                              struct buffer *buffer, size_t *bytes)
{
    ucc_coll_buffer_info_t *info = side == SIDE_SRC ? &args->src.info : &args->dst.info;
    size_t each;
    TRY(element_size(info->datatype, &each));
    if (unlikely(__builtin_mul_overflow(info->count, each, bytes) || *bytes >= MAX_BYTES))
        return REFUSE(UCC_ERR_INVALID_PARAM, "the count %" PRIu64 " of %s is too large", info->count, side_name(side));
    if (unlikely(!info->buffer && *bytes))
        return REFUSE(UCC_ERR_INVALID_PARAM, "the %s buffer is NULL", side_name(side));
    return bind(request, side, info->buffer, info->count, info->datatype, &info->mem_type, written, buffer);
}

/* For a side that must hold `bytes`, as the other side or the counts say. */
static ucc_status_t read_side_of(struct request *request, ucc_coll_args_t *args, enum side side, size_t bytes,
                                 struct buffer *buffer)
{
    size_t held;
    TRY(read_side(request, args, side, side == SIDE_DST, buffer, &held));
    if (unlikely(held != bytes))
        return REFUSE(UCC_ERR_INVALID_PARAM, "the count of %s makes %zu bytes, but that of %s calls for %zu",
                      side_name(side), held, side_name(!side), bytes);
    return UCC_OK;
}

/* For a side that holds one block for each rank. Sets coll.bytes to one block. */
static ucc_status_t read_all_blocks(struct request *request, ucc_coll_args_t *args, enum side side,
                                    struct buffer *buffer)
{
    size_t held;
    rank_t size = request->post.task.group->size;
    TRY(read_side(request, args, side, side == SIDE_DST, buffer, &held));
    /* A 64-bit division costs as much as the rest of init on some processors. */
    size_t block = held <= UINT32_MAX ? (uint32_t)held / size : held / size;
    if (unlikely(block * size != held))
        return REFUSE(UCC_ERR_INVALID_PARAM, "the count of %s makes %zu bytes, which %u ranks cannot share equally",
                      side_name(side), held, size);
    request->post.task.coll.bytes = block;
    return UCC_OK;
}

static uint64_t displacement(const struct request *request, const ucc_coll_buffer_info_v_t *info, uint64_t flags,
                             rank_t rank)
{
    bool wide = flags & UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT;
    uint64_t item = array_item(info->displacements, wide, rank);
    return !wide && client_is_mpi(context_client(request->post.team->context)) ? (uint64_t)(int32_t)item : item;
}

static bool add_table(struct request *request)
{
    const struct coll_traits *kind = &coll_kinds[request->post.task.coll.kind];
    size_t blocks = (form_has_counts(kind->src) ? (size_t)request_blocks(request, SIDE_SRC) : 0) +
                    (form_has_counts(kind->dst) ? request_blocks(request, SIDE_DST) : 0);
    size_t bytes = sizeof *request->table + blocks * sizeof(struct block);
    request->table = pool_get(request->post.task.group->pool, bytes);
    if (request->table) {
        *request->table = (struct block_table){1, bytes};
        request->post.flags |= REQUEST_HAS_BLOCKS;
    }
    return request->table;
}

/* Copies the arrays of a v form. Sets *total to the sum of the blocks, and *elements to their extent. */
static ucc_status_t read_arrays(struct request *request, const ucc_coll_buffer_info_v_t *info, uint64_t flags,
                                enum side side, struct block **result, size_t *total, size_t *elements)
{
    bool packed = coll_kinds[request->post.task.coll.kind].src == BLOCKS_PACKED;
    rank_t size = request_blocks(request, side);
    size_t each;
    TRY(element_size(info->datatype, &each));
    if (!size)
        request->post.flags |= REQUEST_UNUSUAL;
    else if (!info->counts || (!packed && !info->displacements))
        return REFUSE(UCC_ERR_INVALID_PARAM, "the %s of %s are NULL", info->counts ? "displacements" : "counts",
                      side_name(side));
    bool second = request->post.flags & REQUEST_HAS_BLOCKS;
    if (!second && !add_table(request))
        return REFUSE(UCC_ERR_NO_MEMORY, "no memory for the counts of %s", side_name(side));

    struct block *blocks = *result = request->table->blocks + (second ? request_blocks(request, !side) : 0);
    uint64_t hash = 0;
    *total = *elements = 0;
    for (rank_t rank = 0; rank < size; rank++) {
        uint64_t count = array_item(info->counts, flags & UCC_COLL_ARGS_FLAG_COUNT_64BIT, rank), start = *elements;
        if (!packed)
            start = count ? displacement(request, info, flags, rank) : 0;
        if (__builtin_mul_overflow(count, each, &blocks[rank].bytes) || blocks[rank].bytes >= MAX_BYTES - *total)
            return REFUSE(UCC_ERR_INVALID_PARAM, "count %u of %s, %" PRIu64 ", is too large", rank, side_name(side),
                          count);
        blocks[rank].offset = start * each;
        *total += blocks[rank].bytes;
        hash = hash_word(hash, blocks[rank].bytes);
        /* A negative displacement wraps round, which only plain addresses may do. */
        *elements = max_size(*elements, start + count < start ? SIZE_MAX : start + count);
    }
    if (coll_shares_counts(request->post.task.coll.kind))
        request->post.task.envelope.root = (rank_t)hash;
    return UCC_OK;
}

/* A NULL buffer is legal, with addresses as displacements; but no address lies in the first page. */
static bool reaches_null(const void *buffer, const struct block *blocks, rank_t size)
{
    for (rank_t rank = 0; !buffer && rank < size; rank++) {
        if (blocks[rank].bytes && blocks[rank].offset < 4 * (size_t)KIB)
            return true;
    }
    return false;
}

ucc_status_t read_v_side(struct request *request, ucc_coll_buffer_info_v_t *info, uint64_t flags, enum side side,
                         struct block **blocks, struct buffer *buffer, size_t *total)
{
    size_t elements;
    TRY(read_arrays(request, info, flags, side, blocks, total, &elements));
    if (reaches_null(info->buffer, *blocks, request_blocks(request, side)))
        return REFUSE(UCC_ERR_INVALID_PARAM, "the %s buffer is NULL", side_name(side));
    for (rank_t rank = 0; info->mem_type == UCC_MEMORY_TYPE_UNKNOWN && rank < request_blocks(request, side); rank++) {
        if (is_predefined(info->datatype) && (*blocks)[rank].bytes)
            info->mem_type =
                memory_type_at(buffer_address(buffer_at(buffer_plain(info->buffer), (*blocks)[rank].offset)));
    }
    return bind(request, side, info->buffer, elements, info->datatype, &info->mem_type, side == SIDE_DST, buffer);
}

static ucc_status_t find_reduction(const struct request *request, ucc_datatype_t datatype, ucc_reduction_op_t op,
                                   const struct reduction **reduction, unsigned *id)
{
    tutti_reproducible_t reproducible = request->post.team->reproducible;
    if (!is_predefined(datatype))
        return datatype_reduction(datatype, op, reproducible, reduction, id);
    if ((unsigned)op >= UCC_OP_LAST)
        return REFUSE(UCC_ERR_INVALID_PARAM, "unknown operation %d", (int)op);
    *id = (unsigned)(datatype / 8);
    if (!(*reduction = exec_reduction(*id, op, reproducible)))
        return REFUSE(UCC_ERR_NOT_SUPPORTED, "the operation %s has no meaning for %s", exec_op_names[op],
                      exec_datatype_names[*id]);
    return UCC_OK;
}

static ucc_status_t read_reduction(struct request *request, ucc_datatype_t datatype, ucc_reduction_op_t op)
{
    struct collective *coll = &request->post.task.coll;
    unsigned id = 0;
    TRY(find_reduction(request, datatype, op, &coll->reduction, &id));
    bool is_callback = id == UCC_DT_PREDEFINED_LAST && exec_needs_rank_order(exec_plain(coll->reduction));
    request->post.task.envelope.what = (uint16_t)(what_pack(coll->kind, id, is_callback ? UCC_OP_LAST : op) |
                                                  request->post.team->reproducible << WHAT_REPRODUCIBLE_SHIFT);
    return UCC_OK;
}

/* Two datatypes may differ in layout, and in nothing else. */
static ucc_status_t check_same_elements(struct request *request, ucc_datatype_t src, ucc_reduction_op_t op)
{
    const struct reduction *reduction = NULL;
    unsigned id;
    if (!is_predefined(src))
        TRY(find_reduction(request, src, op, &reduction, &id));
    else if ((unsigned)op < UCC_OP_LAST)
        reduction = exec_reduction((unsigned)(src / 8), op, request->post.team->reproducible);
    if (exec_plain(reduction) != exec_plain(request->post.task.coll.reduction))
        return REFUSE(UCC_ERR_INVALID_PARAM, "%s and dst differ in datatype", side_name(SIDE_SRC));
    return UCC_OK;
}

/* For a rank that has only one side. */
static ucc_status_t read_only_side(struct request *request, ucc_coll_args_t *args, enum side side, bool written,
                                   size_t *bytes)
{
    TRY(read_side(request, args, side, written, &request->post.task.coll.src, bytes));
    request->post.task.coll.dst = request->post.task.coll.src;
    return UCC_OK;
}

/* The source of a reduction of whole vectors, whose length is that of dst. */
static ucc_status_t read_vectors(struct request *request, ucc_coll_args_t *args, bool in_place)
{
    struct collective *coll = &request->post.task.coll;
    TRY(read_reduction(request, args->dst.info.datatype, args->op));
    TRY(read_only_side(request, args, SIDE_DST, true, &coll->bytes));
    if (in_place)
        return UCC_OK;
    if (unlikely(args->src.info.datatype != args->dst.info.datatype)) {
        TRY(check_same_elements(request, args->src.info.datatype, args->op));
        return read_side_of(request, args, SIDE_SRC, coll->bytes, &coll->src);
    }
    if (unlikely(!args->src.info.buffer && coll->bytes))
        return REFUSE(UCC_ERR_INVALID_PARAM, "the %s buffer is NULL", side_name(SIDE_SRC));
    return bind(request, SIDE_SRC, args->src.info.buffer, args->dst.info.count, args->dst.info.datatype,
                &args->src.info.mem_type, false, &coll->src);
}

/* For the rank that holds all blocks of a gather, a scatter or an allgather, on side `whole`. */
static ucc_status_t read_collection(struct request *request, ucc_coll_args_t *args, uint64_t flags, enum side whole)
{
    struct collective *coll = &request->post.task.coll;
    rank_t rank = request->post.task.group->rank;
    struct buffer *all = whole == SIDE_SRC ? &coll->src : &coll->dst,
                  *own = whole == SIDE_SRC ? &coll->dst : &coll->src;
    struct block mine;
    if (coll_has_counts(coll->kind)) {
        struct block *blocks;
        size_t total;
        TRY(read_v_side(request, whole == SIDE_SRC ? &args->src.info_v : &args->dst.info_v, flags, whole, &blocks, all,
                        &total));
        *(whole == SIDE_SRC ? &coll->src_blocks : &coll->dst_blocks) = blocks;
        coll->bytes = coll_shares_counts(coll->kind) ? total : 0;
        mine = blocks[rank];
        coll->own_bytes = mine.bytes;
    } else {
        TRY(read_all_blocks(request, args, whole, all));
        mine = (struct block){rank * coll->bytes, coll->bytes};
    }
    *own = buffer_at(*all, mine.offset);
    return flags & UCC_COLL_ARGS_FLAG_IN_PLACE ? UCC_OK : read_side_of(request, args, !whole, mine.bytes, own);
}

static ucc_status_t read_alltoall(struct request *request, ucc_coll_args_t *args, bool in_place)
{
    struct collective *coll = &request->post.task.coll;
    TRY(read_all_blocks(request, args, SIDE_DST, &coll->dst));
    coll->src = coll->dst;
    return in_place ? UCC_OK
                    : read_side_of(request, args, SIDE_SRC, coll->bytes * request->post.task.group->size, &coll->src);
}

static ucc_status_t read_reduce_scatter(struct request *request, ucc_coll_args_t *args, bool in_place)
{
    struct collective *coll = &request->post.task.coll;
    const struct group *group = request->post.task.group;
    size_t held;
    TRY(read_reduction(request, args->dst.info.datatype, args->op));
    TRY(read_only_side(request, args, in_place ? SIDE_DST : SIDE_SRC, in_place, &coll->bytes));
    struct block mine = block_share(coll->bytes, coll->reduction->element_size, group->size, group->rank);
    coll->dst = buffer_at(coll->src, mine.offset);
    coll->own_bytes = mine.bytes;
    if (in_place)
        return UCC_OK;
    if (args->src.info.datatype != args->dst.info.datatype)
        TRY(check_same_elements(request, args->src.info.datatype, args->op));
    TRY(read_side(request, args, SIDE_DST, true, &coll->dst, &held));
    if (held < mine.bytes)
        return REFUSE(UCC_ERR_INVALID_PARAM, "the count of dst makes %zu bytes, but this rank's block has %zu", held,
                      mine.bytes);
    return UCC_OK;
}

static ucc_status_t read_reduce_scatterv(struct request *request, ucc_coll_args_t *args, uint64_t flags)
{
    struct collective *coll = &request->post.task.coll;
    ucc_coll_buffer_info_v_t *info = &args->dst.info_v;
    bool in_place = flags & UCC_COLL_ARGS_FLAG_IN_PLACE;
    rank_t rank = request->post.task.group->rank;
    struct block *blocks;
    size_t elements;
    TRY(read_reduction(request, info->datatype, args->op));
    TRY(read_arrays(request, info, flags, SIDE_DST, &blocks, &coll->bytes, &elements));
    coll->src_blocks = blocks;
    coll->own_bytes = blocks[rank].bytes;
    if (!in_place)
        elements = array_item(info->counts, flags & UCC_COLL_ARGS_FLAG_COUNT_64BIT, rank);
    if (!info->buffer && elements)
        return REFUSE(UCC_ERR_INVALID_PARAM, "the %s buffer is NULL", side_name(SIDE_DST));
    TRY(bind(request, SIDE_DST, info->buffer, elements, info->datatype, &info->mem_type, true, &coll->dst));
    if (in_place) {
        coll->src = coll->dst;
        coll->dst = buffer_at(coll->src, blocks[rank].offset);
        return UCC_OK;
    }
    if (args->src.info.datatype != info->datatype)
        TRY(check_same_elements(request, args->src.info.datatype, args->op));
    return read_side_of(request, args, SIDE_SRC, coll->bytes, &coll->src);
}

static ucc_status_t read_root(struct request *request, uint64_t root)
{
    const struct group *group = request->post.task.group;
    if (unlikely(root >= request->post.team->size))
        return REFUSE(UCC_ERR_INVALID_PARAM, "root %" PRIu64 " is out of range for a team of %u", root,
                      request->post.team->size);
    request->post.task.coll.root = request->post.task.envelope.root = (rank_t)root;
    if (likely(!group->set))
        return UCC_OK;
    request->post.task.coll.root = active_range_index(envelope_unpack_set(group->set), (rank_t)root);
    if (request->post.task.coll.root == NO_RANK)
        return REFUSE(UCC_ERR_INVALID_PARAM, "root %" PRIu64 " is not in the active set", root);
    return UCC_OK;
}

static ucc_status_t read_buffers(struct request *request, ucc_coll_args_t *args, uint64_t flags)
{
    struct collective *coll = &request->post.task.coll;
    if (coll_has_root(coll->kind))
        TRY(read_root(request, args->root));
    const struct coll_traits *kind = &coll_kinds[coll->kind];
    bool in_place = flags & UCC_COLL_ARGS_FLAG_IN_PLACE, is_root = coll->root == request->post.task.group->rank;
    if (kind->src == BLOCKS_NONE)
        return UCC_OK;
    /* A bcast names its one buffer as src on every rank. */
    if (kind->pattern == FROM_ROOT && kind->src == BLOCKS_WHOLE)
        return read_only_side(request, args, SIDE_SRC, !is_root || flags & TUTTI_COLL_ARGS_FLAG_RECEIVE, &coll->bytes);
    if (coll_has_root(coll->kind) && !is_root) {
        enum side side = kind->pattern == TO_ROOT ? SIDE_SRC : SIDE_DST;
        if (kind->reduces)
            TRY(read_reduction(request, args->src.info.datatype, args->op));
        return read_only_side(request, args, side, side == SIDE_DST,
                              coll_has_counts(coll->kind) ? &coll->own_bytes : &coll->bytes);
    }
    if (kind->reduces)
        return kind->src == BLOCKS_SHARES   ? read_reduce_scatter(request, args, in_place)
               : kind->src == BLOCKS_PACKED ? read_reduce_scatterv(request, args, flags)
                                            : read_vectors(request, args, in_place);
    if (kind->src == kind->dst)
        return coll_has_counts(coll->kind) ? read_exchange(request, args, flags)
                                           : read_alltoall(request, args, in_place);
    return read_collection(request, args, flags, form_has_blocks(kind->src) ? SIDE_SRC : SIDE_DST);
}

ucc_status_t request_read_arguments(struct request *request, ucc_coll_args_t *args, uint64_t flags)
{
    struct task *task = &request->post.task;
    unsigned type = args->coll_type;
    if (unlikely(!type || type >> COLL_KINDS || (type & (type - 1))))
        return log_failure(UCC_ERR_INVALID_PARAM, "unknown collective type %u", type);
    enum coll_kind kind = (enum coll_kind)__builtin_ctz(type);
    task->coll =
        (struct collective){.kind = kind, .divisor = coll_operands(kind, task->group->size, task->group->rank)};
    if (flags & UCC_COLL_ARGS_HINT_OPTIMIZE_LATENCY)
        task->coll.caller = CALLER_WAITS;
    else if (flags & UCC_COLL_ARGS_HINT_OPTIMIZE_OVERLAP_CPU || args->mask & UCC_COLL_ARGS_FIELD_CB)
        task->coll.caller = CALLER_OVERLAPS;
    task->envelope.what = what_pack(kind, 0, 0);
    task->envelope.root = 0;
    request->bound[SIDE_SRC].accessor = request->bound[SIDE_DST].accessor = NULL;
    TRY(read_buffers(request, args, flags));
    task->envelope.bytes = task->coll.bytes & ENVELOPE_BYTES_MASK;
    return UCC_OK;
}

void request_release_arguments(struct request *request)
{
    struct pool *pool = &request->post.team->context->pool;
    if (request->post.flags & REQUEST_HAS_BLOCKS)
        block_table_release(pool, request->table);
    for (enum side side = SIDE_SRC; side <= SIDE_DST && request->post.flags & REQUEST_HAS_LAYOUT; side++) {
        if (request->bound[side].accessor && request->bound[side].accessor != &device_accessor)
            datatype_unbind(pool, request->bound[side]);
    }
}
