/* What the ranks' networks have in common: a path that joins them all, and its cost. */
#ifndef TUTTI_TL_UCP_NETWORK_H
#define TUTTI_TL_UCP_NETWORK_H

#include "plan/component.h"
#include "tl/ucp/wire.h"

struct network {
    uint32_t keys[PATH_KINDS]; /* a path joins the ranks whose keys for it are equal and not 0 */
    struct link_cost cost;
};

struct network network_describe(const struct wire_network *found);

/* Narrows `common` to what also holds for `theirs`: the paths of both, and the worse figures. */
void network_merge(struct network *common, const struct network *theirs);

/* Logs the costs, or fails with a message if no path is left. */
ucc_status_t network_conclude(const struct network *common, const struct wire_network *found, rank_t rank);

#endif
