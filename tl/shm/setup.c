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

/* What each rank says before the hosts are known. All zero without memory. */
struct greeting {
    uint64_t beacon, guard, guard_address;
    uint32_t pid_namespace, chunk_bytes;
    int32_t pid;
    uint32_t failed;
};

_Static_assert(sizeof(struct greeting) <= GREETING_BYTES, "it travels with the rank's identity");

/* What it says afterwards. A failure without memory is one of all hosts, since that rank cannot keep track of them. */
struct report {
    uint8_t failed, is_stateless;
    uint8_t lacks_segment; /* yet, which takes one more round */
    uint8_t can_pull, pull_error, meets_yama, allows_barriers;
    /* Only a host's first rank measures, so that the time does not grow with the ranks. */
    uint8_t pull_is_quick;
    struct calibration calibration;
};

struct shm_setup {
    struct report report;
    struct greeting own, *of_host; /* by host rank */
    int beacon_error;
};

/* For the segment, which the first rank sends as soon as it has all identities. Its allgather may need this rank's
 * next one in order to end. */
enum { SEGMENT_WAIT_MS = 200 };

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

void shm_greet(struct fabric *fabric, void *greeting)
{
    struct shm *shm = calloc(1, sizeof *shm);
    struct shm_setup *setup = calloc(1, sizeof *setup);
    if (!shm || !setup) {
        free(shm);
        free(setup);
        return;
    }
    fabric->tl_state[tl_shm.id] = shm;
    shm->fabric = fabric;
    shm->pool = fabric->pool;
    shm->setup = setup;
    shm->file = -1;
    shm->guard = random_word();
    list_init(&shm->active);
    list_init(&shm->ready);
    list_init(&shm->ripe);
    list_init(&shm->starved);
    struct stat pid_namespace = {0};
    (void)stat("/proc/self/ns/pid", &pid_namespace);
    setup->beacon_error = beacon_open(&shm->beacon);
    setup->own = (struct greeting){shm->beacon.name,
                                   shm->guard,
                                   (uintptr_t)&shm->guard,
                                   (uint32_t)pid_namespace.st_ino,
                                   choose_chunk_bytes(&fabric->topo, config_values(fabric->config, &shm_setting_table)),
                                   getpid(),
                                   setup->beacon_error != 0};
    memcpy(greeting, &setup->own, sizeof setup->own);
}

static void meet_host(struct shm *shm, const struct exchange *greetings)
{
    struct fabric *fabric = shm->fabric;
    struct shm_setup *setup = shm->setup;
    fabric->early[tl_shm.id] = &shm->early;
    shm->host_ranks = fabric->hosts[fabric->sites[fabric->rank].host].ranks;
    shm->host_rank = fabric->sites[fabric->rank].host_rank;
    shm->usable_hosts = calloc(fabric->host_count, sizeof *shm->usable_hosts);
    setup->of_host = calloc(shm->host_ranks, sizeof *setup->of_host);
    setup->report = (struct report){.failed = shm->host_ranks == 1, .is_stateless = !shm->usable_hosts};
    if (setup->beacon_error)
        give_up(shm, "open a local socket", setup->beacon_error);
    if (shm->host_ranks > SHM_MOST_RANKS)
        give_up(shm, "share memory with over 1024 ranks", ERANGE);
    shm->channels = calloc(shm->host_ranks, sizeof *shm->channels);
    if (!shm->channels || !setup->of_host || !shm->usable_hosts || match_init(&shm->readers) ||
        match_init(&shm->writers) || match_init(&shm->early))
        give_up(shm, "set up its channels", ENOMEM);
    for (rank_t rank = 0; shm->channels && rank < fabric->size; rank++) {
        if (is_neighbour(fabric, rank)) {
            struct shm_channel *channel = &shm->channels[fabric->sites[rank].host_rank];
            channel->peer = rank;
            list_init(&channel->blocked);
            list_init(&channel->active);
            const struct greeting *theirs = exchange_row(greetings, rank);
            setup->report.failed |= theirs->failed;
            if (setup->of_host)
                setup->of_host[fabric->sites[rank].host_rank] = *theirs;
        }
    }
}

/* The guard is a secret among the ranks, by which they know the segment from whatever else comes. */
static void hand_out_segment(struct shm *shm)
{
    const struct shm_setup *setup = shm->setup;
    shm->file =
        anonymous_file("tutti-shm", lay_out(shm->host_ranks, setup->own.chunk_bytes).area_bytes * shm->host_ranks);
    if (shm->file < 0) {
        give_up(shm, "make a segment", errno);
        return;
    }
    for (rank_t host_rank = 1; host_rank < shm->host_ranks; host_rank++) {
        int error = beacon_send_file(setup->of_host[host_rank].beacon, setup->own.guard, shm->file);
        if (error)
            give_up(shm, "pass the segment on", error);
    }
}

