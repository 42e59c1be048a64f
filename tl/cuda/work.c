/* Which bytes each rank exports, reads and writes. A rank never writes into another process, which may have given up.
 */
#include "tl/cuda/direct.h"
#include "util/clock.h"

static bool export_part(struct cuda_task *self, struct buffer buffer, struct block part, struct device_export *range)
{
    return !part.bytes || (staged_is_plain(buffer) &&
                           self->cuda->export_range(self->staging->device,
                                                    buffer_address(buffer_at(buffer, part.offset)), part.bytes, range));
}

/* Readers of the whole src come one after another. */
static bool repeats(const struct task *task, rank_t reader)
{
    struct block part = task_sent_to(task, reader),
                 before = reader ? task_sent_to(task, reader - 1) : (struct block){0};
    return part.offset == before.offset && part.bytes == before.bytes;
}

static bool export_src(struct cuda_task *self)
{
    const struct task *task = self->task;
    const struct collective *coll = &task->coll;
    if (collective_overwrites_blocks(coll))
        return false;
    for (rank_t rank = 0; rank < task->group->size; rank++) {
        if (rank && repeats(task, rank))
            self->exported[rank].src = self->exported[rank - 1].src;
        else if (!export_part(self, coll->src, task_sent_to(task, rank), &self->exported[rank].src))
            return false;
    }
    return true;
}

/* Each part starts where the fold kernel can use vectors. */
static size_t padded(size_t bytes)
{
    return round_up(bytes, CACHE_LINE);
}

static ucc_status_t export_copy_of_src(struct cuda_task *self)
{
    const struct task *task = self->task;
    size_t total = 0;
    for (rank_t rank = 0; rank < task->group->size; rank++)
        total += repeats(task, rank) ? 0 : padded(task_sent_to(task, rank).bytes);
    self->input = scratch_on_device(self->staging->device, total);
    struct buffer place = staging_plain(self->staging, self->input.address);
    ucc_status_t status = self->input.address ? UCC_OK : UCC_ERR_NOT_SUPPORTED;
    for (rank_t rank = 0; status == UCC_OK && rank < task->group->size; rank++) {
        struct block part = task_sent_to(task, rank);
        if (rank && repeats(task, rank)) {
            self->exported[rank].src = self->exported[rank - 1].src;
            continue;
        }
        status = export_part(self, place, (struct block){0, part.bytes}, &self->exported[rank].src)
                     ? staging_copy(place, buffer_at(task->coll.src, part.offset), part.bytes)
                     : UCC_ERR_NOT_SUPPORTED;
        place = buffer_at(place, padded(part.bytes));
    }
    return status;
}

static bool choose_result(struct cuda_task *self)
{
    const struct collective *coll = &self->task->coll;
    struct block whole = task_received_from(self->task, 0),
                 shared = {0, coll->kind == COLL_ALLREDUCE ? whole.bytes : 0};
    struct device_export *range = &self->exported[0].dst;
    self->result = buffer_address(coll->dst);
    /* Unless ranks share the work out, one in place would overwrite what its readers still need. */
    bool is_read = !shared.bytes && coll_kinds[coll->kind].src == BLOCKS_WHOLE && !coll_has_root(coll->kind) &&
                   buffer_same(coll->src, coll->dst);
    if (!whole.bytes || (!is_read && staged_is_plain(coll->dst) && export_part(self, coll->dst, shared, range)))
        return true;
    bool reuses_input = coll->kind == COLL_ALLREDUCE && self->input.address;
    if (!reuses_input)
        self->output = scratch_on_device(self->staging->device, whole.bytes);
    self->result = reuses_input ? self->input.address : self->output.address;
    return self->result && export_part(self, staging_plain(self->staging, self->result), shared, range);
}

/* The staging of a rank that has all its bytes on one device. */
static struct staging *staging_for(const struct task *task)
{
    struct staging *src = staging_of(task->coll.src), *dst = staging_of(task->coll.dst), *either = src ? src : dst;
    for (rank_t rank = 0; either && rank < task->group->size; rank++) {
        if ((!src && task_sent_to(task, rank).bytes) || (!dst && task_received_from(task, rank).bytes))
            return NULL;
    }
    return either && staging_device(either) ? either : NULL;
}

ucc_status_t work_prepare(struct cuda_task *self)
{
    const struct collective *coll = &self->task->coll;
    if (staging_of(coll->src) || staging_of(coll->dst))
        self->cuda = device_module();
    self->staging = staging_for(self->task);
    if (!self->staging || (coll->reduction && !device_find_kernel(coll->reduction, &self->batch.fold)))
        return UCC_OK;
    ucc_status_t status = export_src(self) ? UCC_OK : export_copy_of_src(self);
    if (status == UCC_OK && (!coll->reduction || choose_result(self)))
        access_key_issue(self);
    return status == UCC_ERR_NOT_SUPPORTED ? UCC_OK : status;
}

void work_export(struct cuda_task *self)
{
    double arrival = clock_now();
    for (rank_t rank = 0; self->access_key && rank < self->task->group->size; rank++) {
        struct exports *exported = &self->exported[rank];
        exported->dst = self->exported[0].dst;
        exported->bytes = task_sent_to(self->task, rank).bytes;
        exported->access_key = self->access_key;
        exported->home = self->cuda->home_of(self->staging->device);
        exported->arrival = arrival;
    }
}

