#include "tl/shm/progress.h"

#include "tl/shm/algorithms.h"
#include "tl/shm/mapped.h"
#include "tl/shm/receive.h"
#include "tl/shm/single_copy.h"
#include "tl/shm/spill.h"
#include "util/clock.h"
#include "util/log.h"

#include <limits.h>

enum {
    /* Rings that nobody waits on are left alone, so that their messages stay on the direct path; but now and then
     * they are emptied, for the sake of notices and of senders that need the room. */
    POLLS_PER_SWEEP = 256,
    MOST_SWEPT_RINGS = 16, /* past this, only those of peers that have knocked */
    MESSAGES_PER_TURN = 64,
    CHUNKS_PER_TURN = 4,
};

/* Between looks at every ring of a large host, for messages that nobody will take. */
static const double full_sweep_seconds = 0.05;

static void advance_first(struct shm *shm, struct list *queue)
{
    struct shm_flow *flow = container_of(list_pop(queue), struct shm_flow, queue);
    flow->ops->advance(shm, flow);
}

static bool unblock(struct shm *shm, struct shm_channel *channel)
{
    bool moved = false;
    /* With this much room any message fits, so each flow gets somewhere and keeps its place in the order. */
    while (!list_empty(&channel->blocked) && channel_has_room(channel, shm->inline_bytes)) {
        advance_first(shm, &channel->blocked);
        moved = true;
    }
    return moved;
}

static bool poll_channel(struct shm *shm, struct shm_channel *channel)
{
    /* A blocked ring's reader may be blocked on ours. */
    bool drains = !list_empty(&channel->blocked), moved = drains && unblock(shm, channel);
    if (!list_empty(&channel->blocked))
        knock_unless_pending(channel->knocker);
    if (!channel->awaited && !drains)
        list_remove(&channel->active);
    for (unsigned read = 0; read < MESSAGES_PER_TURN && (channel->awaited || drains); read++) {
        if (!read_message(shm, channel))
            break;
        moved = true;
        /* Take turns with our own sending, which the peer is waiting for. */
        if (read + 1 >= CHUNKS_PER_TURN && !list_empty(&shm->ready))
            break;
    }
    return moved;
}

static bool drain(struct shm *shm, struct shm_channel *channel)
{
    /* What was in the ring when a notice was spilled comes before that. */
    uint64_t spilled = channel->their_receipt->spilled;
    uint32_t read = 0;
    while (read <= channel->mask && read_message(shm, channel))
        read++;
    if (likely(spilled == channel->my_receipt->unspilled))
        return read;
    spill_read(shm, channel, spilled);
    return true;
}

static bool answer_knocks(struct shm *shm)
{
    bool moved = false;
    for (rank_t first = 0; first < shm->host_ranks; first += KNOCKS_PER_WORD) {
        for (uint64_t left = knocks_take(shm->knocks, first / KNOCKS_PER_WORD); left; left &= left - 1)
            moved |= drain(shm, &shm->channels[first + (rank_t)__builtin_ctzll(left)]);
    }
    return moved;
}

static NOINLINE bool sweep(struct shm *shm)
{
    if (shm->host_ranks <= MOST_SWEPT_RINGS) {
        shm->polls_to_sweep = POLLS_PER_SWEEP - 1;
    } else if (shm->polls_to_sweep && clock_coarse() < shm->next_full_sweep) {
        shm->polls_to_sweep--;
        return answer_knocks(shm);
    } else {
        shm->polls_to_sweep = UINT_MAX;
        shm->next_full_sweep = clock_coarse() + full_sweep_seconds;
    }
    bool moved = false;
    for (rank_t host_rank = 0; host_rank < shm->host_ranks; host_rank++)
        moved |= drain(shm, &shm->channels[host_rank]);
    return moved;
}

/* Those that were queued before this call, once each. */
static void advance_flows(struct shm *shm, struct list *queue)
{
    struct list end;
    list_append(queue, &end);
    while (queue->next != &end)
        advance_first(shm, queue);
    list_pop(queue);
}

static NOINLINE bool poll_flows(struct shm *shm)
{
    bool moved = false;
    list_for_each (node, &shm->active)
        moved |= poll_channel(shm, container_of(node, struct shm_channel, active));
    shm->starved_polls += !list_empty(&shm->starved);
    /* Only while chunks last: thousands of flows may wait for the one that has come free. */
    while (!list_empty(&shm->starved) && window_is_open(shm)) {
        advance_first(shm, &shm->starved);
        moved = true;
    }
    if (!list_empty(&shm->ready)) {
        advance_flows(shm, &shm->ready);
        moved = true;
    }
    while (!list_empty(&shm->ripe)) {
        struct shm_run *run = container_of(list_pop(&shm->ripe), struct shm_run, ripe);
        if (!group_failed(run->task->group))
            run->ended(run);
        moved = true;
    }
    return moved;
}

