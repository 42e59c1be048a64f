/* UCC's one-sided alltoallv, in which a dst displacement says where this rank's block goes in that peer's buffer, and
 * the dst counts mean nothing. The ranks tell each other those places, and then run an ordinary alltoallv. */
#ifndef TUTTI_CORE_ONESIDED_H
#define TUTTI_CORE_ONESIDED_H

#include "core/task.h"

/* Whether UCC would run these arguments, which have a work buffer, so. */
bool onesided_applies(const struct group *group, const ucc_coll_args_t *args, uint64_t flags);

/* The task's dst_blocks are those at the peers. */
extern const struct algorithm onesided_algorithm;

#endif
