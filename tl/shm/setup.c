/* Gives the ranks of each host one segment. Its first rank makes it and hands it round; each rank then reserves and
 * first touches its own area, which holds all that it writes. */
#include "exec/calibration.h"
#include "tl/shm/single_copy.h"
#include "tl/shm/sizes.h"
#include "util/anonymous_file.h"
#include "util/log.h"
#include "util/random.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    RINGS_BYTES = 768 * KIB, /* of all the rings that a rank writes, without their slack */
    LARGEST_RING = 64 * KIB,
    SMALLEST_RING = KIB,
    AREA_ALIGNMENT = 64 * KIB, /* a multiple of every page size */
};

/* What each rank says in every round, as far as it knows it by then. */
struct report {
    uint64_t beacon, guard, guard_address, pid_namespace, inode;
    int32_t pid;
    uint32_t chunk_bytes;
    uint16_t failed, can_pull;
    uint32_t allows_barriers;
    /* Only a host's first rank measures, so that the time does not grow with the ranks. */
    struct calibration calibration;
    uint16_t pull_is_quick;
    uint8_t pull_error, meets_yama;
};

struct shm_setup {
    struct report report;
};

/* Offsets within one rank's area. */
struct segment_layout {
    size_t knocks;
    size_t ring_bytes, ring_stride, holds_stride;
    size_t receipts, doorbell, tombstones, holds, chunks, area_bytes;
};

static struct segment_layout lay_out(rank_t ranks, size_t chunk_bytes)
{
    struct segment_layout layout = {.ring_bytes = LARGEST_RING, .holds_stride = round_up(ranks, CACHE_LINE)};
    while (layout.ring_bytes > SMALLEST_RING && layout.ring_bytes * ranks > RINGS_BYTES)
        layout.ring_bytes /= 2;
    layout.ring_stride = layout.ring_bytes + layout.ring_bytes / 4;
    layout.receipts = layout.ring_stride * ranks;
    layout.doorbell = layout.receipts + sizeof(struct receipt) * ranks;
    layout.tombstones = layout.doorbell + sizeof(struct doorbell_word);
    layout.holds = layout.tombstones + round_up(sizeof(struct tombstones), CACHE_LINE);
    layout.knocks = round_up(layout.holds + layout.holds_stride * (POOL_BYTES / chunk_bytes), _Alignof(struct knocks));
    layout.chunks = round_up(layout.knocks + sizeof(struct knocks), AREA_ALIGNMENT);
    layout.area_bytes = layout.chunks + POOL_BYTES;
    return layout;
}

static void give_up(struct shm *shm, const char *step, int error)
{
    if (!shm->setup->report.failed)
        log_message(LOG_WARN, "rank %u cannot %s: %s; its host does without shared memory", shm->fabric->rank, step,
                    strerror(error));
    shm->setup->report.failed = true;
}

static bool is_neighbour(const struct fabric *fabric, rank_t rank)
{
    return fabric->sites[rank].host == fabric->sites[fabric->rank].host;
}

static void introduce(struct shm *shm)
{
    struct fabric *fabric = shm->fabric;
    const struct shm_settings *settings = config_values(fabric->config, &shm_setting_table);
    struct stat pid_namespace = {0};
    (void)stat("/proc/self/ns/pid", &pid_namespace);
    shm->guard = random_word();
    int error = beacon_open(&shm->beacon);
    shm->setup->report = (struct report){.beacon = shm->beacon.name,
                                         .guard = shm->guard,
                                         .guard_address = (uintptr_t)&shm->guard,
                                         .pid_namespace = pid_namespace.st_ino,
                                         .pid = getpid(),
                                         .chunk_bytes = choose_chunk_bytes(&fabric->topo, settings),
                                         .failed = shm->host_ranks == 1};
    if (error)
        give_up(shm, "open a local socket", error);
    if (shm->host_ranks > SHM_MOST_RANKS)
        give_up(shm, "share memory with over 1024 ranks", ERANGE);
    shm->channels = calloc(shm->host_ranks, sizeof *shm->channels);
    if (!shm->channels || match_init(&shm->readers) || match_init(&shm->writers) || match_init(&shm->early))
        give_up(shm, "set up its channels", ENOMEM);
    for (rank_t rank = 0; shm->channels && rank < fabric->size; rank++) {
        if (is_neighbour(fabric, rank)) {
            struct shm_channel *channel = &shm->channels[fabric->sites[rank].host_rank];
            channel->peer = rank;
            list_init(&channel->blocked);
            list_init(&channel->active);
        }
    }
}

static bool host_has_failed(const struct shm *shm, const struct report *all)
{
    bool failed = false;
    for (rank_t rank = 0; rank < shm->fabric->size; rank++)
        failed |= is_neighbour(shm->fabric, rank) && all[rank].failed;
    return failed;
}

