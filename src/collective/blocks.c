#include "collective/blocks.h"

bool blocks_are_gapless(const struct blocks *blocks)
{
    if (form_has_counts(blocks->form) || blocks->start)
        return false;
    struct blocks whole = *blocks;
    whole.width = 0;
    return !blocks->width || blocks->width >= blocks_at(&whole, 0).bytes;
}

struct block_run blocks_first_run(const struct blocks *blocks, rank_t first, rank_t count)
{
    if (first >= blocks->count)
        first -= blocks->count;
    rank_t most = (rank_t)min_size(count, blocks->count - first);
    struct block_run run = {blocks_at(blocks, first).offset, 0, 0};
    if (blocks_are_gapless(blocks))
        return (struct block_run){run.offset, blocks_at(blocks, first + most).offset - run.offset, most};
    for (; run.count < most; run.count++) {
        struct block next = blocks_at(blocks, first + run.count);
        if (next.offset != run.offset + run.bytes)
            break;
        run.bytes += next.bytes;
    }
    return run;
}

size_t blocks_bytes(const struct blocks *blocks, rank_t first, rank_t count)
{
    size_t bytes = 0;
    for (rank_t done = 0; done < count;) {
        struct block_run run = blocks_first_run(blocks, first + done, count - done);
        bytes += run.bytes;
        done += run.count;
    }
    return bytes;
}

size_t blocks_longest(const struct blocks *blocks)
{
    size_t longest = blocks_at(blocks, 0).bytes;
    for (rank_t i = 1; i < blocks->count && form_has_counts(blocks->form); i++)
        longest = max_size(longest, blocks_at(blocks, i).bytes);
    return longest;
}
