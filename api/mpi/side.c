/* Data that is not reduced goes to Tutti as bytes, so ranks may describe it with different types. A derived type is a
 * view. Only what a view cannot reach, such as device memory, is packed whole. */
#include "operation.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(MPI_Aint) == sizeof(MPI_Count), "count_at reads displacements too");

/* On integers, because the buffer may be MPI_BOTTOM. */
static char *address_at(const void *buffer, int64_t count, int64_t each)
{
    return (char *)((uintptr_t)buffer + (uintptr_t)count * (uintptr_t)each); // NOLINT(performance-no-int-to-ptr)
}

static char *first_byte_of(const void *buffer, const struct type_layout *layout)
{
    return address_at(buffer, 1, layout->first_byte);
}

static bool is_in_reach(const void *buffer, const struct type_layout *layout)
{
    return (layout->contiguous || layout->is_mapped) &&
           tutti_memory_type(first_byte_of(buffer, layout)) == UCC_MEMORY_TYPE_HOST;
}

/* False for a negative count, and for one that no memory could hold. */
static bool to_units(const struct call_side *side, const struct type_layout *layout, MPI_Count count, uint64_t *units)
{
    int64_t bytes, all_blocks;
    if (count < 0 || __builtin_mul_overflow(count, layout->size, &bytes) ||
        __builtin_mul_overflow(bytes, side->blocks, &all_blocks))
        return false;
    *units = (uint64_t)(side->unit == layout->size ? count : side->unit == 1 ? bytes : bytes / side->unit);
    return true;
}

/* As the program has it. */
struct given_block {
    MPI_Count count, displacement;
    MPI_Datatype type;
};

static inline struct given_block given_block(const struct data *data, const struct side_request *request, int block)
{
    int index = request->order ? request->order[block] : block;
    if (request->shape < VARYING_BLOCKS)
        return (struct given_block){data->count, request->shape == ONE_BLOCK ? 0 : index * data->count, data->type};
    return (struct given_block){count_at(data->counts, request->wide, index),
                                data->displacements ? count_at(data->displacements, request->wide_displacements, index)
                                                    : 0,
                                data->types ? data->types[index] : data->type};
}

static int allocate_arrays(struct call_side *side)
{
    side->counts = side->blocks <= INLINE_BLOCKS ? side->inline_arrays : malloc(2 * sizeof(uint64_t) * side->blocks);
    side->offsets = side->counts + side->blocks;
    return side->counts ? MPI_SUCCESS : MPI_ERR_NO_MEM;
}

static int allocate_users(struct call_side *side)
{
    side->users = calloc((size_t)side->blocks + 1, sizeof *side->users + sizeof *side->datatypes);
    return side->users ? MPI_SUCCESS : MPI_ERR_NO_MEM;
}

/* The blocks then lie end to end. */
static int allocate_packed(struct call_side *side, ucc_datatype_t element)
{
    uint64_t offset = 0;
    for (int block = 0; side->counts && block < side->blocks; offset += side->counts[block++])
        side->offsets[block] = offset;
    side->datatype = element;
    side->datatypes = NULL;
    side->address = side->packed = calloc(side->total + 1, (size_t)side->unit);
    if (offload.reports)
        report_whole_copy(side->total * (uint64_t)side->unit);
    return side->packed ? MPI_SUCCESS : MPI_ERR_NO_MEM;
}

static int list_users(struct call_side *side, const struct data *data, const struct side_request *request)
{
    int outcome = allocate_users(side);
    MPI_Count before = 0;
    for (int block = 0; !outcome && block < side->blocks; block++) {
        struct given_block given = given_block(data, request, block);
        MPI_Count displacement = request->shape == VARYING_BLOCKS && !data->displacements ? before : given.displacement;
        side->users[block] =
            (struct user_block){address_at(data->buffer, displacement, side->layout->extent), data->type, side->layout};
        before += given.count;
    }
    return outcome;
}

