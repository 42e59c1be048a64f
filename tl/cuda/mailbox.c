#include "tl/cuda/mailbox.h"

#include "tl/cuda/direct.h"
#include "util/log.h"
#include "util/random.h"

#include <stdlib.h>
#include <sys/shm.h>

/* What each rank tells the others. */
struct mailbox_notice {
    struct device_export range;
    struct device_mailbox *own; /* for ranks of the same process; NULL if this rank cannot take part */
    int64_t gates;              /* rank 0's segment */
    uint64_t key;               /* lies behind the gates: another IPC namespace may have a segment of that number */
};

static struct device_mailboxes *mailboxes_of(const struct group *group)
{
    return group->state[tl_cuda.id];
}

/* Kernels that spin must all be on their GPUs at once. Returns whether they can be. */
static bool plan_kernels(struct device_mailboxes *boxes, const struct gpu_seat *seats)
{
    bool may_spin = boxes->is_one_gpu = true;
    boxes->blocks = MAILBOX_BLOCKS;
    for (const struct gpu_seat *seat = seats; seat < seats + boxes->size; seat++) {
        size_t sharers = 0;
        for (const struct gpu_seat *other = seats; other < seats + boxes->size; other++) {
            sharers += other->home.gpu == seat->home.gpu;
            may_spin &= other->home.gpu != seat->home.gpu || other->home.process == seat->home.process;
        }
        boxes->is_one_gpu &= sharers == boxes->size;
        boxes->blocks = (unsigned)min_size(boxes->blocks, max_size(seat->multiprocessors / max_size(sharers, 1), 1));
    }
    return may_spin;
}

static struct device_gate *attach(int64_t segment)
{
    void *address = segment < 0 ? NULL : shmat((int)segment, NULL, 0);
    return (intptr_t)address == -1 ? NULL : address;
}

/* It is removed at once, so that it ends with its last user. Linux still lets the others attach it. */
static struct device_gate *create_gates(rank_t size, struct mailbox_notice *mine)
{
    mine->gates = shmget(IPC_PRIVATE, (size + 1) * sizeof(struct device_gate), IPC_CREAT | 0600);
    struct device_gate *gates = attach(mine->gates);
    if (mine->gates >= 0)
        shmctl((int)mine->gates, IPC_RMID, NULL);
    if (!gates)
        return NULL;
    for (rank_t rank = 0; rank < size * DEVICE_MOST_RANKS; rank++)
        gates[rank / DEVICE_MOST_RANKS].passed[rank % DEVICE_MOST_RANKS] = 1;
    gates[size].arrived[0] = mine->key = random_word();
    return gates;
}

static struct device_gate *find_gates(rank_t size, const struct mailbox_notice *first)
{
    struct shmid_ds facts;
    if (shmctl((int)first->gates, IPC_STAT, &facts) || facts.shm_segsz != (size + 1) * sizeof(struct device_gate))
        return NULL;
    struct device_gate *gates = attach(first->gates);
    if (!gates || gates[size].arrived[0] == first->key)
        return gates;
    shmdt(gates);
    return NULL;
}

static bool reach_all(struct device_mailboxes *boxes, const struct mailbox_notice *all)
{
    for (rank_t rank = 0; rank < boxes->size; rank++) {
        if (!all[rank].own)
            return false;
    }
    for (rank_t rank = 0; rank < boxes->size; rank++) {
        if (rank != boxes->rank && all[rank].range.home.process == all[boxes->rank].range.home.process) {
            boxes->own[rank] = all[rank].own;
            __atomic_add_fetch(&boxes->own[rank]->users, 1, __ATOMIC_RELAXED);
        }
        boxes->addresses[rank] =
            device_module()->import_range(boxes->device, &all[rank].range, boxes->bytes, &boxes->mappings[rank]);
        if (!boxes->addresses[rank])
            return false;
    }
    return true;
}

static ucc_status_t connect_mailboxes(struct group *group, struct device_mailboxes *boxes, bool may_spin,
                                      bool *all_ready)
{
    const struct device_module *cuda = device_module();
    struct mailbox_notice mine = {.gates = -1}, all[DEVICE_MOST_RANKS];
    struct device_gate *gates = may_spin || group->rank ? NULL : create_gates(group->size, &mine);
    if ((!gates || cuda->open_gates(boxes, gates)) && cuda->open_mailbox(boxes) &&
        cuda->export_range(boxes->device, boxes->own[group->rank]->address, boxes->bytes, &mine.range))
        mine.own = boxes->own[group->rank];
    TRY(enqueue_gather(group, &mine, all, sizeof mine));
    bool is_ready = reach_all(boxes, all), ready[DEVICE_MOST_RANKS];
    if (is_ready && !may_spin && group->rank)
        is_ready = (gates = find_gates(group->size, all)) && cuda->open_gates(boxes, gates);
    is_ready &= may_spin || gates;
    TRY(enqueue_gather(group, &is_ready, ready, sizeof is_ready));
    *all_ready = !memchr(ready, false, group->size);
    return UCC_OK;
}

