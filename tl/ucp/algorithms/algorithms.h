/* The algorithms of tl/ucp, and the choice among them. */
#ifndef TUTTI_TL_UCP_ALGORITHMS_H
#define TUTTI_TL_UCP_ALGORITHMS_H

#include "core/tl.h"
#include "plan/link.h"

/* The wire protocol, over which they all run. */
extern const struct link ucp_link;

/* TL_UCP_TUNE and the figures of the cost model. */
extern const struct setting_table ucp_algorithm_setting_table;
size_t ucp_device_bytes(const struct config *config);

/* For struct tl. The plans of a group live in group->tl_state[TL_UCP]. */
const struct algorithm *ucp_algorithm_at(enum coll_kind kind, unsigned index);
int ucp_offer(const struct shape *shape, const struct config *config, struct choice *choice);
bool ucp_wanted(const struct config *config);
void ucp_forget_group(struct group *group);

#endif
