/* Makes a team out of another, by notices, so that it needs no collective: the parent may have failed, and a rank
 * that stays out has nothing to wait for. The votes go round in an allgather on the circulant graph. */
#ifndef TUTTI_TEAM_AGREEMENT_H
#define TUTTI_TEAM_AGREEMENT_H

#include "team/notice.h"

/* The splits of a team are numbered from 0. */
#define AGREEMENT_OF_SHRINK UINT64_MAX

struct agreement;

/* Without a child this rank stays out. */
ucc_status_t agreement_join(struct team *parent, uint64_t number, struct team *child);

/* May bring notices. After UCC_OK the child has its members and names. */
ucc_status_t agreement_test(struct agreement *agreement);

void agreement_heard(struct team *parent, rank_t rank, const union control *control);

/* Tells all members of the splits that this rank has stayed out of, and has not seen to end. */
void agreements_announce(struct team *team);

/* For a team that ends, as a parent and as a child. */
void agreements_release(struct team *team);

#endif