static bool poll_parked(struct shm *shm)
{
    struct task *task = shm->parked;
    enum direct found = shm->resume(shm, task);
    if (found == DIRECT_DONE) {
        shm->parked = NULL;
        task_finish(task);
    } else if (found == DIRECT_DIVERT) {
        direct_unpark(shm);
    }
    return found != DIRECT_WAIT;
}

static bool has_flows(const struct shm *shm)
{
    return !list_empty(&shm->active) || !list_empty(&shm->ready) || !list_empty(&shm->ripe) ||
           !list_empty(&shm->starved);
}

bool shm_progress(struct fabric *fabric)
{
    struct shm *shm = shm_of(fabric);
    bool is_idle = !shm->parked && !has_flows(shm), moved = shm->parked && poll_parked(shm);
    if (unlikely(is_idle || shm->polls_to_sweep % POLLS_PER_SWEEP == 0))
        moved |= sweep(shm);
    else
        shm->polls_to_sweep--;
    if (has_flows(shm))
        moved |= poll_flows(shm);
    return moved;
}

static bool waits_for_room(const struct shm *shm)
{
    list_for_each (node, &shm->active) {
        if (!list_empty(&container_of(node, struct shm_channel, active)->blocked))
            return true;
    }
    return false;
}

enum sleep_kind shm_arm(struct fabric *fabric, int *descriptor)
{
    struct shm *shm = shm_of(fabric);
    if (!shm->host_ranks)
        return SLEEP_UNTIL_WOKEN;
    /* Nobody rings for a chunk, since after some more polls its sender goes on without: see window_is_open. */
    if (!list_empty(&shm->starved))
        return SLEEP_NOT_YET;
    *descriptor = shm->beacon.socket;
    bool is_certain = doorbell_arm(shm->channels[shm->host_rank].doorbell.word, &shm->beacon,
                                   waits_for_room(shm) ? DOORBELL_ROOM : DOORBELL_MESSAGE, shm->has_barriers);
    shm->polls_to_sweep = 0;
    if (shm_progress(fabric))
        return SLEEP_NOT_YET;
    return is_certain ? SLEEP_UNTIL_WOKEN : SLEEP_BRIEFLY;
}

static struct shm_channel *channel_to(const struct shm *shm, rank_t peer)
{
    return &shm->channels[shm->fabric->sites[peer].host_rank];
}

void shm_notify(struct fabric *fabric, rank_t peer, const struct notice *notice)
{
    struct shm *shm = shm_of(fabric);
    struct shm_channel *channel = channel_to(shm, peer);
    if (spill_notice(shm, channel, notice))
        knock(channel->knocker);
    else
        send_buffered(shm, NULL, channel, CELL_NOTICE, &(struct envelope){0}, notice, sizeof *notice);
}

void shm_inquire(struct fabric *fabric, rank_t peer, const struct notice *question)
{
    if (tombstones_answer(channel_to(shm_of(fabric), peer)->tombstones, question))
        fabric_notice_arrived(fabric, peer, question);
}

void shm_watch(struct fabric *fabric, rank_t peer)
{
    struct shm *shm = shm_of(fabric);
    struct shm_channel *channel = channel_to(shm, peer);
    shm->polls_to_sweep = 0;
    if (!beacon_is_out(&shm->beacon, channel->doorbell.beacon))
        return;
    drain(shm, channel);
    channel->is_gone = true;
    mapped_forget_peer(channel);
    chunks_forget_reader(&shm->chunks, channel->host_rank);
    fabric_peer_gone(fabric, peer);
}

void shm_purge(struct fabric *fabric)
{
    drop_early(shm_of(fabric), false);
}

void shm_close(struct fabric *fabric)
{
    struct shm *shm = shm_of(fabric);
    if (!shm)
        return;
    /* Only notices are left. */
    list_for_each (node, &shm->active) {
        struct shm_channel *channel = container_of(node, struct shm_channel, active);
        unblock(shm, channel);
        while (!list_empty(&channel->blocked))
            flow_end(shm, container_of(channel->blocked.next, struct shm_flow, queue));
    }
    drop_early(shm, true);
    if (single_copy_losses())
        log_message(LOG_INFO, "%llu messages of this process went without the single copy",
                    (unsigned long long)single_copy_losses());
    for (rank_t host_rank = 0; shm->channels && host_rank < shm->host_ranks; host_rank++)
        mapped_forget_peer(&shm->channels[host_rank]);
    shm_disconnect(shm);
}
