/* What a team promises of the bits of its reductions. */
#include "entry/context.h"
#include "exec/accumulator.h"
#include "request/cached_args.h"
#include "util/log.h"

ucc_status_t tutti_team_set_reproducible(ucc_team_h team, tutti_reproducible_t reproducible)
{
    struct team *self = team_of(team);
    if (!self || self->state != TEAM_READY)
        return log_failure(UCC_ERR_INVALID_PARAM, "%s: the team is %s", __func__, self ? "not ready" : "NULL");
    if ((unsigned)reproducible > TUTTI_REPRODUCIBLE_EXACT)
        return log_failure(UCC_ERR_INVALID_PARAM, "%s: unknown value %d", __func__, (int)reproducible);
    context_lock(self->context);
    self->reproducible = reproducible;
    self->is_reproducible_given = true;
    cached_args_release(self);
    context_unlock(self->context);
    return UCC_OK;
}

tutti_reproducible_t tutti_team_reproducible(ucc_team_h team)
{
    return team ? team_of(team)->reproducible : TUTTI_REPRODUCIBLE_NO;
}

uint64_t tutti_exact_slow_count(void)
{
    return accumulators_rounded();
}
