/* The steps that all ways of making a team share, under the context's lock. Each logs its failure. */
#ifndef TUTTI_ENTRY_TEAM_H
#define TUTTI_ENTRY_TEAM_H

#include "entry/context.h"

/* A team in the making, with a serial number and room for `size` members. */
ucc_status_t team_new(struct ucc_context *context, rank_t size, struct team **result);

/* The last step, once it has its fabric, members and names. */
ucc_status_t team_make_ready(struct team *team);

#endif