/* Sets *lowest to the least displacement of a block with data: Tutti takes no negative one, and no MPI_BOTTOM. */
static int list_blocks(struct call_side *side, const struct data *data, const struct side_request *request,
                       int64_t *lowest)
{
    if (request->shape == VARYING_BLOCKS && !data->counts && side->blocks)
        return PASS_INVALID;
    if (allocate_arrays(side))
        return MPI_ERR_NO_MEM;
    int64_t before = 0;
    *lowest = INT64_MAX;
    for (int block = 0; block < side->blocks; block++) {
        struct given_block given = given_block(data, request, block);
        if (!to_units(side, side->layout, given.count, &side->counts[block]))
            return PASS_INVALID;
        int64_t offset = request->shape == VARYING_BLOCKS && !data->displacements ? before : given.displacement;
        side->offsets[block] = (uint64_t)offset;
        side->total += side->counts[block];
        before += given.count;
        *lowest = given.count && offset < *lowest ? offset : *lowest;
    }
    uint64_t units = (uint64_t)side->layout->size; /* of one element */
    if (side->unit != 1)
        units /= (uint64_t)side->unit;
    for (int block = 0; block < side->blocks; block++)
        side->offsets[block] = side->counts[block] ? (side->offsets[block] - (uint64_t)*lowest) * units : 0;
    *lowest = side->total ? *lowest : 0;
    return MPI_SUCCESS;
}

static int note_typed_block(struct call_side *side, int block, struct user_block user)
{
    if (!side->users && allocate_users(side))
        return MPI_ERR_NO_MEM;
    side->users[block] = user;
    return MPI_SUCCESS;
}

/* Offsets are addresses at first. With `lists_all`, every block is noted, and else only those with gaps. */
static int list_typed_blocks(struct call_side *side, const struct data *data, const struct side_request *request,
                             bool lists_all, bool *is_reached)
{
    side->total = 0;
    for (int block = 0; block < side->blocks; block++) {
        struct given_block given = given_block(data, request, block);
        struct user_block user = {address_at(data->buffer, given.displacement, 1), given.type};
        side->counts[block] = side->offsets[block] = 0;
        if (!given.count)
            continue;
        int outcome = datatype_layout(given.type, &user.layout);
        if (!outcome && !to_units(side, user.layout, given.count, &side->counts[block]))
            outcome = PASS_INVALID;
        if (!outcome && (lists_all || !user.layout->contiguous))
            outcome = note_typed_block(side, block, user);
        if (outcome)
            return outcome;
        *is_reached &= user.layout->contiguous || is_in_reach(user.buffer, user.layout);
        side->offsets[block] = (uintptr_t)first_byte_of(user.buffer, user.layout);
        side->total += side->counts[block];
    }
    return MPI_SUCCESS;
}

static int describe_typed_blocks(struct call_side *side, const struct data *data, const struct side_request *request)
{
    if (side->blocks && (!data->counts || !data->displacements || !data->types))
        return PASS_INVALID;
    bool is_reached = true;
    int outcome = allocate_arrays(side);
    if (outcome || (outcome = list_typed_blocks(side, data, request, false, &is_reached)))
        return outcome;
    if (!is_reached) {
        outcome = list_typed_blocks(side, data, request, true, &is_reached);
        return outcome ? outcome : allocate_packed(side, UCC_DT_UINT8);
    }
    uint64_t lowest = UINT64_MAX;
    for (int block = 0; block < side->blocks; block++)
        lowest = side->counts[block] && side->offsets[block] < lowest ? side->offsets[block] : lowest;
    side->address = side->total ? address_at(NULL, 1, (int64_t)lowest) : NULL;
    side->datatypes = side->users ? (ucc_datatype_t *)(side->users + side->blocks) : NULL;
    for (int block = 0; block < side->blocks; block++) {
        side->offsets[block] = side->counts[block] ? side->offsets[block] - lowest : 0;
        if (side->users)
            side->datatypes[block] = side->users[block].layout ? side->users[block].layout->of_bytes : UCC_DT_UINT8;
    }
    return MPI_SUCCESS;
}

int side_describe(struct call_side *side, const struct data *data, const struct side_request *request,
                  const struct mpi_reduction *reduction)
{
    if (request->shape == NO_BLOCK)
        return MPI_SUCCESS;
    if (data->buffer == MPI_IN_PLACE)
        return PASS_INVALID;
    side->blocks = request->shape == ONE_BLOCK && !request->order ? 1 : request->blocks;
    if (request->shape == TYPED_BLOCKS)
        return describe_typed_blocks(side, data, request);
    /* MPICH lets a rank with nothing to move name no type, and that rank must decide like the others. */
    bool untyped = data->type == MPI_DATATYPE_NULL;
    side->layout = reduction->layout;
    int outcome = side->layout ? MPI_SUCCESS : datatype_layout(untyped ? MPI_BYTE : data->type, &side->layout);
    if (outcome)
        return outcome;
    const struct type_layout *layout = side->layout;
    int64_t lowest = 0;
    if (request->shape == VARYING_BLOCKS || request->order)
        outcome = list_blocks(side, data, request, &lowest);
    else if (to_units(side, layout, data->count, &side->total))
        side->total *= (uint64_t)side->blocks;
    else
        outcome = PASS_INVALID;
    if (outcome || (untyped && side->total))
        return outcome ? outcome : PASS_INVALID;
    char *start = address_at(data->buffer, lowest, layout->extent);
    side->address = first_byte_of(start, layout);
    if (!side->total || (layout->contiguous && !request->must_copy))
        return MPI_SUCCESS;
    if (!request->must_copy && is_in_reach(start, layout)) {
        side->datatype = reduction->layout ? reduction->view : layout->of_bytes;
        return MPI_SUCCESS;
    }
    outcome = list_users(side, data, request);
    return outcome ? outcome : allocate_packed(side, reduction->element);
}

