#include "cl/hier/segment.h"

enum {
    /* Up to here a half-precision reduction costs latency and not bandwidth, so it may as well travel as float32. */
    WIDE_HALF_BYTES = 16 * KIB,
    /* Segments grow for larger teams than this, so that the slices of their blocks stay worth a copy. */
    RANKS_PER_SEGMENT = 1024,
    /* A message that does not fill the window is cut finer, down to this fraction of a segment. */
    FINEST_CUT = 4,
    BOUNCE_BYTES = 4 * KIB,
};

static const struct reduction *choose_accumulator(const struct reduction *reduction, size_t bytes)
{
    /* With no `pair` this is AVG, whose partial sums may not fit the element. */
    if (reduction && reduction->wide && (!reduction->pair || bytes <= WIDE_HALF_BYTES))
        return reduction->wide;
    return reduction;
}

void segment_measure(struct pipeline *cut, size_t bytes, rank_t parts)
{
    cut->accumulator = choose_accumulator(cut->coll->reduction, bytes);
    cut->scratch_bytes = cut->total = segment_widened(cut, bytes);

    size_t unit = cut->accumulator ? cut->accumulator->element_size : 1;
    size_t size = max_size(cut->hierarchy->settings->segment_size, unit) * divide_up(parts, RANKS_PER_SEGMENT);
    size_t finest = size / FINEST_CUT;
    if (cut->total < 2 * finest)
        return;
    cut->segments = max_size(divide_up(cut->total, size), min_size(cut->total / finest, pipeline_window(cut->seating)));
    cut->scratch_bytes = cut->total / cut->segments + parts * unit; /* each slice is rounded up to an element */
}

struct block segment_slice(const struct strand *strand, struct block whole)
{
    const struct pipeline *pipeline = strand->pipeline;
    if (pipeline->segments == 1)
        return whole;
    size_t unit = pipeline->coll->reduction ? pipeline->coll->reduction->element_size : 1;
    size_t step = divide_up(whole.bytes, unit * pipeline->segments) * unit;
    size_t start = min_size(step * strand->segment, whole.bytes);
    return (struct block){whole.offset + start, min_size(step, whole.bytes - start)};
}

static ucc_status_t read_widened(const struct pipeline *pipeline, char *to, struct buffer from, size_t bytes)
{
    const struct reduction *reduction = pipeline->coll->reduction;
    if (!from.accessor) {
        reduction->widen(to, buffer_address(from), bytes / reduction->element_size);
        return UCC_OK;
    }
    char bounce[BOUNCE_BYTES];
    for (size_t done = 0; done < bytes; done += sizeof bounce) {
        size_t piece = min_size(sizeof bounce, bytes - done);
        ucc_status_t status = buffer_read(buffer_at(from, done), bounce, piece);
        if (status != UCC_OK)
            return status;
        reduction->widen(to + segment_widened(pipeline, done), bounce, piece / reduction->element_size);
    }
    return UCC_OK;
}

static ucc_status_t write_narrowed(const struct pipeline *pipeline, struct buffer to, const char *from, size_t bytes)
{
    const struct collective *coll = pipeline->coll;
    char bounce[BOUNCE_BYTES];
    ucc_status_t status = UCC_OK;
    for (size_t done = 0; done < bytes && status == UCC_OK; done += sizeof bounce) {
        size_t piece = min_size(sizeof bounce, bytes - done);
        coll->reduction->narrow(bounce, from + segment_widened(pipeline, done), piece / coll->reduction->element_size,
                                coll->divisor);
        status = buffer_write(buffer_at(to, done), bounce, piece);
    }
    return status;
}

void segment_load(const struct pipeline *pipeline, char *to, struct buffer from, size_t bytes)
{
    if (!bytes)
        return;
    ucc_status_t status =
        segment_is_wide(pipeline) ? read_widened(pipeline, to, from, bytes) : buffer_read(from, to, bytes);
    if (unlikely(status != UCC_OK))
        task_fail(pipeline->parent, status, "the source buffer could not be read");
}

void segment_store(const struct pipeline *pipeline, struct buffer to, const char *from, size_t bytes)
{
    if (!bytes)
        return;
    ucc_status_t status = segment_is_wide(pipeline) ? write_narrowed(pipeline, to, from, bytes)
                                                    : buffer_copy(to, buffer_plain(from), bytes);
    if (unlikely(status != UCC_OK))
        task_fail(pipeline->parent, status, "the destination buffer could not be written");
}
