/* Which bytes each rank shows, reads and writes. A rank never writes into another process, which may have given up. */
#include "memory/device.h"
#include "tl/cuda/direct.h"
#include "util/clock.h"

/* The part of this rank's src that `reader` needs. */
static struct block sent_to(const struct task *task, rank_t reader)
{
    const struct collective *coll = &task->coll;
    const struct block whole = {0, coll->bytes}, none = {0}, block = {reader * coll->bytes, coll->bytes};
    bool is_root = task->group->rank == coll->root;
    switch (coll->kind) {
    case COLL_ALLGATHERV: return (struct block){0, coll->own_bytes};
    case COLL_ALLTOALL: return block;
    case COLL_ALLTOALLV:
    case COLL_REDUCE_SCATTERV: return coll->src_blocks[reader];
    case COLL_BCAST: return is_root ? whole : none;
    case COLL_GATHER:
    case COLL_REDUCE: return reader == coll->root ? whole : none;
    case COLL_REDUCE_SCATTER:
        return collective_share(coll->bytes, coll->reduction->element_size, task->group->size, reader);
    case COLL_SCATTER: return is_root ? block : none;
    default: return whole;
    }
}

/* The part of this rank's dst that those of `sender` go into. */
static struct block received_from(const struct task *task, rank_t sender)
{
    const struct collective *coll = &task->coll;
    const struct block none = {0}, block = {sender * coll->bytes, coll->bytes};
    if (coll_reduces(coll->kind))
        return (struct block){0, sent_to(task, task->group->rank).bytes};
    switch (coll->kind) {
    case COLL_ALLGATHERV:
    case COLL_ALLTOALLV: return coll->dst_blocks[sender];
    case COLL_BCAST:
    case COLL_SCATTER: return sender == coll->root ? (struct block){0, coll->bytes} : none;
    case COLL_GATHER: return task->group->rank == coll->root ? block : none;
    default: return block;
    }
}

static bool find_kernel(struct direct *self)
{
    for (unsigned id = 0; id < UCC_DT_PREDEFINED_LAST; id++) {
        for (self->op = 0; self->op < UCC_OP_LAST; self->op++) {
            self->datatype = (ucc_datatype_t)id * 8;
            if (exec_reductions[id][self->op] == self->task->coll.reduction)
                return self->cuda->can_fold(self->datatype, self->op);
        }
    }
    return false;
}

/* All of a rank's buffers must be on one device. */
static bool show_part(struct direct *self, struct buffer buffer, struct block part, struct device_export *range)
{
    if (!part.bytes)
        return true;
    if (buffer.accessor != &device_accessor)
        return false;
    struct device_queue *queue =
        self->cuda->export_range(buffer_address(buffer_at(buffer, part.offset)), part.bytes, range);
    if (!self->queue && queue) {
        self->queue = queue;
        self->shown[0].process = range->process;
        self->shown[0].gpu = range->gpu;
    }
    return queue && queue == self->queue;
}

bool work_show(struct direct *self)
{
    const struct task *task = self->task;
    const struct collective *coll = &task->coll;
    if (coll->src.accessor != &device_accessor && coll->dst.accessor != &device_accessor)
        return false;
    self->cuda = device_module();
    bool swaps_in_place = (coll->kind == COLL_ALLTOALL && buffer_same(coll->src, coll->dst)) ||
                          (coll->kind == COLL_ALLTOALLV && buffer_same(coll->src, coll->dst) &&
                           !memcmp(coll->src_blocks, coll->dst_blocks, task->group->size * sizeof(struct block)));
    if (swaps_in_place || (coll_reduces(coll->kind) && !find_kernel(self)))
        return false;
    for (rank_t rank = 0; rank < task->group->size; rank++) {
        struct showing *shown = &self->shown[rank];
        shown->bytes = sent_to(task, rank).bytes;
        if (!show_part(self, coll->src, sent_to(task, rank), &shown->src) ||
            !show_part(self, coll->dst, received_from(task, rank), &shown->dst))
            return false;
    }
    if (!self->queue)
        return false;
    permit_grant(self);
    double arrival = clock_now();
    for (rank_t rank = 0; rank < task->group->size; rank++) {
        self->shown[rank].arrival = arrival;
        self->shown[rank].permit = self->permit;
        self->shown[rank].process = self->shown[0].process;
        self->shown[rank].gpu = self->shown[0].gpu;
    }
    return true;
}

