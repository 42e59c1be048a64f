/* Runs the plans of a task over a link, a few segments at a time. Only completions drive it. */
#ifndef TUTTI_PLAN_EXECUTOR_H
#define TUTTI_PLAN_EXECUTOR_H

#include "plan/link.h"

/* Segment s runs in lane s % PLAN_LANES, after the earlier segments of that lane and regardless of all others. */
enum { PLAN_LANES = 4 };

/* The three calls of struct algorithm, for a task whose algorithm is part of a struct recipe. `cache` is the
 * group's: see plan/cache.h. */
ucc_status_t executor_start(struct task *task, const struct link *link, void **cache);
ucc_status_t executor_cancel(struct task *task);
void executor_visit_awaited(struct task *task, peer_visitor visit, void *argument);

#endif
