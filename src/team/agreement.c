#include "team/agreement.h"

#include "team/fabric_setup.h"
#include "team/team.h"
#include "util/clock.h"
#include "util/log.h"

#include <stdlib.h>

static const double watch_interval = 0.05, inquiry_interval = 0.5;

struct vote {
    uint32_t serial;       /* of its new team; 0 when it stays out */
    rank_t decision_ranks; /* how much of its decision has come */
    bool heard, left_out;
};

struct agreement {
    struct list link;
    uint64_t number;
    struct team *parent; /* NULL once that has been destroyed */
    struct team *child;  /* NULL until this rank takes part, and for one that stays out */
    rank_t heard;
    rank_t decider;     /* the highest rank whose whole decision has come, or NO_RANK */
    uint8_t *decisions; /* one bit for each pair of decider and member; only for a shrink */
    double next_watch, next_inquiry;
    struct vote votes[];
};

static size_t decision_bytes(const struct team *parent)
{
    return round_up(parent->size, DECISION_RANKS) / 8;
}

static void agreement_free(struct agreement *agreement)
{
    if (agreement->child)
        agreement->child->agreement = NULL;
    list_remove(&agreement->link);
    free(agreement->decisions);
    free(agreement);
}

static struct agreement *find_agreement(struct team *parent, uint64_t number)
{
    list_for_each (node, &parent->agreements) {
        if (container_of(node, struct agreement, link)->number == number)
            return container_of(node, struct agreement, link);
    }
    if (number == AGREEMENT_OF_SHRINK ? parent->shrunk : number < parent->splits)
        return NULL;
    struct agreement *agreement = calloc(1, sizeof *agreement + parent->size * sizeof agreement->votes[0]);
    uint8_t *decisions = number == AGREEMENT_OF_SHRINK ? calloc(parent->rank + 1, decision_bytes(parent)) : NULL;
    if (!agreement || (number == AGREEMENT_OF_SHRINK && !decisions)) {
        free(agreement);
        free(decisions);
        team_fail(parent, UCC_ERR_NO_MEMORY, "rank %u has no memory to make a team out of it", parent->rank);
        return NULL;
    }
    *agreement = (struct agreement){.number = number, .parent = parent, .decider = NO_RANK, .decisions = decisions};
    list_append(&parent->agreements, &agreement->link);
    return agreement;
}

static void record_vote(struct agreement *agreement, rank_t rank, uint32_t serial)
{
    agreement->heard += !agreement->votes[rank].heard;
    agreement->votes[rank].heard = true;
    agreement->votes[rank].serial = serial;
}

void agreement_heard(struct team *parent, rank_t rank, const union control *control)
{
    bool is_decision = control->kind == NOTICE_DECISION;
    struct agreement *agreement = find_agreement(parent, is_decision ? AGREEMENT_OF_SHRINK : control->agreement);
    if (!agreement)
        return;
    struct vote *vote = &agreement->votes[rank];
    if (!is_decision) {
        if (!vote->heard)
            record_vote(agreement, rank, control->value);
        return;
    }
    if (rank > parent->rank || control->value != vote->decision_ranks || control->value >= parent->size)
        return;
    memcpy(agreement->decisions + rank * decision_bytes(parent) + control->value / 8, control->left_out, NOTICE_TEXT);
    vote->decision_ranks += DECISION_RANKS;
    if (vote->decision_ranks >= parent->size && (agreement->decider == NO_RANK || rank > agreement->decider))
        agreement->decider = rank;
}

void agreements_release(struct team *team)
{
    if (team->agreement)
        agreement_free(team->agreement);
    list_for_each_item (struct agreement, agreement, &team->agreements, link) {
        if (agreement->child) {
            list_remove(&agreement->link);
            agreement->parent = NULL;
            continue;
        }
        /* Those that have begun to shrink it must not wait for this rank. */
        union control stay_out = {.kind = NOTICE_JOIN, .agreement = agreement->number};
        for (rank_t rank = 0; rank < team->size && agreement->number == AGREEMENT_OF_SHRINK; rank++)
            team_notify(team, rank, &stay_out);
        agreement_free(agreement);
    }
}

static bool is_gone(const struct team *parent, rank_t rank)
{
    return parent->fabric->peers[parent->peers[rank]].state == PEER_GONE;
}