/* The part of an allreduce that `rank` folds. Processes take turns on one GPU, so there one does it all:
 * the last to arrive, whose turn it most likely is. */
static struct block share_of(const struct direct *self, rank_t rank)
{
    const struct collective *coll = &self->task->coll;
    if (self->one_gpu)
        return (struct block){0, rank == self->latest ? coll->bytes : 0};
    return collective_share(coll->bytes, coll->reduction->element_size, self->task->group->size, rank);
}

static bool map_contact(struct direct *self, rank_t rank)
{
    const struct task *task = self->task;
    const struct showing *seen = &self->seen[rank];
    struct contact *contact = &self->contacts[rank];
    bool is_allreduce = task->coll.kind == COLL_ALLREDUCE;
    bool reads_src = is_allreduce ? share_of(self, task->group->rank).bytes : seen->bytes;
    bool needs_dst = is_allreduce && (self->one_process || share_of(self, rank).bytes);
    if (reads_src)
        contact->src = self->cuda->import_range(self->queue, &seen->src, seen->bytes, &contact->mappings[0]);
    if (needs_dst)
        contact->dst = self->cuda->import_range(self->queue, &seen->dst, seen->bytes, &contact->mappings[1]);
    return (!reads_src || contact->src) && (!needs_dst || contact->dst);
}

bool work_map(struct direct *self)
{
    struct task *task = self->task;
    self->one_process = self->one_gpu = true;
    for (rank_t rank = 0; rank < task->group->size; rank++) {
        const struct showing *seen = &self->seen[rank];
        self->one_process &= seen->process == self->seen[0].process;
        self->one_gpu &= seen->gpu == self->seen[0].gpu;
        if (seen->arrival > self->seen[self->latest].arrival)
            self->latest = rank;
        if (seen->bytes != received_from(task, rank).bytes) {
            task_fail_length(task, task->group->members[rank].peer, received_from(task, rank).bytes, seen->bytes);
            return false;
        }
    }
    for (rank_t rank = 0; rank < task->group->size; rank++) {
        if (!map_contact(self, rank))
            return false;
    }
    return true;
}

static bool enqueue_fold(struct direct *self)
{
    const struct collective *coll = &self->task->coll;
    const struct group *group = self->task->group;
    bool is_allreduce = coll->kind == COLL_ALLREDUCE, for_all = is_allreduce && self->one_process;
    struct block part = is_allreduce ? share_of(self, group->rank) : received_from(self->task, group->rank);
    if (!part.bytes)
        return true;
    struct device_fold fold = {self->datatype, self->op,
                               group->size,    for_all ? group->size : 1,
                               coll->divisor,  part.bytes / coll->reduction->element_size};
    for (rank_t rank = 0; rank < group->size; rank++) {
        fold.in[rank] = self->contacts[rank].src + part.offset;
        fold.out[rank] = (for_all ? self->contacts[rank].dst : buffer_address(coll->dst)) + part.offset;
    }
    self->has_queued = true;
    return self->cuda->enqueue_fold(self->queue, &fold);
}

static bool enqueue_copy(struct direct *self, struct block part, const char *from)
{
    char *to = buffer_address(buffer_at(self->task->coll.dst, part.offset));
    if (!part.bytes || to == from)
        return true;
    self->has_queued = true;
    return self->cuda->enqueue_copy(self->queue, to, from, part.bytes);
}

bool work_enqueue(struct direct *self)
{
    if (coll_reduces(self->task->coll.kind))
        return enqueue_fold(self);
    for (rank_t rank = 0; rank < self->task->group->size; rank++) {
        if (!enqueue_copy(self, received_from(self->task, rank), self->contacts[rank].src))
            return false;
    }
    return true;
}

bool work_collect(struct direct *self)
{
    for (rank_t rank = 0; rank < self->task->group->size; rank++) {
        struct block share = share_of(self, rank);
        if (share.bytes && !enqueue_copy(self, share, self->contacts[rank].dst + share.offset))
            return false;
    }
    return true;
}