/* The part of an allreduce that `rank` folds. Processes take turns on one GPU, so there one does it all:
 * the last to arrive, whose turn it most likely is. */
static struct block share_of(const struct cuda_task *self, rank_t rank)
{
    const struct collective *coll = &self->task->coll;
    if (self->one_gpu)
        return (struct block){0, rank == self->latest ? coll->bytes : 0};
    return block_share(coll->bytes, coll->reduction->element_size, self->task->group->size, rank);
}

static bool map_peer(struct cuda_task *self, rank_t rank)
{
    const struct task *task = self->task;
    const struct exports *imported = &self->imported[rank];
    struct peer_buffers *peer = &self->peers[rank];
    bool is_allreduce = task->coll.kind == COLL_ALLREDUCE;
    bool reads_src = is_allreduce ? share_of(self, task->group->rank).bytes : imported->bytes;
    bool needs_dst = is_allreduce && (self->one_process || share_of(self, rank).bytes);
    if (reads_src)
        peer->src =
            self->cuda->import_range(self->staging->device, &imported->src, imported->bytes, &peer->mappings[0]);
    if (needs_dst)
        peer->dst =
            self->cuda->import_range(self->staging->device, &imported->dst, imported->bytes, &peer->mappings[1]);
    return (!reads_src || peer->src) && (!needs_dst || peer->dst);
}

bool work_map(struct cuda_task *self)
{
    struct task *task = self->task;
    self->one_process = self->one_gpu = true;
    for (rank_t rank = 0; rank < task->group->size; rank++) {
        const struct exports *imported = &self->imported[rank];
        self->one_process &= imported->home.process == self->imported[0].home.process;
        self->one_gpu &= imported->home.gpu == self->imported[0].home.gpu;
        if (imported->arrival > self->imported[self->latest].arrival)
            self->latest = rank;
        size_t expected = task_received_from(task, rank).bytes;
        if (imported->bytes != expected) {
            task_fail_length(task, task->group->members[rank].peer, expected, imported->bytes);
            return false;
        }
    }
    for (rank_t rank = 0; rank < task->group->size; rank++) {
        if (!map_peer(self, rank))
            return false;
    }
    return true;
}

static ucc_status_t enqueue_fold(struct cuda_task *self)
{
    const struct collective *coll = &self->task->coll;
    const struct group *group = self->task->group;
    bool is_allreduce = coll->kind == COLL_ALLREDUCE, for_all = is_allreduce && self->one_process;
    struct block part = is_allreduce ? share_of(self, group->rank) : task_received_from(self->task, 0);
    if (!part.bytes)
        return UCC_OK;
    struct device_fold *fold = &self->batch.fold;
    fold->inputs = coll_operands(coll->kind, group->size, group->rank);
    fold->outputs = for_all ? group->size : 1;
    fold->divisor = coll->divisor;
    fold->count = part.bytes / coll->reduction->element_size;
    for (rank_t rank = 0; rank < group->size; rank++) {
        if (rank < fold->inputs)
            fold->in[rank] = self->peers[rank].src + part.offset;
        fold->out[rank] = (for_all ? self->peers[rank].dst : self->result) + part.offset;
    }
    return self->by_batch ? UCC_OK : staging_fold(self->staging, fold, part.bytes);
}

static ucc_status_t enqueue_copy(struct cuda_task *self, struct buffer to, struct block part, const char *from)
{
    struct device_batch *batch = &self->batch;
    struct buffer source = staging_plain(self->staging, from);
    to = buffer_at(to, part.offset);
    if (!part.bytes || buffer_same(to, source))
        return UCC_OK;
    if (!self->by_batch)
        return staging_copy(to, source, part.bytes);
    batch->parts[batch->copies].to = buffer_address(to);
    batch->parts[batch->copies].from = from;
    batch->parts[batch->copies++].bytes = part.bytes;
    return UCC_OK;
}

ucc_status_t work_enqueue(struct cuda_task *self)
{
    const struct task *task = self->task;
    if (task->coll.reduction)
        return enqueue_fold(self);
    ucc_status_t status = UCC_OK;
    for (rank_t rank = 0; rank < task->group->size && status == UCC_OK; rank++) {
        if (task->coll.kind != COLL_BCAST || task->group->rank != task->coll.root)
            status = enqueue_copy(self, task->coll.dst, task_received_from(task, rank), self->peers[rank].src);
    }
    return status;
}

ucc_status_t work_collect(struct cuda_task *self)
{
    ucc_status_t status = UCC_OK;
    for (rank_t rank = 0; rank < self->task->group->size && status == UCC_OK; rank++) {
        struct block share = share_of(self, rank);
        if (share.bytes)
            status = enqueue_copy(self, staging_plain(self->staging, self->result), share,
                                  self->peers[rank].dst + share.offset);
    }
    return status;
}

/* Nothing moves where the result is dst itself. */
ucc_status_t work_deliver(struct cuda_task *self)
{
    const struct task *task = self->task;
    return task->coll.reduction ? enqueue_copy(self, task->coll.dst, task_received_from(task, 0), self->result)
                                : UCC_OK;
}