static void hand_out_segment(struct shm *shm, const struct report *all)
{
    struct shm_setup *setup = shm->setup;
    struct stat status;
    shm->file =
        anonymous_file("tutti-shm", lay_out(shm->host_ranks, setup->report.chunk_bytes).area_bytes * shm->host_ranks);
    if (shm->file < 0 || fstat(shm->file, &status)) {
        give_up(shm, "make a segment", errno);
        return;
    }
    setup->report.inode = status.st_ino;
    for (rank_t host_rank = 1; host_rank < shm->host_ranks; host_rank++) {
        int error = beacon_send_file(all[shm->channels[host_rank].peer].beacon, shm->file);
        if (error)
            give_up(shm, "pass the segment on", error);
    }
}

static void open_channels(struct shm *shm, const struct segment_layout *layout, const struct report *all)
{
    const struct shm_settings *settings = config_values(shm->fabric->config, &shm_setting_table);
    char *mine = shm->segment + shm->host_rank * layout->area_bytes;
    for (rank_t host_rank = 0; host_rank < shm->host_ranks; host_rank++) {
        struct shm_channel *channel = &shm->channels[host_rank];
        char *theirs = shm->segment + host_rank * layout->area_bytes;
        channel->next = channel->out = (struct cell *)(mine + host_rank * layout->ring_stride);
        channel->in = (struct cell *)(theirs + shm->host_rank * layout->ring_stride);
        channel->mask = (uint32_t)(layout->ring_bytes / sizeof(struct cell)) - 1;
        channel->my_receipt = (struct receipt *)(mine + layout->receipts) + host_rank;
        channel->their_receipt = (struct receipt *)(theirs + layout->receipts) + shm->host_rank;
        channel->credit = settings->credit_bytes;
        channel->over_credit = true;
        channel->host_rank = host_rank;
        channel->knocker = knocker_at((struct knocks *)(theirs + layout->knocks), shm->host_rank);
        channel->tombstones = (struct tombstones *)(theirs + layout->tombstones);
        channel->chunks = theirs + layout->chunks;
        channel->holds = (_Atomic uint8_t *)(theirs + layout->holds) + shm->host_rank;
        channel->pid = all[channel->peer].pid;
        channel->guard_address = all[channel->peer].guard_address;
        channel->doorbell = (struct doorbell){(struct doorbell_word *)(theirs + layout->doorbell), &shm->beacon,
                                              all[channel->peer].beacon};
    }
    shm->fabric->shared_tombstones = (struct tombstones *)(mine + layout->tombstones);
    shm->inline_bytes = layout->ring_bytes / 4;
    shm->knocks = (struct knocks *)(mine + layout->knocks);
    shm->chunks.data = mine + layout->chunks;
    shm->chunks.holds = (_Atomic uint8_t *)(mine + layout->holds);
    shm->chunks.holds_stride = layout->holds_stride;
    shm->chunks.count = (uint32_t)min_size(POOL_BYTES / shm->chunks.chunk_bytes, settings->pool_chunks);
    shm->chunks.host_ranks = shm->host_ranks;
    shm->pool_chunks = (uint32_t)(POOL_BYTES / shm->chunks.chunk_bytes);
    chunks_init(&shm->chunks);
}

static bool can_pull_from_next(const struct shm *shm, const struct report *all)
{
    const struct shm_settings *settings = config_values(shm->fabric->config, &shm_setting_table);
    const struct shm_channel *next = &shm->channels[(shm->host_rank + 1) % shm->host_ranks];
    const struct report *theirs = &all[next->peer];
    struct report *mine = &shm->setup->report;
    if (settings->single_copy == SINGLE_COPY_NEVER)
        return false;
    int error = theirs->pid_namespace == mine->pid_namespace ? pull_probe(next, theirs->guard) : ESRCH;
    mine->pull_error = (uint8_t)error;
    mine->meets_yama = error == EPERM && yama_restricts();
    return !error;
}

/* All hosts take two more rounds if one must. That one admits its ranks to each other, and then probes again. */
static bool gets_past_yama(struct shm *shm, const struct report *all, unsigned round)
{
    bool is_anywhere = false, is_here = false;
    for (rank_t rank = 0; rank < shm->fabric->size; rank++) {
        is_anywhere |= all[rank].meets_yama;
        is_here |= all[rank].meets_yama && is_neighbour(shm->fabric, rank);
    }
    const struct shm_settings *settings = config_values(shm->fabric->config, &shm_setting_table);
    struct report *mine = &shm->setup->report;
    is_here = is_here && !host_has_failed(shm, all) && settings->single_copy != SINGLE_COPY_NEVER;
    if (is_here && round == 3)
        yama_admit_peers(shm);
    if (is_here && round == 4) {
        mine->can_pull = can_pull_from_next(shm, all);
        mine->pull_is_quick = shm->host_rank == 0 && mine->can_pull && pull_is_quick();
    }
    return is_anywhere && round < 5;
}