int side_resize_blocks(struct call_side *side, const struct data *data, uint64_t bytes)
{
    struct side_request request = {EQUAL_BLOCKS, side->blocks};
    free(side->packed);
    free(side->users);
    side->packed = NULL;
    side->total = bytes * (uint64_t)side->blocks;
    int outcome = list_users(side, data, &request);
    return outcome ? outcome : allocate_packed(side, UCC_DT_UINT8);
}

int side_list_datatypes(struct call_side *side)
{
    if (side->datatypes || !side->counts)
        return MPI_SUCCESS;
    if (!side->users && allocate_users(side))
        return MPI_ERR_NO_MEM;
    side->datatypes = (ucc_datatype_t *)(side->users + side->blocks);
    for (int block = 0; block < side->blocks; block++)
        side->datatypes[block] = UCC_DT_UINT8;
    return MPI_SUCCESS;
}

static bool needs_mpi_type(const struct call_side *side, const struct user_block *user)
{
    return side->packed && !user->layout->contiguous && !is_in_reach(user->buffer, user->layout);
}

int side_hold_types(struct call_side *side)
{
    int error = MPI_SUCCESS;
    side->holds_types = true;
    if (side->layout)
        layout_hold(side->layout);
    for (struct user_block *user = side->users; user && user < side->users + side->blocks; user++) {
        MPI_Datatype type = user->type;
        user->type = MPI_DATATYPE_NULL;
        if (user->layout)
            layout_hold(user->layout);
        /* A duplicate would copy attributes. */
        if (!error && user->layout && needs_mpi_type(side, user) &&
            !(error = PMPI_Type_contiguous(1, type, &user->type)))
            error = PMPI_Type_commit(&user->type);
    }
    return error;
}

static int transfer_block(const struct call_side *side, bool packs, int block)
{
    const struct user_block *user = &side->users[block];
    uint64_t units = side->counts ? side->counts[block] : side->total / (uint64_t)side->blocks;
    MPI_Count bytes = (MPI_Count)units * side->unit;
    if (!bytes)
        return MPI_SUCCESS;
    char *packed =
        side->packed + (side->counts ? side->offsets[block] : units * (uint64_t)block) * (uint64_t)side->unit;
    char *first = first_byte_of(user->buffer, user->layout);
    if (!is_in_reach(user->buffer, user->layout))
        return user->layout->contiguous
                   ? pack_by_mpi(packs, first, bytes, MPI_BYTE, packed, bytes)
                   : pack_by_mpi(packs, user->buffer, bytes / user->layout->size, user->type, packed, bytes);
    if (user->layout->contiguous)
        memcpy(packs ? packed : first, packs ? first : packed, (size_t)bytes);
    else
        typemap_copy(&user->layout->map, first, 0, packed, (size_t)bytes, packs);
    return MPI_SUCCESS;
}

int side_transfer(const struct call_side *side, bool packs, int block)
{
    if (!side->packed || block == NO_BLOCKS)
        return MPI_SUCCESS;
    if (block != ALL_BLOCKS)
        return transfer_block(side, packs, block);
    int error = MPI_SUCCESS;
    for (block = 0; !error && block < side->blocks; block++)
        error = transfer_block(side, packs, block);
    return error;
}

static void release_types(struct call_side *side)
{
    if (side->layout)
        layout_release(side->layout);
    for (struct user_block *user = side->users; user && user < side->users + side->blocks; user++) {
        if (user->layout)
            layout_release(user->layout);
        if (user->type != MPI_DATATYPE_NULL)
            PMPI_Type_free(&user->type);
    }
}

void side_release(struct call_side *side)
{
    if (side->holds_types)
        release_types(side);
    if (side->users) {
        free(side->packed);
        free(side->users);
    }
    if (side->counts && side->counts != side->inline_arrays)
        free(side->counts);
}
