#include "team/agreement_state.h"
#include "team/context.h"
#include "util/clock.h"
#include "util/log.h"

#include <math.h>
#include <stdlib.h>

/* For the decision to come round, once a member is known to have it. */
static const double time_to_hear_decision = 10;

static bool owes_vote(const struct agreement *agreement)
{
    return agreement->has_joined && !agreement->child;
}

static void agreement_free(struct agreement *agreement)
{
    if (agreement->child)
        agreement->child->agreement = NULL;
    if (owes_vote(agreement)) // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only a child outlives the parent
        atomic_fetch_sub(&agreement->parent->context->owed_votes, 1);
    while (!list_empty(&agreement->asks))
        free(container_of(list_pop(&agreement->asks), struct pending_ask, link));
    list_remove(&agreement->link);
    free(agreement);
}

static void fail_for_memory(struct team *parent)
{
    team_fail(parent, UCC_ERR_NO_MEMORY, "rank %u has no memory to make a team out of it", parent->rank);
}

/* NULL for one that is over here. */
static struct agreement *find_agreement(struct team *parent, uint64_t number)
{
    list_for_each_item (struct agreement, agreement, &parent->agreements, link) {
        if (agreement->number == number)
            return agreement;
    }
    if (number == AGREEMENT_OF_SHRINK ? parent->shrunk : number < parent->splits)
        return NULL;
    struct agreement *agreement = calloc(1, sizeof *agreement + parent->size * sizeof(struct vote));
    if (!agreement) {
        fail_for_memory(parent);
        return NULL;
    }
    *agreement = (struct agreement){.number = number,
                                    .parent = parent,
                                    .status = UCC_INPROGRESS,
                                    .votes = {parent->size, .at = (struct vote *)(agreement + 1)},
                                    .window = 1,
                                    .is_unsettled = true,
                                    .asked = NO_RANK,
                                    .give_up_at = INFINITY};
    list_init(&agreement->asks);
    list_append(&parent->agreements, &agreement->link);
    return agreement;
}

static void send_step(const struct agreement *agreement, rank_t rank, enum notice_kind kind, struct agreement_step step)
{
    step.agreement = agreement->number;
    team_notify(agreement->parent, rank, &(union control){.kind = kind, .step = step});
}

void agreement_ask_source(struct agreement *agreement)
{
    rank_t source = member_after(agreement, agreement->window);
    if (agreement->asked != source) {
        agreement->asked_at = agreement->heard_at = clock_coarse();
        agreement->next_inquiry = agreement->inquiries = 0;
    }
    agreement->asked = source;
    send_step(agreement, source, NOTICE_ASK,
              (struct agreement_step){.inquiry = tombstones_inquiry(agreement->parent, source, END_SHRUNK, 0),
                                      .out_hash = agreement->votes.out_hash,
                                      .round = agreement->round,
                                      .count = wanted_count(agreement)});
}

/* Returns whether it could. */
static bool answer(const struct agreement *agreement, rank_t rank, struct agreement_step ask)
{
    const struct votes *votes = &agreement->votes;
    bool is_past = ask.round < agreement->round;
    if (!agreement->has_joined || (!is_past && (ask.round > agreement->round || ask.count > agreement->window)))
        return false;
    bool differ = ask.out_hash != votes->out_hash;
    if (ask.round == 0 || differ)
        votes_send(votes, agreement->parent, agreement->number, agreement->parent->rank,
                   ask.round ? votes->size : ask.count, &(struct neighbours){1, {rank}});
    ask.is_unsettled = is_past || differ || agreement->is_unsettled;
    send_step(agreement, rank, NOTICE_WINDOW, ask);
    return true;
}

static void answer_pending(struct agreement *agreement)
{
    list_for_each_item (struct pending_ask, ask, &agreement->asks, link) {
        if (answer(agreement, ask->rank, ask->step)) {
            list_remove(&ask->link);
            free(ask);
        }
    }
}

static void take_ask(struct agreement *agreement, rank_t rank, struct agreement_step step)
{
    const struct team *parent = agreement->parent;
    if (step.count >= parent->size || answer(agreement, rank, step))
        return;
    /* A sign of life, or the asker would go round this rank. */
    if (agreement->has_joined && !is_shrink(agreement))
        vote_send(parent, agreement->number, agreement->votes.at[parent->rank].serial, rank);
    list_for_each_item (struct pending_ask, ask, &agreement->asks, link) {
        if (ask->rank == rank) {
            ask->step = step;
            return;
        }
    }
    struct pending_ask *ask = malloc(sizeof *ask);
    if (!ask) {
        fail_for_memory(agreement->parent);
        return;
    }
    *ask = (struct pending_ask){.rank = rank, .step = step};
    list_append(&agreement->asks, &ask->link);
}

static void take_window(struct agreement *agreement, rank_t rank, struct agreement_step step)
{
    if (rank != agreement->asked || step.round != agreement->round || step.count != wanted_count(agreement))
        return;
    for (rank_t i = 0; i < step.count; i++) {
        if (!vote_is_heard(&agreement->votes, member_after(agreement, agreement->window + i)))
            return;
    }
    if (agreement->votes.at[rank].out_since)
        agreement->lookahead = 0;
    agreement->window += step.count;
    agreement->is_unsettled |= step.is_unsettled;
    agreement->asked = NO_RANK;
    agreement->passed = 0;
}

