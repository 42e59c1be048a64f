#include "plan/layout.h"

static struct layout share_out(const struct builder *b, size_t bytes)
{
    size_t elements = bytes / b->element_size;
    return (struct layout){.parts = b->size,
                           .each = elements / b->size * b->element_size,
                           .extra = b->element_size,
                           .longer = (rank_t)(elements % b->size),
                           .width = SIZE_MAX,
                           .gapless = true};
}

struct layout layout_of_shares(const struct builder *b)
{
    return share_out(b, b->bytes);
}

struct layout layout_of_blocks(const struct builder *b, const struct block *blocks)
{
    struct layout layout = {.parts = b->size, .each = b->coll->bytes};
    if (plan_has_blocks(b->coll->kind))
        layout.blocks = blocks;
    else if (b->coll->kind == COLL_REDUCE_SCATTER)
        layout = share_out(b, b->coll->bytes);
    layout.start = b->start;
    layout.width = b->width;
    layout.gapless = !layout.blocks && !b->start && b->width >= layout.each + (layout.longer ? layout.extra : 0);
    return layout;
}

static size_t regular_offset(const struct layout *layout, rank_t index)
{
    return layout->each * index + min_size(index, layout->longer) * layout->extra;
}

struct block layout_block(const struct layout *layout, rank_t index)
{
    struct block block = layout->blocks ? layout->blocks[index]
                                        : (struct block){regular_offset(layout, index),
                                                         layout->each + (index < layout->longer ? layout->extra : 0)};
    block.bytes = min_size(block.bytes - min_size(block.bytes, layout->start), layout->width);
    return block;
}

struct run layout_run(const struct layout *layout, rank_t first, rank_t count)
{
    if (first >= layout->parts)
        first -= layout->parts;
    rank_t most = (rank_t)min_size(count, layout->parts - first);
    if (layout->gapless) {
        size_t offset = regular_offset(layout, first);
        return (struct run){offset, regular_offset(layout, first + most) - offset, most};
    }
    struct run run = {layout_block(layout, first).offset, 0, 0};
    for (; run.blocks < most; run.blocks++) {
        struct block next = layout_block(layout, first + run.blocks);
        if (next.offset != run.offset + run.bytes)
            break;
        run.bytes += next.bytes;
    }
    return run;
}

size_t layout_bytes(const struct layout *layout, rank_t first, rank_t count)
{
    size_t bytes = 0;
    for (rank_t done = 0; done < count;) {
        struct run run = layout_run(layout, first + done, count - done);
        bytes += run.bytes;
        done += run.blocks;
    }
    return bytes;
}

static void copy_runs(struct builder *b, struct place packed, struct place buffer, const struct layout *layout,
                      rank_t first, rank_t count, bool packing)
{
    for (rank_t done = 0; done < count;) {
        struct run run = layout_run(layout, first + done, count - done);
        struct place spread = place_at(b, buffer, run.offset);
        plan_copy(b, packing ? packed : spread, packing ? spread : packed, run.bytes);
        packed = place_at(b, packed, run.bytes);
        done += run.blocks;
    }
}

void plan_pack(struct builder *b, struct place packed, struct place buffer, const struct layout *layout, rank_t first,
               rank_t count)
{
    copy_runs(b, packed, buffer, layout, first, count, true);
}

void plan_unpack(struct builder *b, struct place packed, struct place buffer, const struct layout *layout, rank_t first,
                 rank_t count)
{
    copy_runs(b, packed, buffer, layout, first, count, false);
}

void plan_send_block(struct builder *b, rank_t peer, struct place buffer, const struct layout *layout, rank_t index)
{
    struct block block = layout_block(layout, index);
    plan_send(b, peer, place_at(b, buffer, block.offset), block.bytes);
}

void plan_receive_block(struct builder *b, rank_t peer, struct place buffer, const struct layout *layout, rank_t index)
{
    struct block block = layout_block(layout, index);
    plan_receive(b, peer, place_at(b, buffer, block.offset), block.bytes);
}
