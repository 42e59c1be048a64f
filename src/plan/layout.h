/* Where each rank's block lies in a buffer, for one segment. Ranges of blocks wrap around after the last rank. */
#ifndef TUTTI_PLAN_LAYOUT_H
#define TUTTI_PLAN_LAYOUT_H

#include "plan/builder.h"

struct layout {
    rank_t parts;
    const struct block *blocks; /* of a v collective; otherwise the next three describe them */
    size_t each, extra;
    rank_t longer;       /* so many blocks at the front have `extra` bytes more */
    size_t start, width; /* the stretch of each block that counts */
    bool gapless;        /* each block's stretch is known to begin where the one before ends */
};

/* Neighbouring blocks that are also neighbours in memory. */
struct run {
    size_t offset, bytes;
    rank_t blocks;
};

/* This segment of a vector, shared out among the ranks. */
struct layout layout_of_shares(const struct builder *b);

/* This segment of each block. `blocks` is only read in a v collective. */
struct layout layout_of_blocks(const struct builder *b, const struct block *blocks);

struct block layout_block(const struct layout *layout, rank_t index);

/* The longest run at the front of a range that is not empty. `first` is below twice the number of parts. */
struct run layout_run(const struct layout *layout, rank_t first, rank_t count);

size_t layout_bytes(const struct layout *layout, rank_t first, rank_t count);

/* Copy a range of blocks between their places in `buffer` and consecutive bytes. */
void plan_pack(struct builder *b, struct place packed, struct place buffer, const struct layout *layout, rank_t first,
               rank_t count);
void plan_unpack(struct builder *b, struct place packed, struct place buffer, const struct layout *layout, rank_t first,
                 rank_t count);

/* Transfer one block from or to its place in `buffer`. */
void plan_send_block(struct builder *b, rank_t peer, struct place buffer, const struct layout *layout, rank_t index);
void plan_receive_block(struct builder *b, rank_t peer, struct place buffer, const struct layout *layout, rank_t index);

/* Blocks of a v collective end in different segments, and after that they need no message. */
static inline bool layout_has_piece(const struct layout *layout, rank_t index)
{
    return !layout->blocks || layout->blocks[index].bytes >= layout->start;
}

static inline struct place place_of_block(const struct builder *b, struct place buffer, const struct layout *layout,
                                          rank_t index)
{
    return place_at(b, buffer, layout_block(layout, index).offset);
}

#endif