void agreement_leave_out(struct agreement *agreement, rank_t rank)
{
    agreement->is_unsettled |= !agreement->votes.at[rank].out_since;
    votes_record(&agreement->votes, rank, 0, agreement->round);
}

void agreement_fail_excluded(struct agreement *agreement)
{
    agreement->status =
        log_failure(UCC_ERR_IO_ERROR, "the other survivors could not reach rank %u, and went on without it",
                    agreement->parent->rank);
}

/* Of those that were not out before `round`. Returns its neighbours, by their ranks in the parent. */
static struct neighbours form_child(struct agreement *agreement, uint32_t round)
{
    struct team *parent = agreement->parent, *child = agreement->child;
    child->size = 0;
    for (rank_t rank = 0; rank < parent->size; rank++) {
        struct vote vote = agreement->votes.at[rank];
        bool is_out = vote.out_since && vote.out_since <= round;
        if (is_shrink(agreement))
            parent->blamed[rank] = is_out;
        if (is_out)
            continue;
        if (rank == parent->rank)
            child->rank = child->size;
        child->peers[child->size] = parent->peers[rank];
        child->pair_names[child->size++] = vote.serial;
    }
    agreement->status = UCC_OK;
    struct neighbours neighbours = neighbours_of(child->rank, child->size);
    for (unsigned i = 0; i < neighbours.count; i++)
        neighbours.ranks[i] = team_rank_of(parent, child->peers[neighbours.ranks[i]]);
    return neighbours;
}

/* A rank that has finished answers nobody, so it first passes the result on. */
static void conclude_shrink(struct agreement *agreement, uint32_t round)
{
    struct neighbours neighbours = form_child(agreement, round);
    for (unsigned i = 0; i < neighbours.count; i++)
        send_step(agreement, neighbours.ranks[i], NOTICE_DECISION, (struct agreement_step){.round = round});
    tombstones_add(agreement->parent, END_SHRUNK, 0);
}

static void release_neighbours(const struct agreement *agreement)
{
    team_notify_neighbours(agreement->parent,
                           &(union control){.kind = NOTICE_DECISION, .step.agreement = agreement->number});
}

static void conclude_split(struct agreement *agreement)
{
    const struct team *parent = agreement->parent;
    struct neighbours in_child = form_child(agreement, 1), in_parent = neighbours_of(parent->rank, parent->size);
    if (!needs_relays(agreement))
        return;
    struct neighbours askers = {0};
    for (unsigned i = 0; i < in_parent.count; i++) {
        if (!agreement->votes.at[in_parent.ranks[i]].out_since && !neighbours_hold(&in_child, in_parent.ranks[i]))
            askers.ranks[askers.count++] = in_parent.ranks[i];
    }
    votes_send(&agreement->votes, parent, agreement->number, 0, parent->size, &in_child);
    votes_send(&agreement->votes, parent, agreement->number, 0, parent->size, &askers);
    release_neighbours(agreement);
}

/* Returns whether the round is over. */
static bool widen(struct agreement *agreement)
{
    const struct votes *votes = &agreement->votes;
    for (; agreement->window < votes->size; agreement->window++) {
        rank_t source = member_after(agreement, agreement->window);
        if (is_shrink(agreement) ? !votes->at[source].out_since
                                 : !vote_is_heard(votes, source) || wanted_count(agreement) > 1) {
            if (agreement->asked != source)
                agreement_ask_source(agreement);
            break;
        }
        agreement->passed += is_shrink(agreement);
    }
    answer_pending(agreement);
    return agreement->window == votes->size;
}

static void advance_shrink(struct agreement *agreement)
{
    while (widen(agreement)) {
        if (!agreement->is_unsettled) {
            conclude_shrink(agreement, agreement->round);
            return;
        }
        agreement->round++;
        agreement->window = 1;
        agreement->passed = 0;
        agreement->is_unsettled = false;
        agreement->asked = NO_RANK;
    }
}

/* Frees that of a rank that stays out, once nobody needs its vote. */
static void advance(struct agreement *agreement)
{
    const struct votes *votes = &agreement->votes;
    if (!agreement->has_joined || agreement->status != UCC_INPROGRESS)
        return;
    if ((is_shrink(agreement) || agreement->child) && votes->at[agreement->parent->rank].out_since) {
        agreement_fail_excluded(agreement);
    } else if (is_shrink(agreement)) {
        advance_shrink(agreement);
    } else if (agreement->child && votes->heard == votes->size) {
        conclude_split(agreement);
    } else if (votes->out == votes->size) {
        release_neighbours(agreement);
        agreement_free(agreement);
    } else if (needs_relays(agreement)) {
        widen(agreement);
    }
}

/* Returns whether the agreement is still there. A decision counts only from a member that this rank has not left
 * out: then no survivor can come to another one. */