static void map_segment(struct shm *shm, const struct report *all)
{
    struct shm_setup *setup = shm->setup;
    const struct report *first = &all[shm->channels[0].peer];
    shm->chunks.chunk_bytes = min_size(max_size(first->chunk_bytes, POOL_BYTES / MOST_CHUNKS), POOL_BYTES);
    struct segment_layout layout = lay_out(shm->host_ranks, shm->chunks.chunk_bytes);
    size_t bytes = layout.area_bytes * shm->host_ranks;
    int error = shm->host_rank ? beacon_receive_file(&shm->beacon, first->inode, &shm->file) : 0;
    /* Reserved now, so that no later touch can end in a bus error. */
    while (!error && (error = posix_fallocate(shm->file, (off_t)(shm->host_rank * layout.area_bytes),
                                              (off_t)layout.area_bytes)) == EINTR)
        error = 0;
    void *segment = error ? MAP_FAILED : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, shm->file, 0);
    if (segment == MAP_FAILED) {
        give_up(shm, "map the segment", error ? error : errno);
        return;
    }
    (void)madvise(segment, bytes, MADV_DONTFORK);
    shm->segment = segment;
    shm->segment_bytes = bytes;
    open_channels(shm, &layout, all);
    setup->report.allows_barriers = doorbell_allow_barriers();
    setup->report.can_pull = can_pull_from_next(shm, all);
    if (shm->host_rank == 0) {
        setup->report.calibration = calibration_get();
        setup->report.pull_is_quick = setup->report.can_pull && pull_is_quick();
    }
}

static void end_setup(struct shm *shm)
{
    free(shm->setup);
    shm->setup = NULL;
}

static ucc_status_t conclude(struct shm *shm, const struct report *all)
{
    const struct fabric *fabric = shm->fabric;
    memset(shm->usable_hosts, true, fabric->host_count);
    shm->can_pull = shm->has_barriers = true;
    for (rank_t rank = 0; rank < fabric->size; rank++) {
        if (is_neighbour(fabric, rank) && all[rank].pull_error)
            shm->pull_error = all[rank].pull_error;
        shm->usable_hosts[fabric->sites[rank].host] &= !all[rank].failed;
        shm->can_pull &= !is_neighbour(fabric, rank) || all[rank].can_pull;
        shm->has_barriers &= !is_neighbour(fabric, rank) || all[rank].allows_barriers;
    }
    end_setup(shm);
    if (shm->usable_hosts[fabric->sites[fabric->rank].host]) {
        const struct report *first = &all[shm->channels[0].peer];
        calibration_adopt(first->calibration);
        shm->pull_is_quick = first->pull_is_quick;
        choose_thresholds(shm, config_values(fabric->config, &shm_setting_table));
    } else {
        shm->host_ranks = 0;
    }
    return memchr(shm->usable_hosts, true, fabric->host_count) ? UCC_OK : UCC_ERR_NO_RESOURCE;
}

static struct shm *shm_new(struct fabric *fabric)
{
    struct shm *shm = calloc(1, sizeof *shm + fabric->host_count * sizeof *shm->usable_hosts);
    struct shm_setup *setup = calloc(1, sizeof *setup);
    if (!shm || !setup) {
        free(shm);
        free(setup);
        return NULL;
    }
    shm->fabric = fabric;
    shm->pool = fabric->pool;
    fabric->early[tl_shm.id] = &shm->early;
    shm->setup = setup;
    shm->file = -1;
    shm->usable_hosts = (bool *)(shm + 1);
    shm->host_ranks = fabric->hosts[fabric->sites[fabric->rank].host].ranks;
    shm->host_rank = fabric->sites[fabric->rank].host_rank;
    list_init(&shm->active);
    list_init(&shm->ready);
    list_init(&shm->ripe);
    list_init(&shm->starved);
    introduce(shm);
    return shm;
}

/* A rank without even its state cannot keep track of which hosts share memory, so then none does. */
static bool any_is_stateless(const struct fabric *fabric, const struct report *all)
{
    for (rank_t rank = 0; rank < fabric->size; rank++) {
        if (!all[rank].chunk_bytes)
            return true;
    }
    return false;
}

ucc_status_t shm_connect(struct fabric *fabric, struct exchange *exchange)
{
    static const struct report stateless;
    const struct report *all = exchange->all;
    if (fabric->host_count == fabric->size || (exchange->round && any_is_stateless(fabric, all)))
        return UCC_ERR_NO_RESOURCE;
    if (exchange->round == 0)
        fabric->tl_state[tl_shm.id] = shm_new(fabric);
    struct shm *shm = shm_of(fabric);
    if (exchange->round >= 3 && !gets_past_yama(shm, all, exchange->round))
        return conclude(shm, all);
    if (exchange->round == 1 && shm->host_rank == 0 && !host_has_failed(shm, all))
        hand_out_segment(shm, all);
    if (exchange->round == 2 && !host_has_failed(shm, all))
        map_segment(shm, all);
    exchange->mine = shm ? &shm->setup->report : &stateless;
    exchange->bytes = sizeof(struct report);
    return UCC_INPROGRESS;
}

void shm_disconnect(struct shm *shm)
{
    end_setup(shm);
    shm->fabric->shared_tombstones = NULL;
    if (shm->file >= 0)
        close(shm->file);
    beacon_close(&shm->beacon);
    if (shm->segment)
        munmap(shm->segment, shm->segment_bytes);
    match_destroy(&shm->readers);
    match_destroy(&shm->writers);
    match_destroy(&shm->early);
    free(shm->channels);
    free(shm);
}
