/* The transport's settings, and what it offers. It has no link: the others carry its few messages. */
#include "tl/nccl/tl_nccl.h"

#include "util/module.h"

#include <stdlib.h>

struct nccl_settings {
    uint64_t least_bytes;
    bool keeps_bits;
};

static const struct setting settings[] = {
    {"LEAST_BYTES", "1m", "Shorter posted collectives do not go to NCCL. Enqueued ones may.", SETTING_BYTES,
     offsetof(struct nccl_settings, least_bytes), SETTING_SHARED},
    {"KEEP_BITS", "n", "Give NCCL no floating-point reduction, since it keeps none of Tutti's promises on their bits.",
     SETTING_BOOL, offsetof(struct nccl_settings, keeps_bits), SETTING_SHARED},
    {NULL},
};

static const struct setting_table setting_table = {"tl/nccl", "TL_NCCL_", sizeof(struct nccl_settings), settings};

static const struct nccl_module *module;

static void open_module(void)
{
    module = module_open("nccl", LOG_INFO);
}

const struct nccl_module *nccl_module(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!device_expected())
        return NULL;
    pthread_once(&once, open_module);
    return module;
}

struct nccl_group *nccl_group_of(struct group *group)
{
    if (!group->state[tl_nccl.id])
        group->state[tl_nccl.id] = calloc(1, sizeof(struct nccl_group));
    return group->state[tl_nccl.id];
}

static void forget_group(struct group *group)
{
    struct nccl_group *self = group->state[tl_nccl.id];
    if (self->for_enqueued)
        module->end(self->for_enqueued);
    if (self->for_posted)
        module->end(self->for_posted);
    if (self->stream)
        device_module()->destroy_stream(self->device, self->stream);
    if (self->watch)
        __atomic_store_n(&self->watch->is_open, false, __ATOMIC_RELEASE);
    free(self);
}

static bool has_kind(enum coll_kind kind)
{
    return coll_kinds[kind].src != BLOCKS_NONE && coll_kinds[kind].src != BLOCKS_PACKED && !coll_is_prefix(kind) &&
           !coll_has_edges(kind);
}

bool nccl_serves(const struct shape *shape, const struct config *config, struct device_fold *fold)
{
    const struct nccl_settings *values = config_values(config, &setting_table);
    if (!has_kind(shape->kind) || !module)
        return false;
    if (!shape->reduction)
        return true;
    if (!device_name_reduction(shape->reduction, fold) || !module->can_reduce(fold->datatype, fold->op))
        return false;
    size_t count = shape->bytes / shape->reduction->element_size;
    /* Its average of integers overflows where ours does not. */
    bool is_floating = fold->datatype >= UCC_DT_FLOAT16;
    return (is_floating ? !values->keeps_bits : fold->op != UCC_OP_AVG) &&
           (shape->kind != COLL_REDUCE_SCATTER || count % shape->traits.size == 0);
}

static const struct algorithm *algorithm_at(enum coll_kind kind, unsigned index)
{
    return index || !has_kind(kind) || coll_is_unsized(kind) ? NULL : &nccl_posted;
}

static int offer(const struct shape *shape, const struct config *config, int to_beat, struct choice *choice)
{
    (void)to_beat;
    const struct nccl_settings *values = config_values(config, &setting_table);
    *choice = (struct choice){algorithm_at(shape->kind, 0)};
    return choice->algorithm && !shape->is_subtask && shape->bytes >= values->least_bytes &&
                   nccl_serves(shape, config, &(struct device_fold){0})
               ? SCORE_DEVICES
               : SCORE_NONE;
}

static bool wanted(const struct config *config)
{
    (void)config;
    return nccl_module();
}

static ucc_status_t connect_ranks(struct fabric *fabric, struct exchange *exchange)
{
    return shortcut_connect(fabric, exchange, tl_nccl.id, nccl_module());
}

static bool reaches(const struct fabric *fabric, rank_t a, rank_t b)
{
    (void)fabric, (void)a, (void)b;
    return true;
}

static void close_transport(struct fabric *fabric)
{
    free(fabric->tl_state[tl_nccl.id]);
}

static bool progress(struct fabric *fabric)
{
    return nccl_advance(fabric->tl_state[tl_nccl.id]);
}

/* A device cannot wake the host. */
static enum sleep_kind arm(struct fabric *fabric, int *descriptor)
{
    *descriptor = -1;
    return list_empty(fabric->tl_state[tl_nccl.id]) ? SLEEP_UNTIL_WOKEN : SLEEP_BRIEFLY;
}

static const struct tl tl = {.connect = connect_ranks,
                             .wanted = wanted,
                             .close = close_transport,
                             .progress = progress,
                             .arm = arm,
                             .enqueuer = &nccl_enqueuer};

struct component tl_nccl = {
    "tl/nccl",
    "a GPU for each rank, through NCCL",
    .settings = &setting_table,
    .algorithm_at = algorithm_at,
    .offer = offer,
    .forget_group = forget_group,
    .reaches = reaches,
    .tl = &tl,
    .works_on_devices = true, /* what it falls back on may */
};
