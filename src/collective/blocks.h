/* Where each rank's block lies in a buffer. Offsets and lengths are in packed bytes. */
#ifndef TUTTI_COLLECTIVE_BLOCKS_H
#define TUTTI_COLLECTIVE_BLOCKS_H

#include "collective/kinds.h"

struct block {
    size_t offset, bytes;
};

struct blocks {
    enum block_form form;
    rank_t count;
    const struct block *list;   /* of a form with counts */
    size_t bytes, element_size; /* of any other */
    size_t start, width;        /* the stretch of each block that counts; a width of 0 stands for all of it */
};

/* Part `index` of `parts` of a vector. The first parts get one more element when it does not divide evenly. */
static inline struct block block_share(size_t bytes, size_t element_size, rank_t parts, rank_t index)
{
    /* On some processors a 64-bit division takes three times as long. */
    size_t elements = // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no element is empty
        bytes <= UINT32_MAX && element_size <= bytes ? (uint32_t)bytes / (uint32_t)element_size : bytes / element_size;
    size_t each = elements <= UINT32_MAX ? (uint32_t)elements / parts : elements / parts,
           extra = elements - each * parts;
    return (struct block){(each * index + min_size(index, extra)) * element_size,
                          (each + (index < extra)) * element_size};
}

/* Of the vector or of all blocks, given the `bytes` of a collective; 0 where ranks do not share that number. */
static inline size_t whole_bytes(enum coll_kind kind, size_t bytes, rank_t size)
{
    return coll_counts_one_block(kind) ? bytes * size : bytes;
}

static inline struct blocks blocks_listed(const struct block *list, rank_t count)
{
    return (struct blocks){BLOCKS_LISTED, count, list};
}

/* The offset is that of the whole block, whatever the stretch. */
static ALWAYS_INLINE struct block blocks_at(const struct blocks *blocks, rank_t index)
{
    struct block block = {blocks->form == BLOCKS_EQUAL ? index * blocks->bytes : 0, blocks->bytes};
    if (form_has_counts(blocks->form))
        block = blocks->list[index]; // NOLINT(clang-analyzer-core.NullDereference): such a form has a list
    else if (blocks->form == BLOCKS_SHARES)
        block = block_share(blocks->bytes, blocks->element_size, blocks->count, index);
    if (blocks->width)
        block.bytes = min_size(block.bytes - min_size(block.bytes, blocks->start), blocks->width);
    return block;
}

/* Blocks with counts end in different stretches, and after that they need no message. */
static inline bool blocks_have_piece(const struct blocks *blocks, rank_t index)
{
    return !form_has_counts(blocks->form) || blocks->list[index].bytes >= blocks->start;
}

/* Whether each block's stretch is known to begin where the one before ends. */
bool blocks_are_gapless(const struct blocks *blocks) EXPORTED(blocks_are_gapless);

/* Neighbouring blocks that are also neighbours in memory. */
struct block_run {
    size_t offset, bytes;
    rank_t count;
};

/* Ranges wrap around after the last rank, and `first` is below twice the count. */
struct block_run blocks_first_run(const struct blocks *blocks, rank_t first, rank_t count) EXPORTED(blocks_first_run);
size_t blocks_bytes(const struct blocks *blocks, rank_t first, rank_t count) EXPORTED(blocks_bytes);

size_t blocks_longest(const struct blocks *blocks) EXPORTED(blocks_longest);

#endif
