#include "request/stream_copy.h"

/* From the first byte that a side exchanges to the last. */
static struct block extent_of(const struct task *task, enum side side)
{
    size_t start = SIZE_MAX, end = 0;
    for (rank_t peer = 0; peer < task->group->size; peer++) {
        struct block part = collective_exchanged(&task->coll, side, task->group->size, task->group->rank, peer);
        start = part.bytes ? min_size(start, part.offset) : start;
        end = part.bytes ? max_size(end, part.offset + part.bytes) : end;
    }
    struct buffer buffer = side == SIDE_SRC ? task->coll.src : task->coll.dst;
    return end ? (struct block){buffer.start + start, end - start} : (struct block){buffer.start, 0};
}

static bool lies_within(struct block part, struct block whole)
{
    return part.offset >= whole.offset && part.offset + part.bytes <= whole.offset + whole.bytes;
}

bool stream_copy_open(struct stream_copy *self, const struct request *request, struct device *device, size_t most_bytes)
{
    const struct task *task = &request->post.task;
    const struct collective *coll = &task->coll;
    if (coll_has_counts(coll->kind) || request->post.flags & REQUEST_RECEIVES || !coll->bytes ||
        coll->src.accessor != &device_accessor || coll->dst.accessor != &device_accessor)
        return false;
    struct block read = extent_of(task, SIDE_SRC), written = extent_of(task, SIDE_DST);
    /* In place, one lies within the other, and must do so in the copy too. */
    bool within_read = lies_within(written, read), within_written = lies_within(read, written);
    size_t second = within_read || within_written ? 0 : round_up(read.bytes, CACHE_LINE);
    size_t bytes = max_size(read.bytes, second + written.bytes);
    if (max_size(read.bytes, written.bytes) > most_bytes || !(self->pinned = scratch_pinned(device, bytes)).address)
        return false;
    if (!device_module()->open_semaphore(device, &self->copied_back)) {
        scratch_put(&self->pinned);
        return false;
    }
    self->src = coll->src;
    self->dst = coll->dst;
    self->read = read;
    self->written = written;
    self->read_copy = self->pinned.address + (within_written ? read.offset - written.offset : 0);
    self->written_copy = self->pinned.address + (within_read ? written.offset - read.offset : second);
    /* What a root keeps of its own source is not written. */
    if (within_read && coll_kinds[coll->kind].pattern == FROM_ROOT)
        self->written.bytes = 0;
    return true;
}

static char *address_of(struct block extent)
{
    return buffer_address((struct buffer){extent.offset});
}

static bool enqueue_copy(const struct stream_copy *self, void *stream, struct block extent, char *pinned, bool unpacks)
{
    struct device_copy copy = {{address_of(extent)}, 0, extent.bytes, pinned, .is_pinned = true, .unpacks = unpacks};
    return !extent.bytes || device_module()->copy_on(self->copied_back.device, stream, &copy);
}

bool stream_copy_enqueue_before(const struct stream_copy *self, void *stream)
{
    return enqueue_copy(self, stream, self->read, self->read_copy, false);
}

bool stream_copy_enqueue_after(const struct stream_copy *self, void *stream)
{
    return enqueue_copy(self, stream, self->written, self->written_copy, true) &&
           device_module()->enqueue_semaphore(&self->copied_back, stream, true);
}

struct choice stream_copy_begin(const struct stream_copy *self, struct request *request)
{
    struct task *task = &request->post.task;
    task->coll.src = buffer_at(buffer_plain(self->read_copy), self->src.start - self->read.offset);
    task->coll.dst = buffer_at(buffer_plain(self->written_copy), self->dst.start - self->written.offset);
    device_count(PATH_STAGED);
    task_choose(task, task->coll.bytes, false); /* as init has */
    return request->post.flags & REQUEST_STRICT ? (struct choice){&strict_algorithm} : task->choice;
}

void stream_copy_end(struct stream_copy *self, struct request *request)
{
    request->post.task.coll.src = self->src;
    request->post.task.coll.dst = self->dst;
    /* Only a post that failed at once ends before the stream has come by, and then the memory must stay. */
    if (device_module()->reached(&self->copied_back))
        scratch_put(&self->pinned);
    device_module()->signal(&self->copied_back, true);
}
