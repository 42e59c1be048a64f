#include "core/muster.h"

#include "core/context.h"
#include "core/fabric_setup.h"
#include "core/failure.h"
#include "core/team.h"
#include "util/clock.h"
#include "util/log.h"

#include <stdlib.h>
#include <ucc/api/tutti.h>

static const double watch_interval = 0.05, inquiry_interval = 0.5;

struct recruit {
    uint32_t serial;      /* of its new team; 0 when it stays out */
    rank_t verdict_ranks; /* how much of its verdict has come */
    bool heard, left_out;
};

struct muster {
    struct list link;
    uint64_t number;
    struct team *parent; /* NULL once that has been destroyed */
    struct team *child;  /* NULL until this rank takes part, and for one that stays out */
    rank_t heard;
    rank_t judge;      /* the highest rank whose whole verdict has come, or NO_RANK */
    uint8_t *verdicts; /* one bit for each pair of judge and member; only for a shrink */
    double next_watch, next_inquiry;
    struct recruit recruits[];
};

static size_t verdict_bytes(const struct team *parent)
{
    return round_up(parent->size, VERDICT_RANKS) / 8;
}

static void muster_free(struct muster *muster)
{
    if (muster->child)
        muster->child->muster = NULL;
    list_remove(&muster->link);
    free(muster->verdicts);
    free(muster);
}

static struct muster *find_muster(struct team *parent, uint64_t number)
{
    list_for_each (node, &parent->musters) {
        if (container_of(node, struct muster, link)->number == number)
            return container_of(node, struct muster, link);
    }
    if (number == MUSTER_OF_SHRINK ? parent->shrunk : number < parent->splits)
        return NULL;
    struct muster *muster = calloc(1, sizeof *muster + parent->size * sizeof muster->recruits[0]);
    uint8_t *verdicts = number == MUSTER_OF_SHRINK ? calloc(parent->rank + 1, verdict_bytes(parent)) : NULL;
    if (!muster || (number == MUSTER_OF_SHRINK && !verdicts)) {
        free(muster);
        free(verdicts);
        team_fail(parent, UCC_ERR_NO_MEMORY, "rank %u has no memory to make a team out of it", parent->rank);
        return NULL;
    }
    *muster = (struct muster){.number = number, .parent = parent, .judge = NO_RANK, .verdicts = verdicts};
    list_append(&parent->musters, &muster->link);
    return muster;
}

static void enlist(struct muster *muster, rank_t rank, uint32_t serial)
{
    muster->heard += !muster->recruits[rank].heard;
    muster->recruits[rank].heard = true;
    muster->recruits[rank].serial = serial;
}

void muster_heard(struct team *parent, rank_t rank, const union control *control)
{
    bool is_verdict = control->kind == NOTICE_VERDICT;
    struct muster *muster = find_muster(parent, is_verdict ? MUSTER_OF_SHRINK : control->muster);
    if (!muster)
        return;
    struct recruit *recruit = &muster->recruits[rank];
    if (!is_verdict) {
        if (!recruit->heard)
            enlist(muster, rank, control->value);
        return;
    }
    if (rank > parent->rank || control->value != recruit->verdict_ranks || control->value >= parent->size)
        return;
    memcpy(muster->verdicts + rank * verdict_bytes(parent) + control->value / 8, control->left_out, NOTICE_TEXT);
    recruit->verdict_ranks += VERDICT_RANKS;
    if (recruit->verdict_ranks >= parent->size && (muster->judge == NO_RANK || rank > muster->judge))
        muster->judge = rank;
}

void musters_release(struct team *team)
{
    if (team->muster)
        muster_free(team->muster);
    list_for_each (node, &team->musters) {
        struct muster *muster = container_of(node, struct muster, link);
        if (muster->child) {
            list_remove(node);
            muster->parent = NULL;
            continue;
        }
        /* Those that have begun to shrink it must not wait for this rank. */
        union control stay_out = {.kind = NOTICE_JOIN, .muster = muster->number};
        for (rank_t rank = 0; rank < team->size && muster->number == MUSTER_OF_SHRINK; rank++)
            team_notify(team, rank, &stay_out);
        muster_free(muster);
    }
}

static bool is_gone(const struct team *parent, rank_t rank)
{
    return parent->fabric->peers[parent->peers[rank]].state == PEER_GONE;
}

static ucc_status_t form_child(struct muster *muster)
{
    struct team *parent = muster->parent, *child = muster->child;
    child->size = 0;
    for (rank_t rank = 0; rank < parent->size; rank++) {
        if (muster->recruits[rank].left_out)
            continue;
        if (rank == parent->rank)
            child->rank = child->size;
        child->peers[child->size] = parent->peers[rank];
        child->pair_names[child->size++] = muster->recruits[rank].serial;
    }
    bool excluded = muster->recruits[parent->rank].left_out;
    muster_free(muster);
    if (excluded)
        return log_failure(UCC_ERR_IO_ERROR, "the other survivors could not reach rank %u, and went on without it",
                           parent->rank);
    return team_open(child);
}

static ucc_status_t conclude_split(struct muster *muster)
{
    const struct team *parent = muster->parent;
    for (rank_t rank = 0; rank < parent->size; rank++) {
        if (!muster->recruits[rank].heard && is_gone(parent, rank))
            team_fail_loss(muster->parent, rank, "ucc_team_create_from_parent");
        muster->recruits[rank].left_out = !muster->recruits[rank].serial;
    }
    if (muster->heard == parent->size)
        return form_child(muster);
    return parent->status == UCC_OK ? UCC_INPROGRESS : parent->status;
}

