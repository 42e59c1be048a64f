/* The transport for device memory on one host. It has no channel of its own: the others carry its few messages. */
#include "tl/cuda/direct.h"
#include "tl/cuda/mailbox.h"

#include <stdlib.h>

#define MEMBER(name) offsetof(struct cuda_settings, name)

static const struct setting settings[] = {
    {"LEAST_BYTES", "256k",
     "Shorter collectives on device memory are staged through the host, unless they are enqueued.", SETTING_BYTES,
     MEMBER(least_bytes), SETTING_SHARED},
    {"ALWAYS", "n", "Start tl/cuda even if no rank has loaded CUDA when the context is created.", SETTING_BOOL,
     MEMBER(always)},
    {"CHUNK_BYTES", "256m", "A longer collective goes in pieces, which bounds its scratch on the GPU.", SETTING_BYTES,
     MEMBER(chunk_bytes), SETTING_SHARED, .least = 4 * KIB, .most = 1024 * MIB},
    {"MAILBOX_BYTES", "32m", "The GPU memory that a rank keeps for each team that enqueues.", SETTING_BYTES,
     MEMBER(mailbox_bytes), SETTING_SHARED, .least = 256 * KIB, .most = 1024 * MIB},
    {NULL},
};

static const struct setting_table setting_table = {"tl/cuda", "TL_CUDA_", sizeof(struct cuda_settings), settings};

static const struct algorithm *cuda_algorithm_at(enum coll_kind kind, unsigned index)
{
    bool has_pairs = coll_has_counts(kind) && coll_is_mutual(kind);
    return index || (coll_is_unsized(kind) && !has_pairs) ? NULL : &cuda_direct;
}

/* No rank knows how much an alltoallv moves, so it is always taken. */
static int cuda_offer(const struct shape *shape, const struct config *config, int to_beat, struct choice *choice)
{
    (void)to_beat;
    const struct cuda_settings *values = config_values(config, &setting_table);
    *choice = (struct choice){cuda_algorithm_at(shape->kind, 0)};
    size_t blocks = coll_counts_one_block(shape->kind) ? shape->traits.size : 1, total = shape->bytes * blocks;
    bool pays = !shape->is_subtask && (coll_is_unsized(shape->kind) || total >= values->least_bytes);
    if (choice->algorithm && !coll_has_counts(shape->kind) && total > values->chunk_bytes) {
        blocks = coll_kinds[shape->kind].src == BLOCKS_SHARES ? shape->traits.size : blocks;
        *choice = (struct choice){&cuda_chunks, (uint32_t)(values->chunk_bytes / blocks / CACHE_LINE * CACHE_LINE)};
    }
    return choice->algorithm && pays && shape->traits.size <= DEVICE_MOST_RANKS ? SCORE_DEVICE : SCORE_NONE;
}

static bool cuda_wanted(const struct config *config)
{
    const struct cuda_settings *values = config_values(config, &setting_table);
    return values->always || device_expected();
}

static ucc_status_t cuda_connect(struct fabric *fabric, struct exchange *exchange)
{
    return shortcut_connect(fabric, exchange, tl_cuda.id, true);
}

static bool cuda_reaches(const struct fabric *fabric, rank_t a, rank_t b)
{
    return fabric->sites[a].host == fabric->sites[b].host;
}

static void cuda_close(struct fabric *fabric)
{
    free(fabric->tl_state[tl_cuda.id]);
    if (!device_module())
        return;
    device_module()->close_idle_mappings();
    scratch_trim();
}

static bool cuda_progress(struct fabric *fabric)
{
    bool moved = false;
    list_for_each (node, (struct list *)fabric->tl_state[tl_cuda.id])
        moved |= direct_test(container_of(node, struct cuda_task, working));
    return moved;
}

/* A device cannot wake the host. */
static enum sleep_kind cuda_arm(struct fabric *fabric, int *descriptor)
{
    *descriptor = -1;
    return list_empty(fabric->tl_state[tl_cuda.id]) ? SLEEP_UNTIL_WOKEN : SLEEP_BRIEFLY;
}

static const struct tl tl = {
    .connect = cuda_connect,
    .wanted = cuda_wanted,
    .close = cuda_close,
    .progress = cuda_progress,
    .arm = cuda_arm,
    .enqueuer = &mailbox_enqueuer,
};

struct component tl_cuda = {
    "tl/cuda",
    "device memory on one host, through CUDA IPC",
    .settings = &setting_table,
    .algorithm_at = cuda_algorithm_at,
    .offer = cuda_offer,
    .forget_group = mailbox_forget,
    .reaches = cuda_reaches,
    .tl = &tl,
    .works_on_devices = true,
};
