/* Who takes part in a split or a shrink, as far as one rank has heard. */
#ifndef TUTTI_TEAM_VOTES_H
#define TUTTI_TEAM_VOTES_H

#include "team/neighbours.h"
#include "team/notice.h"

struct vote {
    uint32_t serial;    /* of the member's new team; 0 if it has never been heard to have one */
    uint32_t out_since; /* 0 unless it is left out, and else 1 + the round in which that was learnt */
};

/* A vote only goes from unheard to in, and from either to out. */
struct votes {
    rank_t size, heard, out;
    uint64_t out_hash; /* of the set of those that are out */
    struct vote *at;
};

static inline bool vote_is_heard(const struct votes *votes, rank_t rank)
{
    return votes->at[rank].serial || votes->at[rank].out_since;
}

/* A serial number of 0 leaves the member out. */
void votes_record(struct votes *votes, rank_t rank, uint32_t serial, uint32_t round);
void votes_unpack(struct votes *votes, const struct packed_votes *packed, uint32_t round);

/* Sends `count` votes, which must have been heard, from `first` on and round the end. */
void votes_send(const struct votes *votes, const struct team *team, uint64_t agreement, rank_t first, rank_t count,
                const struct neighbours *to);

void vote_send(const struct team *team, uint64_t agreement, uint32_t serial, rank_t to); /* this rank's own */

#endif
