/* Seeded datatypes from every constructor, nested. The MPI's own MPI_Pack and MPI_Unpack are the reference. */
#include "scenarios.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { TYPES = 150, DEPTH = 3, MOST_BLOCKS = 4 };

static uint64_t state;

static int below(int limit)
{
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int)((state >> 33) % (uint64_t)limit);
}

static MPI_Aint extent_of(MPI_Datatype type)
{
    MPI_Aint bound, extent;
    MPI_Type_get_extent(type, &bound, &extent);
    return extent;
}

static MPI_Datatype array_of(MPI_Datatype inner, bool is_dealt)
{
    MPI_Datatype type;
    int sizes[2], parts[2], starts[2], ways[2], blocks[2], grid[2], order = below(2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    for (int axis = 0; axis < 2; axis++) {
        sizes[axis] = 4 + below(4), parts[axis] = 1 + below(3), starts[axis] = below(2), grid[axis] = 1 + below(2);
        ways[axis] = below(2) ? MPI_DISTRIBUTE_CYCLIC : MPI_DISTRIBUTE_BLOCK;
        blocks[axis] = ways[axis] == MPI_DISTRIBUTE_CYCLIC && below(2) ? 1 + below(3) : MPI_DISTRIBUTE_DFLT_DARG;
    }
    if (is_dealt)
        MPI_Type_create_darray(grid[0] * grid[1], below(grid[0] * grid[1]), 2, sizes, ways, blocks, grid, order, inner,
                               &type);
    else
        MPI_Type_create_subarray(2, sizes, parts, starts, order, inner, &type);
    return type;
}

/* Blocks never overlap, since the types are also received into. A type's data lies within its bounds. */
static MPI_Datatype random_type(int depth) // NOLINT(misc-no-recursion)
{
    const MPI_Datatype basics[] = {MPI_CHAR, MPI_SHORT, MPI_INT, MPI_DOUBLE, MPI_SHORT_INT, MPI_DOUBLE_INT};
    MPI_Datatype type, inner = depth ? random_type(depth - 1) : basics[below(6)], types[MOST_BLOCKS];
    int count = 1 + below(MOST_BLOCKS), length = 1 + below(3), lengths[MOST_BLOCKS], places[MOST_BLOCKS];
    MPI_Aint extent = extent_of(inner), addresses[MOST_BLOCKS], bound;
    bool is_reversed = below(2);
    for (int i = 0; i < count; i++) {
        lengths[i] = i ? below(4) : length;
        places[i] = (is_reversed ? count - 1 - i : i) * 4 + below(2);
        addresses[i] = places[i] * extent;
        types[i] = inner;
    }
    MPI_Type_get_extent(inner, &bound, &extent);
    if (extent >= 8)
        types[count - 1] = MPI_FLOAT, addresses[count - 1] += bound, lengths[count - 1] = 2;
    // clang-format off
    switch (below(12)) {
    case 0: MPI_Type_contiguous(count, inner, &type); break;
    case 1: MPI_Type_vector(count, length, (length + below(3)) * (is_reversed ? -1 : 1), inner, &type); break;
    case 2: MPI_Type_create_hvector(count, length, length * extent + 8L * below(3), inner, &type); break;
    case 3: MPI_Type_indexed(count, lengths, places, inner, &type); break;
    case 4: MPI_Type_create_indexed_block(count, length, places, inner, &type); break;
    case 5: MPI_Type_create_struct(count, lengths, addresses, types, &type); break;
    case 6: MPI_Type_create_resized(inner, bound - 8, extent + 16, &type); break;
    case 7: MPI_Type_create_hindexed(count - (count > 1), lengths, addresses, inner, &type); break;
    case 8: MPI_Type_create_hindexed_block(count - (count > 1), length, addresses, inner, &type); break;
    case 9: MPI_Type_dup(inner, &type); break;
    default: type = bound ? MPI_DATATYPE_NULL : array_of(inner, below(2));
    }
    // clang-format on
    if (type == MPI_DATATYPE_NULL)
        MPI_Type_dup(inner, &type);
    if (depth)
        MPI_Type_free(&inner);
    return type;
}

static void scramble(unsigned char *data, size_t bytes, unsigned salt)
{
    for (size_t i = 0; i < bytes; i++)
        data[i] = (unsigned char)((i + salt) * 2654435761U >> 11);
}

/* Rank 0 has the datatype, and the others plain bytes. Long ones are cut by the transport, at any byte. */
static void check_type(MPI_Datatype type, bool is_long)
{
    int each, position = 0;
    MPI_Aint first_byte, reach, extent = extent_of(type);
    MPI_Type_size(type, &each);
    MPI_Type_get_true_extent(type, &first_byte, &reach);
    if (!each || extent < reach)
        return;
    int count = is_long ? 1 + (int)(500000 / extent) : 2, bytes = count * each;
    size_t span = (size_t)((count - 1) * extent + reach);
    unsigned char *spread = malloc(2 * (span + bytes)), *right_spread = spread + span;
    EXPECT(spread);
    unsigned char *packed = right_spread + span, *right_packed = packed + bytes;
    scramble(spread, span, 1);
    MPI_Pack(spread - first_byte, count, type, right_packed, bytes, &position, WORLD);
    rank ? MPI_Bcast(packed, bytes, MPI_BYTE, 0, WORLD) : MPI_Bcast(spread - first_byte, count, type, 0, WORLD);
    EXPECT(!rank || !memcmp(packed, right_packed, bytes));

    scramble(packed, bytes, 2);
    memcpy(right_spread, spread, span);
    MPI_Unpack(packed, bytes, &(int){0}, right_spread - first_byte, count, type, WORLD);
    rank ? MPI_Bcast(packed, bytes, MPI_BYTE, 1, WORLD) : MPI_Bcast(spread - first_byte, count, type, 1, WORLD);
    EXPECT(rank || !memcmp(spread, right_spread, span));
    free(spread);
}

#if MPI_VERSION >= 4
/* These keep their arguments in other arrays. */
static void check_large_forms(void)
{
    const MPI_Count two[] = {2, 1}, far[] = {40, 8}, sizes[] = {5, 7}, starts[] = {1, 3};
    const int ways[] = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK}, blocks[] = {2, MPI_DISTRIBUTE_DFLT_DARG};
    MPI_Datatype types[8];
    MPI_Type_vector_c(3, 2, 5, MPI_INT, &types[0]);
    MPI_Type_create_hvector_c(3, 2, 20, MPI_INT, &types[1]);
    MPI_Type_indexed_c(2, two, far, MPI_INT, &types[2]);
    MPI_Type_create_hindexed_c(2, two, far, MPI_INT, &types[3]);
    MPI_Type_create_hindexed_block_c(2, 3, far, MPI_INT, &types[4]);
    MPI_Type_create_struct_c(2, two, far, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &types[5]);
    MPI_Type_create_subarray_c(2, sizes, two, starts, MPI_ORDER_C, MPI_INT, &types[6]);
    MPI_Type_create_darray_c(4, 1, 2, sizes, ways, blocks, (int[]){2, 2}, MPI_ORDER_FORTRAN, MPI_INT, &types[7]);
    for (int i = 0; i < 8; i++) {
        MPI_Type_commit(&types[i]);
        check_type(types[i], false);
        MPI_Type_free(&types[i]);
    }
}
#endif

void random_types(void)
{
    for (int seed = 0; seed < TYPES; seed++) {
        state = (uint64_t)seed;
        MPI_Datatype type = random_type(seed % DEPTH);
        MPI_Type_commit(&type);
        check_type(type, seed % 5 == 0);
        MPI_Type_free(&type);
    }
#if MPI_VERSION >= 4
    check_large_forms();
#endif
}
