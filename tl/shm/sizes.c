#include "tl/shm/sizes.h"

#include "tl/shm/eviction.h"

enum {
    FEWEST_CHUNKS = 64,   /* so that a pool's quarters still serve several readers each */
    FEWEST_SPARES = 2,    /* of one reader: it writes one while the owner reads the other */
    CHUNKS_IN_FLIGHT = 4, /* to one reader, so that neither side waits for the other's last */
    /* These two only bound the polling that one call does. The caller's loop goes on after it. */
    PARKED_LOOKS = 256,
    AWAITED_TRIES = 8,
};

/* As much as L1 holds: handing over a chunk costs a few transfers of a line, whatever its size. */
uint32_t choose_chunk_bytes(const struct topo *topo, const struct shm_settings *settings)
{
    size_t most = settings->chunk_bytes == SETTING_AUTO ? min_size(topo->l1_bytes, POOL_BYTES / FEWEST_CHUNKS)
                                                        : settings->chunk_bytes;
    uint32_t bytes = SMALLEST_CHUNK;
    while (bytes * (size_t)2 <= most)
        bytes *= 2;
    return bytes;
}

/* All readers together keep at most a quarter of a pool: each its share, or among many those that come first. Nobody
 * writes to another NUMA domain's memory. Ranks that take turns on a core gain too, since its L3 stays the same. */
static void allow_spares(struct shm *shm)
{
    const struct fabric *fabric = shm->fabric;
    uint32_t quarter = shm->chunks.count / 4, share = quarter / (shm->host_ranks - 1);
    shm->chunks.keepable_left = share ? shm->chunks.count : quarter;
    shm->pairs_pass_chunks = share && !fabric->crowded;
    for (rank_t host_rank = 0; quarter && host_rank < shm->host_ranks; host_rank++) {
        struct shm_channel *channel = &shm->channels[host_rank];
        if (fabric->sites[channel->peer].placement.numa == fabric->sites[fabric->rank].placement.numa)
            channel->most_spares = share ? share : FEWEST_SPARES;
    }
}

static void choose_pulling(struct shm *shm, enum single_copy single_copy)
{
    size_t l2_bytes = shm->fabric->topo.l2_bytes;
    shm->can_pull &= single_copy != SINGLE_COPY_NEVER;
    /* A piece stays in L2 beside the other operand and the result. */
    shm->pull_piece_bytes = max_size(l2_bytes / 4, 2 * shm->chunks.chunk_bytes);
    shm->always_pulls = single_copy == SINGLE_COPY_ALWAYS;
    if (single_copy == SINGLE_COPY_NEVER)
        shm->pull_error = 0;
    if (!shm->can_pull || single_copy == SINGLE_COPY_ALWAYS) {
        shm->pull_from_bytes = shm->can_pull ? 0 : SIZE_MAX;
        return;
    }
    /* With too few cores, the two copies through a chunk cannot run at once. They still beat the kernel's one while the
     * chunks of the several ranks on a core stay in its L2, or where that one is slow. */
    shm->pull_from_bytes = shm->fabric->crowded && shm->pull_is_quick ? l2_bytes / 8 : shm->eager_bytes + 1;
}

/* What a reader has in its L2 is slow to write again, and a sender that receives nothing had better leave a copy and
 * go. Both depend on the whole buffer, and not on the segments that a plan cuts it into. */
static void choose_mapping(struct shm *shm, const struct shm_settings *settings)
{
    const struct topo *topo = &shm->fabric->topo;
    bool is_auto = settings->mapped_bytes == SETTING_AUTO;
    shm->mapped_from_bytes = is_auto ? max_size(topo->l1_bytes, HEAP_SHARED_FROM) : settings->mapped_bytes;
    shm->mapped_whole_bytes[false] = is_auto ? topo->l2_bytes / 8 : 0;
    shm->mapped_whole_bytes[true] = is_auto ? shm->eager_bytes + 1 : 0;
    shm->eviction = eviction_is_possible() ? settings->eviction : EVICTION_NEVER;
}

void choose_thresholds(struct shm *shm, const struct shm_settings *settings)
{
    const struct topo *topo = &shm->fabric->topo;
    bool crowded = shm->fabric->crowded;
    /* What goes to a few readers should fit half of L2 together. With too few cores a sender should leave its data
     * and go, and not wait for its reader's turn. */
    size_t readers = min_size(shm->host_ranks - 1, 4);
    size_t eager_bytes = min_size(POOL_BYTES / 4, crowded ? SIZE_MAX : topo->l2_bytes / 2 / readers);
    shm->eager_bytes = settings->eager_bytes == SETTING_AUTO ? eager_bytes : settings->eager_bytes;
    choose_pulling(shm, settings->single_copy);
    choose_mapping(shm, settings);
    allow_spares(shm);
    /* A window shares L2 with the peer's window, the source and the destination. */
    size_t window =
        max_size(topo->l2_bytes / 4 / shm->chunks.chunk_bytes, CHUNKS_IN_FLIGHT * (size_t)(shm->host_ranks - 1));
    shm->window_chunks = (uint32_t)min_size(crowded ? SIZE_MAX : window, shm->chunks.count);
    shm->parked_looks = crowded ? 0 : PARKED_LOOKS;
    shm->awaited_tries = crowded ? 0 : AWAITED_TRIES;
    shm->direct_bytes = min_size(shm->inline_bytes, min_size(shm->eager_bytes, shm->pull_from_bytes));
    shm->streaming.mode = settings->streaming;
}
