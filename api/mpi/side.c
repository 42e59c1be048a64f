/* Data that is not reduced goes to Tutti as bytes, so ranks may describe it with different types. */
#include "offload.h"

#include <stdlib.h>

_Static_assert(sizeof(MPI_Aint) == sizeof(MPI_Count), "count_at reads displacements too");

void side_clear(struct call_side *side)
{
    side->address = side->packed = NULL;
    side->counts = side->offsets = NULL;
    side->total = 0;
    side->holds_type = false;
}

/* On integers, because the buffer may be MPI_BOTTOM. */
static char *user_address(const struct call_side *side, int64_t extents)
{
    return (char *)((uintptr_t)side->user + (uintptr_t)extents * (uintptr_t)side->layout.extent);
}

/* False for a negative count, and for one that no memory could hold. */
static bool to_units(const struct call_side *side, MPI_Count count, uint64_t *units)
{
    int64_t bytes, all_blocks;
    if (count < 0 || __builtin_mul_overflow(count, side->layout.size, &bytes) ||
        __builtin_mul_overflow(bytes, side->blocks, &all_blocks))
        return false;
    *units = (uint64_t)(side->unit == side->layout.size ? count : side->unit == 1 ? bytes : bytes / side->unit);
    return true;
}

static int describe_blocks(struct call_side *side, const struct data *data, bool wide, bool packs)
{
    int blocks = side->blocks;
    if (!data->counts)
        return PASS_INVALID;
    side->counts = blocks <= INLINE_RANKS ? side->inline_arrays : malloc(3 * sizeof(uint64_t) * blocks);
    if (!side->counts)
        return MPI_ERR_NO_MEM;
    side->offsets = side->counts + blocks;
    side->user_offsets = (int64_t *)side->offsets + blocks;
    int64_t lowest = INT64_MAX, elements = 0;
    for (int block = 0; block < blocks; block++) {
        MPI_Count count = count_at(data->counts, wide, block);
        if (!to_units(side, count, &side->counts[block]))
            return PASS_INVALID;
        int64_t offset = data->displacements ? count_at(data->displacements, wide, block) : elements;
        side->user_offsets[block] = offset;
        side->offsets[block] = side->total;
        side->total += side->counts[block];
        elements += count;
        lowest = count && offset < lowest ? offset : lowest;
    }
    if (packs || !side->total)
        return MPI_SUCCESS;
    side->address = user_address(side, lowest);   /* Tutti takes no negative displacement, and no MPI_BOTTOM */
    uint64_t units = (uint64_t)side->layout.size; /* of one element */
    if (side->unit != 1)
        units /= (uint64_t)side->unit;
    for (int block = 0; block < blocks; block++)
        side->offsets[block] = side->counts[block] ? (uint64_t)(side->user_offsets[block] - lowest) * units : 0;
    return MPI_SUCCESS;
}

int side_describe(struct call_side *side, const struct data *data, enum type_shape shape, bool wide, int ranks,
                  bool must_copy)
{
    if (shape == NO_BLOCK)
        return MPI_SUCCESS;
    /* MPICH lets a rank with nothing to move name no type, and that rank must decide like the others. */
    bool untyped = data->type == MPI_DATATYPE_NULL;
    int outcome =
        data->buffer == MPI_IN_PLACE ? PASS_INVALID : datatype_layout(untyped ? MPI_BYTE : data->type, &side->layout);
    if (outcome)
        return outcome;
    bool packs = must_copy || !side->layout.contiguous;
    side->address = side->user = (char *)data->buffer;
    side->type = data->type;
    side->blocks = shape == ONE_BLOCK ? 1 : ranks;
    if (shape == VARYING_BLOCKS)
        outcome = describe_blocks(side, data, wide, packs);
    else if (to_units(side, data->count, &side->total))
        side->total *= (uint64_t)side->blocks;
    else
        outcome = PASS_INVALID;
    if (untyped && side->total)
        return PASS_INVALID;
    if (outcome || !packs || !side->total)
        return outcome;
    side->address = side->packed = malloc(side->total * side->unit);
    return side->packed ? MPI_SUCCESS : MPI_ERR_NO_MEM;
}

int side_hold_type(struct call_side *side)
{
    if (!side->packed)
        return MPI_SUCCESS;
    int error = PMPI_Type_contiguous(1, side->type, &side->type); /* a duplicate would copy attributes */
    side->holds_type = !error;
    return error ? error : PMPI_Type_commit(&side->type);
}

static int transfer_block(const struct call_side *side, bool pack, int block)
{
    uint64_t units = side->counts ? side->counts[block] : side->total / side->blocks;
    MPI_Count count = (MPI_Count)units * side->unit / side->layout.size;
    char *user = user_address(side, side->counts ? side->user_offsets[block] : count * block);
    char *packed = side->packed + (side->counts ? side->offsets[block] : units * block) * side->unit;
    return datatype_transfer(pack, user, count, side->type, &side->layout, packed);
}

int side_transfer(const struct call_side *side, bool pack, int block)
{
    if (!side->packed || block == NO_BLOCKS)
        return MPI_SUCCESS;
    if (block != ALL_BLOCKS)
        return transfer_block(side, pack, block);
    int error = MPI_SUCCESS;
    for (block = 0; !error && block < side->blocks; block++)
        error = transfer_block(side, pack, block);
    return error;
}

void side_release(struct call_side *side)
{
    if (side->holds_type)
        PMPI_Type_free(&side->type);
    if (side->packed)
        free(side->packed);
    if (side->counts && side->counts != side->inline_arrays)
        free(side->counts);
}
