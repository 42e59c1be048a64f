/* The steps that involve no peer. */
#ifndef TUTTI_PLAN_OPERANDS_H
#define TUTTI_PLAN_OPERANDS_H

#include "plan/plan.h"

static inline struct buffer step_buffer(const struct step *step, const struct buffer spaces[SPACES])
{
    return buffer_at(spaces[step->space], step->offset);
}

/* Runs any such step, and returns the next. NULL when it has failed the task. */
const struct step *step_run_local(struct task *task, const struct step *step, const struct buffer spaces[SPACES]);

/* Whether the step allows the scratch to be in device memory. */
bool step_runs_on_device(const struct task *task, const struct step *step);

#endif
