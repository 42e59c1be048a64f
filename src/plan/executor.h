/* Runs the plans of a task, a window of segments at a time. Only completions drive it. Segment s runs after segment
 * s - window, and regardless of all others. */
#ifndef TUTTI_PLAN_EXECUTOR_H
#define TUTTI_PLAN_EXECUTOR_H

#include "plan/task.h"

enum { WIDEST_WINDOW = 16 };

/* The three calls of struct algorithm. */
ucc_status_t executor_start(struct task *task) EXPORTED(executor_start);
ucc_status_t executor_cancel(struct task *task) EXPORTED(executor_cancel);
void executor_visit_awaited(struct task *task, peer_visitor visit, void *argument) EXPORTED(executor_visit_awaited);

/* As task_visit_awaited, for any task, but without the transfers that only wait for their bytes to leave. */
void executor_visit_needed(struct task *task, peer_visitor visit, void *argument);

/* The task of which this one is a sub-task at any depth, or else itself. */
const struct task *executor_outermost(const struct task *task);

#endif
