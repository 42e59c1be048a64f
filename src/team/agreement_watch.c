/* Finds out why a member does not answer in an agreement, and goes round it: it may be dead, have destroyed the team,
 * or have stayed out and be computing. */
#include "team/agreement_state.h"
#include "team/context.h"
#include "team/fabric_setup.h"
#include "util/clock.h"

static const double watch_interval = 0.05, inquiry_interval = 0.5, reminder_interval = 0.1;

/* How long a source may be silent. Going round one that is only slow costs connections, and nothing else. */
static const double patience_with_outsiders = 0.3, patience_with_members = 2;

/* A source that is no neighbour may have finished and left, with the result on its way by others. */
static const double time_for_last_word = 1;

enum { LOOKAHEAD_GROWTH = 8 };

static bool is_gone(const struct team *parent, rank_t rank)
{
    return parent->fabric->peers[parent->peers[rank]].state == PEER_GONE;
}

static void fail_split(struct agreement *agreement, rank_t rank)
{
    if (agreement->child)
        team_fail_loss(agreement->parent, rank, "ucc_team_create_from_parent");
}

/* A neighbour sends its vote unasked. */
static void watch_neighbours(struct agreement *agreement, bool inquires)
{
    struct team *parent = agreement->parent;
    struct neighbours neighbours = neighbours_of(parent->rank, parent->size);
    for (unsigned i = 0; i < neighbours.count; i++) {
        rank_t rank = neighbours.ranks[i];
        if (vote_is_heard(&agreement->votes, rank))
            continue;
        if (is_gone(parent, rank) && is_shrink(agreement))
            agreement_leave_out(agreement, rank);
        else if (is_gone(parent, rank))
            fail_split(agreement, rank);
        fabric_watch(parent->fabric, parent->peers[rank]);
        if (inquires && rank != agreement->asked)
            tombstones_ask(parent, rank, is_shrink(agreement) ? END_DESTROYED : END_ABORTED, 0);
    }
}

/* One at a time, a run of missing members would take as many round trips or time-outs. */
static void look_ahead(struct agreement *agreement, size_t count, bool inquires)
{
    struct team *parent = agreement->parent;
    count = min_size(count, wanted_count(agreement));
    for (rank_t i = 0; i < count; i++) {
        rank_t rank = member_after(agreement, agreement->window + i);
        if (is_shrink(agreement) && is_gone(parent, rank))
            agreement_leave_out(agreement, rank);
        if (is_shrink(agreement) ? agreement->votes.at[rank].out_since : vote_is_heard(&agreement->votes, rank))
            continue;
        fabric_watch(parent->fabric, parent->peers[rank]);
        if (inquires && is_shrink(agreement))
            tombstones_ask(parent, rank, !i && agreement->inquiries % 2 ? END_SHRUNK : END_DESTROYED, 0);
        else if (inquires && !i && agreement->inquiries % 2)
            tombstones_ask(parent, rank, END_ABORTED, 0);
        else if (inquires)
            tombstones_ask(parent, rank, END_STAYED_OUT, agreement->number);
    }
}

static void watch_shrinks_source(struct agreement *agreement, double now, bool inquires)
{
    const struct team *parent = agreement->parent;
    const struct fabric *fabric = parent->fabric;
    uint32_t host = fabric->sites[parent->peers[agreement->asked]].host;
    size_t count = 1;
    /* Dead members come in runs, and all of a host that is silent take as long to be found. */
    if (agreement->passed > 1)
        count = 2 * (size_t)agreement->passed;
    if (agreement->passed && now - agreement->asked_at > time_for_last_word &&
        !vote_is_heard(&agreement->votes, agreement->asked) &&
        fabric->sites[parent->peers[member_after(agreement, agreement->window - 1)]].host == host)
        count = max_size(count, fabric->hosts[host].ranks);
    look_ahead(agreement, count, inquires);
    if (now >= agreement->give_up_at)
        agreement_fail_excluded(agreement);
}

static bool is_silent(const struct agreement *agreement, double now)
{
    double patience = !agreement->votes.at[agreement->asked].out_since ? patience_with_members
                      : agreement->lookahead > 1                       ? 0
                                                                       : patience_with_outsiders;
    return is_gone(agreement->parent, agreement->asked) || now - agreement->heard_at >= patience;
}

static void watch_splits_source(struct agreement *agreement, double now, bool inquires)
{
    const struct votes *votes = &agreement->votes;
    if (!vote_is_heard(votes, agreement->asked)) {
        if (!is_gone(agreement->parent, agreement->asked))
            agreement->heard_at = now;
        else if (now - agreement->heard_at >= time_for_last_word)
            fail_split(agreement, agreement->asked);
        look_ahead(agreement, max_size(agreement->lookahead, 1), inquires);
    } else if (is_silent(agreement, now)) {
        rank_t goal = agreement->window + wanted_count(agreement);
        agreement->window++;
        while (agreement->lookahead && agreement->window < goal &&
               votes->at[member_after(agreement, agreement->window)].out_since)
            agreement->window++;
        agreement->lookahead =
            (rank_t)min_size(max_size(LOOKAHEAD_GROWTH * (size_t)agreement->lookahead, 1), votes->size);
        agreement->asked = NO_RANK;
    } else if (now >= agreement->next_reminder) {
        agreement->next_reminder = now + reminder_interval;
        agreement_ask_source(agreement);
    }
}

void agreement_watch(struct agreement *agreement)
{
    double now = clock_coarse();
    if (now < agreement->next_watch || !list_empty(&agreement->parent->context->notices))
        return;
    agreement->next_watch = now + watch_interval;
    bool inquires =
        now >= agreement->next_inquiry && (agreement->lookahead || now - agreement->asked_at >= watch_interval);
    watch_neighbours(agreement, inquires);
    if (agreement->asked != NO_RANK && agreement->window < agreement->votes.size &&
        agreement->asked == member_after(agreement, agreement->window))
        (is_shrink(agreement) ? watch_shrinks_source : watch_splits_source)(agreement, now, inquires);
    if (inquires) {
        agreement->next_inquiry = now + inquiry_interval;
        agreement->inquiries++;
    }
}