static void pass_on_verdict(const struct team *parent, const uint8_t *verdict)
{
    for (rank_t first = 0; first < parent->size; first += VERDICT_RANKS) {
        union control control = {.kind = NOTICE_VERDICT, .value = first};
        memcpy(control.left_out, verdict + first / 8, NOTICE_TEXT);
        for (rank_t rank = parent->rank + 1; rank < parent->size; rank++)
            team_notify(parent, rank, &control);
    }
}

/* Each rank waits until every lower one has passed on a verdict or is gone, adopts the highest one's, and passes
 * that on. The verdict of the lowest survivor reaches all above it, so all survivors end with that one. */
static ucc_status_t conclude_shrink(struct muster *muster)
{
    struct team *parent = muster->parent;
    for (rank_t rank = 0; rank < parent->size; rank++) {
        const struct recruit *recruit = &muster->recruits[rank];
        bool owes_verdict = rank < parent->rank && recruit->serial && recruit->verdict_ranks < parent->size;
        if ((!recruit->heard || owes_verdict) && !is_gone(parent, rank))
            return UCC_INPROGRESS;
    }
    uint8_t *verdict = muster->verdicts + min_size(muster->judge, parent->rank) * verdict_bytes(parent);
    for (rank_t rank = 0; rank < parent->size; rank++) {
        if (muster->judge == NO_RANK && (!muster->recruits[rank].serial || is_gone(parent, rank)))
            verdict[rank / 8] |= 1U << rank % 8;
        muster->recruits[rank].left_out = verdict[rank / 8] >> rank % 8 & 1;
        team_blame(parent, rank, muster->recruits[rank].left_out);
    }
    pass_on_verdict(parent, verdict);
    return form_child(muster);
}

static void watch_members(struct muster *muster)
{
    const struct team *parent = muster->parent;
    double now = clock_coarse();
    if (now < muster->next_watch)
        return;
    muster->next_watch = now + watch_interval;
    bool inquires = now >= muster->next_inquiry;
    if (inquires)
        muster->next_inquiry = now + inquiry_interval;
    for (rank_t rank = 0; rank < parent->size; rank++) {
        fabric_watch(parent->fabric, parent->peers[rank]);
        if (inquires && !muster->recruits[rank].heard)
            bulletin_ask(parent, rank, muster->number == MUSTER_OF_SHRINK ? FATE_DESTROYED : FATE_ABORTED);
    }
    notices_read(parent->context);
}

static ucc_status_t test_muster(struct team *child)
{
    struct ucc_context *context = child->context;
    context_lock(context);
    context_poll(context);
    struct muster *muster = child->muster;
    ucc_status_t status;
    if (muster->parent) {
        watch_members(muster);
        status = muster->number == MUSTER_OF_SHRINK ? conclude_shrink(muster) : conclude_split(muster);
        failures_settle(context);
    } else {
        status = log_failure(UCC_ERR_INVALID_PARAM, "ucc_team_create_test: the parent team was destroyed too early");
    }
    bool crowded = context->crowded;
    context_unlock(context);
    if (status == UCC_INPROGRESS)
        context_idle(crowded, child, 0);
    return status;
}

static ucc_status_t join(struct team *parent, uint64_t number, bool included, ucc_team_h *result)
{
    struct team *child = NULL;
    struct muster *muster = find_muster(parent, number);
    ucc_status_t status = muster ? UCC_OK : UCC_ERR_NO_MEMORY;
    if (muster && included)
        status = team_new_child(parent, &child);
    /* After a local failure the others go on without this rank. */
    union control control = {.kind = NOTICE_JOIN, .value = child ? child->serial : 0, .muster = number};
    for (rank_t rank = 0; rank < parent->size; rank++) {
        if (!muster || !muster->recruits[rank].heard || muster->recruits[rank].serial)
            team_notify(parent, rank, &control);
    }
    failures_settle(parent->context);
    if (child) {
        muster->next_inquiry = clock_coarse() + watch_interval;
        enlist(muster, parent->rank, child->serial);
        muster->child = child;
        child->muster = muster;
        child->creation_step = test_muster;
    } else if (muster) {
        muster_free(muster);
    }
    *result = (ucc_team_h)child;
    return status;
}

static ucc_status_t check_parent(const struct team *parent, const ucc_team_h *result, const char *function)
{
    if (!parent || parent->state != TEAM_READY)
        return log_failure(UCC_ERR_INVALID_PARAM, "%s: the team is %s", function, parent ? "not ready" : "NULL");
    return result ? UCC_OK : log_failure(UCC_ERR_INVALID_PARAM, "%s: the place for the new team is NULL", function);
}

ucc_status_t pucc_team_create_from_parent(uint64_t my_ep, uint32_t included, ucc_team_h handle, ucc_team_h *result)
{
    (void)my_ep;
    struct team *parent = team_of(handle);
    ucc_status_t status = check_parent(parent, result, "ucc_team_create_from_parent");
    if (status != UCC_OK)
        return status;
    context_lock(parent->context);
    status = join(parent, parent->splits, included, result);
    parent->splits++;
    context_unlock(parent->context);
    return status;
}

ucc_status_t tutti_team_shrink(ucc_team_h team, ucc_team_h *survivors)
{
    struct team *parent = team_of(team);
    ucc_status_t status = check_parent(parent, survivors, "tutti_team_shrink");
    if (status != UCC_OK)
        return status;
    context_lock(parent->context);
    if (parent->shrunk) {
        status = log_failure(UCC_ERR_INVALID_PARAM, "tutti_team_shrink: the team has already been shrunk");
    } else {
        team_fail(parent, UCC_ERR_NO_RESOURCE, "rank %u aborted it, to shrink it", parent->rank);
        failures_settle(parent->context);
        status = join(parent, MUSTER_OF_SHRINK, true, survivors);
        parent->shrunk = true;
    }
    context_unlock(parent->context);
    return status;
}