static bool take_decision(struct agreement *agreement, rank_t rank, uint32_t round)
{
    if (!is_shrink(agreement) && owes_vote(agreement)) {
        release_neighbours(agreement);
        agreement_free(agreement);
        return false;
    }
    if (is_shrink(agreement) && round && round <= agreement->round && !agreement->votes.at[rank].out_since)
        conclude_shrink(agreement, round);
    return true;
}

void agreement_heard(struct team *parent, rank_t rank, const union control *control)
{
    bool is_tombstone = control->kind == NOTICE_ENDED;
    uint64_t number = control->kind == NOTICE_VOTES ? control->votes.agreement : control->step.agreement;
    struct agreement *agreement =
        find_agreement(parent, is_tombstone && control->value != END_STAYED_OUT ? AGREEMENT_OF_SHRINK : number);
    if (!agreement || agreement->status != UCC_INPROGRESS)
        return;
    if (rank == agreement->asked && !is_tombstone)
        agreement->heard_at = clock_coarse();
    rank_t out = agreement->votes.out;
    switch (control->kind) {
    case NOTICE_VOTES: votes_unpack(&agreement->votes, &control->votes, agreement->round); break;
    case NOTICE_ASK: take_ask(agreement, rank, control->step); break;
    case NOTICE_WINDOW: take_window(agreement, rank, control->step); break;
    case NOTICE_DECISION:
        if (!take_decision(agreement, rank, control->step.round))
            return;
        break;
    default:
        if (control->value != END_SHRUNK)
            agreement_leave_out(agreement, rank);
        else if (isinf(agreement->give_up_at))
            agreement->give_up_at = clock_coarse() + time_to_hear_decision;
    }
    agreement->is_unsettled |= agreement->votes.out != out;
    /* Others wait for this rank, whose application may not be testing the team, or may have none to test. */
    if (control->kind == NOTICE_ASK && agreement->has_joined)
        agreement_watch(agreement);
    advance(agreement);
}

static void tell_all(const struct team *parent, uint64_t number, uint32_t serial)
{
    for (rank_t rank = 0; rank < parent->size; rank++)
        vote_send(parent, number, serial, rank);
}

/* This rank will not relay any more. */
static void withdraw(struct agreement *agreement)
{
    const struct team *parent = agreement->parent;
    if (agreement->status == UCC_OK)
        return;
    if (is_shrink(agreement)) {
        tombstones_add(parent, END_DESTROYED, 0);
        list_for_each_item (struct pending_ask, ask, &agreement->asks, link)
            vote_send(parent, agreement->number, 0, ask->rank);
    } else if (agreement->has_joined && needs_relays(agreement) && parent->status == UCC_OK) {
        tell_all(parent, agreement->number, agreement->votes.at[parent->rank].serial);
    }
}

void agreements_announce(struct team *team)
{
    list_for_each_item (struct agreement, agreement, &team->agreements, link) {
        if (owes_vote(agreement)) {
            withdraw(agreement);
            agreement_free(agreement);
        }
    }
}

void agreements_release(struct team *team)
{
    if (team->agreement && team->agreement->parent)
        withdraw(team->agreement);
    if (team->agreement)
        agreement_free(team->agreement);
    list_for_each_item (struct agreement, agreement, &team->agreements, link) {
        withdraw(agreement);
        if (agreement->child) {
            list_remove(&agreement->link);
            agreement->parent = NULL;
        } else {
            agreement_free(agreement);
        }
    }
}

ucc_status_t agreement_test(struct agreement *agreement)
{
    const struct team *parent = agreement->parent;
    if (!parent)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_team_create_test: the parent team was destroyed too early");
    if (agreement->status == UCC_INPROGRESS)
        agreement_watch(agreement);
    advance(agreement);
    ucc_status_t status = agreement->status; // NOLINT(clang-analyzer-unix.Malloc): one with a child is not freed
    if (status == UCC_INPROGRESS)
        return is_shrink(agreement) || parent->status == UCC_OK ? status : parent->status;
    withdraw(agreement);
    agreement_free(agreement);
    return status;
}

ucc_status_t agreement_join(struct team *parent, uint64_t number, struct team *child)
{
    struct agreement *agreement = find_agreement(parent, number);
    if (!agreement || (!child && (is_shrink(agreement) || !needs_relays(agreement)))) {
        /* After a local failure the others go on without this rank. */
        tell_all(parent, number, 0);
        if (agreement)
            agreement_free(agreement);
        return agreement ? UCC_OK : UCC_ERR_NO_MEMORY;
    }
    uint32_t serial = child ? child->serial : 0;
    struct neighbours neighbours = neighbours_of(parent->rank, parent->size);
    for (unsigned i = 0; i < neighbours.count; i++)
        vote_send(parent, number, serial, neighbours.ranks[i]);
    votes_record(&agreement->votes, parent->rank, serial, 0);
    agreement->has_joined = true;
    agreement->child = child;
    agreement->asked_at = clock_coarse();
    if (child) {
        child->agreement = agreement;
    } else {
        atomic_fetch_add(&parent->context->owed_votes, 1);
        tombstones_add(parent, END_STAYED_OUT, number);
    }
    advance(agreement);
    return UCC_OK;
}
