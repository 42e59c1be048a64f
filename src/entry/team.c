/* A team from its allocation to its end. */
#include "entry/context.h"

#include "health/failure.h"
#include "health/watchdog.h"
#include "request/request.h"
#include "team/agreement.h"
#include "util/log.h"

#include <stdlib.h>
#include <ucc/api/tutti.h>

ucc_status_t team_new(struct ucc_context *context, rank_t size, struct team **result)
{
    struct team_requests *whole = calloc(1, sizeof *whole + size * (size_t)3);
    if (!whole)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory for a team of %u ranks", size);
    struct team_health *health = &whole->health;
    struct team *team = &health->team;
    team->blamed = (bool *)(whole + 1);
    health->to_probe = team->blamed + size;
    health->arrivals = (uint8_t *)(health->to_probe + size);
    health->deserter = health->last_word.rank = health->stall.absentees.reporter = NO_RANK;
    list_init(&health->running);
    list_init(&health->held);
    ucc_status_t status = team_init(team, context, size);
    if (status == UCC_OK)
        *result = team;
    else
        team_free(team);
    return status;
}

static unsigned request_flags_of(const struct team *team)
{
    const struct lib_settings *lib = config_values(team_config(team), &lib_setting_table);
    const struct watchdog_settings *watchdog = config_values(team_config(team), &watchdog_setting_table);
    bool by_post = team->ordering == UCC_COLLECTIVE_POST_ORDERED || team->ordering == UCC_COLLECTIVE_INIT_UNORDERED;
    unsigned flags = (by_post ? REQUEST_NUMBERED_AT_POST : 0) | (watchdog->strict ? REQUEST_STRICT : 0);
    if (lib->coll_trace >= (team->rank == 0 ? LOG_INFO : LOG_DEBUG))
        flags |= REQUEST_TRACE_INIT;
    if (lib->coll_trace >= LOG_DEBUG && team->rank == 0)
        flags |= REQUEST_TRACE_ALL;
    return flags;
}

ucc_status_t team_make_ready(struct team *team)
{
    TRY(team_open(team, &team_failure_hooks, components_allowed));
    team_requests(team)->request_flags = request_flags_of(team);
    const struct lib_settings *lib = config_values(team_config(team), &lib_setting_table);
    team->reproducible = team->is_reproducible_given ? team->reproducible : lib->reproducible;
    team_health(team)->is_strict = team_requests(team)->request_flags & REQUEST_STRICT;
    if (team->outstanding_colls != UINT64_MAX)
        pool_reserve(&team->context->pool, sizeof(struct request), team->outstanding_colls);
    journal_add_team(team_journal(team), team);
    notices_replay(team->fabric);
    return UCC_OK;
}

static ucc_status_t test_agreement(struct team *team)
{
    context_poll(team->context);
    notices_read(team->context);
    return agreement_test(team->agreement);
}

ucc_status_t pucc_team_create_test(ucc_team_h handle)
{
    struct team *team = team_of(handle);
    if (!team)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_team_create_test: the team is NULL");
    if (team->state != TEAM_CREATING)
        return team->state == TEAM_NOT_CREATED ? team->status : UCC_OK;
    struct ucc_context *context = team->context;
    bool by_oob = team->oob_setup;
    ucc_status_t status = by_oob ? oob_setup_test(team) : UCC_OK;
    if (status == UCC_INPROGRESS)
        return status;
    context_lock(context);
    if (!by_oob)
        status = test_agreement(team);
    if (status == UCC_OK)
        status = team_make_ready(team);
    if (status < 0) {
        team->state = TEAM_NOT_CREATED;
        team->status = status;
    }
    failures_settle(context);
    if (status != UCC_INPROGRESS) {
        context_unlock(context);
        return status;
    }
    bool crowded = context->crowded;
    context_unlock_unchanged(context);
    context_idle(crowded, team, 0);
    return status;
}

static ucc_status_t make_child(struct team *parent, uint64_t number, bool included, ucc_team_h *result)
{
    struct team *child = NULL;
    ucc_status_t made = included ? team_new(parent->context, parent->size, &child) : UCC_OK;
    ucc_status_t joined = agreement_join(parent, number, child);
    failures_settle(parent->context);
    if (child && joined != UCC_OK) {
        team_release(child);
        child = NULL;
    } else if (child) {
        child->fabric = parent->fabric;
        team_set_manner(child, team_manner(parent));
    }
    *result = (ucc_team_h)child;
    return made != UCC_OK ? made : joined;
}

