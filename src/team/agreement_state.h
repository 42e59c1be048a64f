/* What the files of an agreement share. docs/internals/teams.md has the protocol. */
#ifndef TUTTI_TEAM_AGREEMENT_STATE_H
#define TUTTI_TEAM_AGREEMENT_STATE_H

#include "team/agreement.h"
#include "team/team.h"
#include "team/votes.h"

struct pending_ask {
    struct list link;
    rank_t rank;
    struct agreement_step step;
};

struct agreement {
    struct list link;
    uint64_t number;
    struct team *parent; /* NULL once that has been destroyed */
    struct team *child;  /* NULL until this rank takes part, and for one that stays out */
    bool has_joined;
    ucc_status_t status;
    struct votes votes;

    /* In each round a rank covers ever more members, from itself on. The first one past them is its source. */
    uint32_t round;
    rank_t window;
    bool is_unsettled; /* the votes have changed in this round, or differ among those covered */
    rank_t asked;      /* the source, or NO_RANK */
    struct list asks;

    /* For agreement_watch.c. */
    double asked_at, heard_at; /* the source: when it became that, and when it last spoke */
    double next_watch, next_inquiry, next_reminder;
    double give_up_at;
    unsigned inquiries;
    rank_t passed;    /* sources in a row that did not answer */
    rank_t lookahead; /* 0 while those that are left out are taken to relay */
};

static inline bool is_shrink(const struct agreement *agreement)
{
    return agreement->number == AGREEMENT_OF_SHRINK;
}

/* Else all tell all, and that is the whole protocol. */
static inline bool needs_relays(const struct agreement *agreement)
{
    return is_shrink(agreement) || agreement->votes.size > MESH_RANKS;
}

static inline rank_t member_after(const struct agreement *agreement, rank_t distance)
{
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no team is empty
    return (agreement->parent->rank + distance) % agreement->votes.size;
}

/* How many members it wants to hear of from its source. */
static inline rank_t wanted_count(const struct agreement *agreement)
{
    return skip_beyond(agreement->window, agreement->votes.size) - agreement->window;
}

void agreement_ask_source(struct agreement *agreement);
void agreement_leave_out(struct agreement *agreement, rank_t rank);
void agreement_fail_excluded(struct agreement *agreement);

/* Looks after the members that it waits for. Only with no notice unread, which might be a last word. */
void agreement_watch(struct agreement *agreement);

#endif