static void open_channels(struct shm *shm, const struct segment_layout *layout)
{
    const struct shm_settings *settings = config_values(shm->fabric->config, &shm_setting_table);
    char *mine = shm->segment + shm->host_rank * layout->area_bytes;
    for (rank_t host_rank = 0; host_rank < shm->host_ranks; host_rank++) {
        struct shm_channel *channel = &shm->channels[host_rank];
        const struct greeting *greeting = &shm->setup->of_host[host_rank];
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
        channel->pid = greeting->pid;
        channel->guard_address = greeting->guard_address;
        channel->doorbell =
            (struct doorbell){(struct doorbell_word *)(theirs + layout->doorbell), &shm->beacon, greeting->beacon};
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

static void probe_next(const struct shm *shm, struct report *mine)
{
    const struct shm_settings *settings = config_values(shm->fabric->config, &shm_setting_table);
    rank_t next = (shm->host_rank + 1) % shm->host_ranks;
    const struct greeting *theirs = &shm->setup->of_host[next];
    if (settings->single_copy == SINGLE_COPY_NEVER)
        return;
    int error = theirs->pid_namespace == shm->setup->own.pid_namespace ? pull_probe(&shm->channels[next], theirs->guard)
                                                                       : ESRCH;
    mine->pull_error = (uint8_t)error;
    /* A success may only mean that the peer was quicker to admit us, and it needs the same in return. */
    bool may_be_admitted = !error && theirs->pid != shm->setup->own.pid && !yama_exempts_us();
    mine->meets_yama = (error == EPERM || may_be_admitted) && yama_restricts();
    mine->can_pull = !error;
}

static void map_segment(struct shm *shm, bool may_come_later)
{
    struct report *mine = &shm->setup->report;
    const struct greeting *first = &shm->setup->of_host[0];
    shm->chunks.chunk_bytes = min_size(max_size(first->chunk_bytes, POOL_BYTES / MOST_CHUNKS), POOL_BYTES);
    struct segment_layout layout = lay_out(shm->host_ranks, shm->chunks.chunk_bytes);
    size_t bytes = layout.area_bytes * shm->host_ranks;
    int error = shm->host_rank
                    ? beacon_receive_file(&shm->beacon, first->guard, may_come_later ? SEGMENT_WAIT_MS : 0, &shm->file)
                    : 0;
    mine->lacks_segment = error == EAGAIN && may_come_later;
    if (mine->lacks_segment)
        return;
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
    open_channels(shm, &layout);
    mine->allows_barriers = doorbell_allow_barriers();
    probe_next(shm, mine);
    if (mine->meets_yama)
        yama_admit_peers(shm);
    if (shm->host_rank == 0) {
        mine->calibration = calibration_get();
        mine->pull_is_quick = (mine->can_pull || mine->meets_yama) && pull_is_quick();
    }
}

static void end_setup(struct shm *shm)
{
    if (shm->setup)
        free(shm->setup->of_host);
    free(shm->setup);
    shm->setup = NULL;
}

/* Those that have met Yama have all admitted their peers by now. No rank relies on a peer's opinion of the result. */
static void settle_host(struct shm *shm, const struct exchange *reports)
{
    shm->can_pull = shm->has_barriers = true;
    struct report again = shm->setup->report;
    if (again.meets_yama)
        probe_next(shm, &again);
    for (rank_t host_rank = 0; host_rank < shm->host_ranks; host_rank++) {
        const struct report *theirs = exchange_row(reports, shm->channels[host_rank].peer);
        shm->has_barriers &= theirs->allows_barriers;
        theirs = theirs->meets_yama ? &again : theirs;
        shm->pull_error = theirs->pull_error ? theirs->pull_error : shm->pull_error;
        shm->can_pull &= theirs->can_pull;
    }
    const struct report *first = exchange_row(reports, shm->channels[0].peer);
    calibration_adopt(first->calibration);
    shm->pull_is_quick = first->pull_is_quick && shm->can_pull;
    choose_thresholds(shm, config_values(shm->fabric->config, &shm_setting_table));
}

static ucc_status_t take_reports(struct shm *shm, const struct exchange *reports)
{
    const struct fabric *fabric = shm->fabric;
    if (!shm->usable_hosts)
        return UCC_ERR_NO_RESOURCE;
    memset(shm->usable_hosts, true, fabric->host_count);
    for (rank_t rank = 0; rank < fabric->size; rank++) {
        const struct report *theirs = exchange_row(reports, rank);
        if (theirs->is_stateless)
            return UCC_ERR_NO_RESOURCE;
        shm->usable_hosts[fabric->sites[rank].host] &= !theirs->failed;
    }
    bool is_usable = shm->usable_hosts[fabric->sites[fabric->rank].host];
    for (rank_t rank = 0; rank < fabric->size; rank++) {
        if (!((const struct report *)exchange_row(reports, rank))->lacks_segment ||
            !shm->usable_hosts[fabric->sites[rank].host])
            continue;
        if (is_usable && shm->setup->report.lacks_segment)
            map_segment(shm, false);
        return UCC_INPROGRESS;
    }
    if (is_usable)
        settle_host(shm, reports);
    else
        shm->host_ranks = 0;
    end_setup(shm);
    return memchr(shm->usable_hosts, true, fabric->host_count) ? UCC_OK : UCC_ERR_NO_RESOURCE;
}

ucc_status_t shm_connect(struct fabric *fabric, struct exchange *exchange)
{
    struct shm *shm = shm_of(fabric);
    if (exchange->round)
        return take_reports(shm, exchange);
    for (rank_t rank = 0; rank < fabric->size; rank++) {
        if (fabric->host_count == fabric->size || !((const struct greeting *)exchange_row(exchange, rank))->chunk_bytes)
            return UCC_ERR_NO_RESOURCE;
    }
    meet_host(shm, exchange);
    if (!shm->setup->report.failed && shm->host_rank == 0)
        hand_out_segment(shm);
    if (!shm->setup->report.failed)
        map_segment(shm, true);
    exchange->mine = &shm->setup->report;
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
    free(shm->usable_hosts);
    free(shm->channels);
    free(shm);
}