static ucc_status_t check_parent(const struct team *parent, const ucc_team_h *result, const char *function)
{
    if (!parent || parent->state != TEAM_READY)
        return log_failure(UCC_ERR_INVALID_PARAM, "%s: the team is %s", function, parent ? "not ready" : "NULL");
    return result ? UCC_OK : log_failure(UCC_ERR_INVALID_PARAM, "%s: the place for the new team is NULL", function);
}

ucc_status_t pucc_team_create_from_parent(uint64_t my_ep, uint32_t included, ucc_team_h handle, ucc_team_h *result)
{
    (void)my_ep;
    struct team *parent = team_of(handle);
    TRY(check_parent(parent, result, "ucc_team_create_from_parent"));
    context_lock(parent->context);
    ucc_status_t status = make_child(parent, parent->splits, included, result);
    parent->splits++;
    context_unlock(parent->context);
    return status;
}

ucc_status_t tutti_team_shrink(ucc_team_h team, ucc_team_h *survivors)
{
    struct team *parent = team_of(team);
    ucc_status_t status = check_parent(parent, survivors, "tutti_team_shrink");
    if (status != UCC_OK)
        return status;
    context_lock(parent->context);
    if (parent->shrunk) {
        status = log_failure(UCC_ERR_INVALID_PARAM, "tutti_team_shrink: the team has already been shrunk");
    } else {
        team_fail(parent, UCC_ERR_NO_RESOURCE, "rank %u aborted it, to shrink it", parent->rank);
        failures_settle(parent->context);
        status = make_child(parent, AGREEMENT_OF_SHRINK, true, survivors);
        parent->shrunk = true;
    }
    context_unlock(parent->context);
    return status;
}

ucc_status_t pucc_team_destroy(ucc_team_h handle)
{
    struct team *team = team_of(handle);
    if (!team)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_team_destroy: the team is NULL");
    struct ucc_context *context = team->context;
    if (context_is_inherited(context))
        return UCC_OK;
    ucc_status_t status = UCC_OK;
    context_lock(context);
    failures_settle(context);
    if (team->state == TEAM_DESTROYED)
        status = log_failure(UCC_ERR_INVALID_PARAM, "ucc_team_destroy: the team has already been destroyed");
    else if (team_health(team)->requests && client_is_mpi(context_client(context)))
        team->troubled = team_requests(team)->is_freed = true;
    else if (!list_empty(&team_health(team)->running))
        status = log_failure(UCC_ERR_INVALID_PARAM, "ucc_team_destroy: a request of the team is still in progress");
    else
        team_release(team);
    context_unlock(context);
    return status;
}

ucc_status_t pucc_team_get_attr(ucc_team_h handle, ucc_team_attr_t *attr)
{
    struct team *team = team_of(handle);
    if (!team || !attr)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_team_get_attr: %s is NULL", team ? "attr" : "the team");
    if (team->state != TEAM_READY)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_team_get_attr: the team is not ready");
    if (attr->mask & UCC_TEAM_ATTR_FIELD_POST_ORDERING)
        attr->ordering = team->ordering;
    if (attr->mask & UCC_TEAM_ATTR_FIELD_OUTSTANDING_CALLS)
        attr->outstanding_colls = team->outstanding_colls;
    if (attr->mask & UCC_TEAM_ATTR_FIELD_EP)
        attr->ep = team->ep_range == UCC_COLLECTIVE_EP_RANGE_CONTIG ? team->rank : team->ep;
    if (attr->mask & UCC_TEAM_ATTR_FIELD_EP_RANGE)
        attr->ep_range = team->ep_range;
    if (attr->mask & UCC_TEAM_ATTR_FIELD_SYNC_TYPE)
        attr->sync_type = team->sync_type;
    if (attr->mask & UCC_TEAM_ATTR_FIELD_MEM_PARAMS)
        attr->mem_params = team->mem_params;
    if (attr->mask & UCC_TEAM_ATTR_FIELD_SIZE)
        attr->size = team->size;
    if (!(attr->mask & UCC_TEAM_ATTR_FIELD_EPS))
        return UCC_OK;
    context_lock(team->context);
    if (!team->eps && (team->eps = malloc(team->size * sizeof *team->eps))) {
        for (rank_t rank = 0; rank < team->size; rank++)
            team->eps[rank] = rank;
    }
    attr->eps = team->eps;
    context_unlock(team->context);
    return attr->eps ? UCC_OK
                     : log_failure(UCC_ERR_NO_MEMORY, "ucc_team_get_attr: no memory for the list of endpoints");
}

int tutti_team_uses_messenger(ucc_team_h team)
{
    const struct group *group = team ? team_of(team)->group : NULL;
    return group && group->size > 1 && group->fabric->uses_messenger && !group->shape.shares_memory;
}