static ucc_status_t prepare(struct group *group, const struct enqueued *enqueued)
{
    if (group->size > DEVICE_MOST_RANKS)
        return UCC_OK;
    const struct cuda_settings *settings = config_values(group->config, tl_cuda.settings);
    struct device_mailboxes *boxes = malloc(sizeof *boxes);
    if (!boxes)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory for the mailboxes of a team");
    *boxes = (struct device_mailboxes){enqueued->device, enqueued->watch, group->rank, group->size,
                                       .bytes = settings->mailbox_bytes};
    bool all_ready = false;
    /* After a failure nothing is released, since a rank of this process may be about to take its share. */
    TRY(connect_mailboxes(group, boxes, plan_kernels(boxes, enqueued->seats), &all_ready));
    if (all_ready) {
        context_lock(group->team->context);
        group->state[tl_cuda.id] = boxes;
        context_unlock(group->team->context);
        return UCC_OK;
    }
    log_warn_once("the ranks of a team cannot all map each other's GPU memory, so Tutti's own kernels serve none of "
                  "its enqueued collectives");
    device_module()->close_mailboxes(boxes);
    return UCC_OK;
}

/* Of any two ranks, so it is the same on all. */
static size_t longest_part(const struct task *task)
{
    const struct collective *coll = &task->coll;
    struct blocks src = collective_blocks(coll, coll->kind, SIDE_SRC, task->group->size);
    struct blocks dst = collective_blocks(coll, coll->kind, SIDE_DST, task->group->size);
    return max_size(src.form == BLOCKS_OWN ? 0 : blocks_longest(&src),
                    dst.form == BLOCKS_OWN ? 0 : blocks_longest(&dst));
}

static int score(const struct task *task)
{
    const struct collective *coll = &task->coll;
    const struct cuda_settings *settings = config_values(task->group->config, tl_cuda.settings);
    if (!mailboxes_of(task->group) || (coll_has_counts(coll->kind) && !coll_shares_counts(coll->kind)) ||
        (coll->reduction && !device_find_kernel(coll->reduction, &(struct device_fold){0})))
        return 0;
    return longest_part(task) < settings->least_bytes ? ENQUEUE_SHORT_BY_MAILBOX : ENQUEUE_LONG_BY_MAILBOX;
}

static ucc_status_t enqueue(const struct task *task, void *stream)
{
    const struct collective *coll = &task->coll;
    const struct envelope *envelope = &task->envelope;
    struct device_exchange exchange = {.longest = longest_part(task)};
    exchange.signature = (uint32_t)hash_word(hash_word(envelope->what, envelope->root), envelope_bytes(envelope));
    for (rank_t peer = 0; peer < task->group->size; peer++) {
        struct block sent = task_sent_to(task, peer), received = task_received_from(task, peer);
        exchange.from[peer] = buffer_address(buffer_at(coll->src, sent.offset));
        exchange.to[peer] = buffer_address(buffer_at(coll->dst, received.offset));
        /* A block that is in its place already is not written. */
        bool stays = !coll->reduction && peer == task->group->rank && exchange.from[peer] == exchange.to[peer];
        exchange.sent[peer] = stays ? 0 : sent.bytes;
        exchange.received[peer] = stays ? 0 : received.bytes;
    }
    if (coll->reduction && exchange.received[0]) {
        device_find_kernel(coll->reduction, &exchange.fold);
        exchange.fold.inputs = coll_operands(coll->kind, task->group->size, task->group->rank);
        exchange.fold.outputs = 1;
        exchange.fold.divisor = coll->divisor;
    }
    if (!device_module()->enqueue_exchange(mailboxes_of(task->group), &exchange, stream))
        return enqueue_report_cuda();
    device_count(PATH_MAILBOX);
    return UCC_OK;
}

static void open_own_gate(struct group *group)
{
    const struct device_mailboxes *boxes = mailboxes_of(group);
    for (rank_t rank = 0; boxes && boxes->gates && rank < group->size; rank++) {
        __atomic_fetch_or(&boxes->gates[group->rank].arrived[rank], UINT64_C(1) << 32, __ATOMIC_RELEASE);
        __atomic_fetch_or(&boxes->gates[group->rank].passed[rank], UINT64_C(1) << 32, __ATOMIC_RELEASE);
    }
}

void mailbox_forget(struct group *group)
{
    open_own_gate(group);
    device_module()->close_mailboxes(mailboxes_of(group));
}

const struct enqueuer mailbox_enqueuer = {prepare, score, enqueue, open_own_gate};
