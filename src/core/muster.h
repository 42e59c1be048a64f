/* Makes a team out of another, by notices, so that it needs no collective: the parent may have failed, and a rank
 * that stays out has nothing to wait for. Each rank sends one notice to every other. */
#ifndef TUTTI_CORE_MUSTER_H
#define TUTTI_CORE_MUSTER_H

#include "core/notice.h"

/* The splits of a team are numbered from 0. */
#define MUSTER_OF_SHRINK UINT64_MAX

void muster_heard(struct team *parent, rank_t rank, const union control *control);

/* For a team that ends, as a parent and as a child. */
void musters_release(struct team *team);

#endif