static ucc_status_t form_child(struct agreement *agreement)
{
    struct team *parent = agreement->parent, *child = agreement->child;
    child->size = 0;
    for (rank_t rank = 0; rank < parent->size; rank++) {
        if (agreement->votes[rank].left_out)
            continue;
        if (rank == parent->rank)
            child->rank = child->size;
        child->peers[child->size] = parent->peers[rank];
        child->pair_names[child->size++] = agreement->votes[rank].serial;
    }
    bool excluded = agreement->votes[parent->rank].left_out;
    agreement_free(agreement);
    if (excluded)
        return log_failure(UCC_ERR_IO_ERROR, "the other survivors could not reach rank %u, and went on without it",
                           parent->rank);
    return UCC_OK;
}

static ucc_status_t conclude_split(struct agreement *agreement)
{
    const struct team *parent = agreement->parent;
    for (rank_t rank = 0; rank < parent->size; rank++) {
        if (!agreement->votes[rank].heard && is_gone(parent, rank))
            team_fail_loss(agreement->parent, rank, "ucc_team_create_from_parent");
        agreement->votes[rank].left_out = !agreement->votes[rank].serial;
    }
    if (agreement->heard == parent->size)
        return form_child(agreement);
    return parent->status == UCC_OK ? UCC_INPROGRESS : parent->status;
}

static void pass_on_decision(const struct team *parent, const uint8_t *decision)
{
    for (rank_t first = 0; first < parent->size; first += DECISION_RANKS) {
        union control control = {.kind = NOTICE_DECISION, .value = first};
        memcpy(control.left_out, decision + first / 8, NOTICE_TEXT);
        for (rank_t rank = parent->rank + 1; rank < parent->size; rank++)
            team_notify(parent, rank, &control);
    }
}

/* Each rank waits until every lower one has passed on a decision or is gone, adopts the highest one's, and passes
 * that on. The decision of the lowest survivor reaches all above it, so all survivors end with that one. */
static ucc_status_t conclude_shrink(struct agreement *agreement)
{
    struct team *parent = agreement->parent;
    for (rank_t rank = 0; rank < parent->size; rank++) {
        const struct vote *vote = &agreement->votes[rank];
        bool owes_decision = rank < parent->rank && vote->serial && vote->decision_ranks < parent->size;
        if ((!vote->heard || owes_decision) && !is_gone(parent, rank))
            return UCC_INPROGRESS;
    }
    uint8_t *decision = agreement->decisions + min_size(agreement->decider, parent->rank) * decision_bytes(parent);
    for (rank_t rank = 0; rank < parent->size; rank++) {
        if (agreement->decider == NO_RANK && (!agreement->votes[rank].serial || is_gone(parent, rank)))
            decision[rank / 8] |= 1U << rank % 8;
        agreement->votes[rank].left_out = decision[rank / 8] >> rank % 8 & 1;
        parent->blamed[rank] = agreement->votes[rank].left_out;
    }
    pass_on_decision(parent, decision);
    return form_child(agreement);
}

void agreement_watch(struct agreement *agreement)
{
    const struct team *parent = agreement->parent;
    double now = clock_coarse();
    if (!parent || now < agreement->next_watch)
        return;
    agreement->next_watch = now + watch_interval;
    bool inquires = now >= agreement->next_inquiry;
    if (inquires)
        agreement->next_inquiry = now + inquiry_interval;
    for (rank_t rank = 0; rank < parent->size; rank++) {
        fabric_watch(parent->fabric, parent->peers[rank]);
        if (inquires && !agreement->votes[rank].heard)
            tombstones_ask(parent, rank, agreement->number == AGREEMENT_OF_SHRINK ? END_DESTROYED : END_ABORTED);
    }
}

ucc_status_t agreement_test(struct agreement *agreement)
{
    if (!agreement->parent)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_team_create_test: the parent team was destroyed too early");
    return agreement->number == AGREEMENT_OF_SHRINK ? conclude_shrink(agreement) : conclude_split(agreement);
}

ucc_status_t agreement_join(struct team *parent, uint64_t number, struct team *child)
{
    struct agreement *agreement = find_agreement(parent, number);
    child = agreement ? child : NULL;
    /* After a local failure the others go on without this rank. */
    union control control = {.kind = NOTICE_JOIN, .value = child ? child->serial : 0, .agreement = number};
    for (rank_t rank = 0; rank < parent->size; rank++) {
        if (!agreement || !agreement->votes[rank].heard || agreement->votes[rank].serial)
            team_notify(parent, rank, &control);
    }
    if (!agreement)
        return UCC_ERR_NO_MEMORY;
    if (child) {
        agreement->next_inquiry = clock_coarse() + watch_interval;
        record_vote(agreement, parent->rank, child->serial);
        agreement->child = child;
        child->agreement = agreement;
    } else {
        agreement_free(agreement);
    }
    return UCC_OK;
}
