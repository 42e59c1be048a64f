/* A team's life once its members are known. */
#include "core/team.h"

#include "core/context.h"
#include "core/fabric_setup.h"
#include "core/failure.h"
#include "core/journal.h"
#include "core/muster.h"
#include "core/recipe.h"
#include "core/watchdog.h"
#include "util/log.h"

#include <stdlib.h>

ucc_status_t team_new(struct ucc_context *context, rank_t size, struct team **result)
{
    struct team *team = calloc(1, sizeof *team + size * (2 * sizeof(uint32_t) + 3));
    if (!team)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory for a team of %u ranks", size);
    team->context = context;
    team->size = size;
    team->peers = (rank_t *)(team + 1);
    team->pair_names = team->peers + size;
    team->blamed = (bool *)(team->pair_names + size);
    team->to_probe = team->blamed + size;
    team->roll = (uint8_t *)(team->to_probe + size);
    team->culprit = team->last_word.rank = NO_RANK;
    team->ordering = UCC_COLLECTIVE_INIT_ORDERED;
    team->outstanding_colls = UINT64_MAX;
    list_init(&team->running);
    list_init(&team->same_id);
    list_init(&team->in_failing);
    list_init(&team->musters);
    ucc_status_t status = roster_add(&context->roster, team);
    if (status != UCC_OK) {
        free(team);
        return log_failure(status, "no room for another team in this context");
    }
    list_append(&context->teams, &team->in_context);
    *result = team;
    return UCC_OK;
}

ucc_status_t team_new_child(const struct team *parent, struct team **result)
{
    ucc_status_t status = team_new(parent->context, parent->size, result);
    if (status == UCC_OK) {
        (*result)->fabric = parent->fabric;
        (*result)->ordering = parent->ordering;
        (*result)->outstanding_colls = parent->outstanding_colls;
        (*result)->sync_type = parent->sync_type;
    }
    return status;
}

const struct config *team_config(const struct team *team)
{
    return team->own_config ? team->own_config : team->context->config;
}

rank_t team_rank_of(const struct team *team, rank_t peer)
{
    /* Most teams are evenly spaced. */
    int64_t stride = team->size > 1 ? (int64_t)team->peers[1] - team->peers[0] : 1;
    uint64_t guess = stride ? (uint64_t)(((int64_t)peer - team->peers[0]) / stride) : 0;
    if (guess < team->size && team->peers[guess] == peer)
        return (rank_t)guess;
    for (rank_t rank = 0; rank < team->size; rank++) {
        if (team->peers[rank] == peer)
            return rank;
    }
    return NO_RANK;
}

uint64_t team_hash_members(const struct team *team)
{
    uint64_t hash = team->size;
    for (rank_t rank = 0; rank < team->size; rank++)
        hash = hash_word(hash, team->peers[rank]);
    return hash;
}

uint32_t team_number(const struct team *team)
{
    return team->token ? (uint32_t)(team->token >> GENERATION_BITS) : team->pair_names[0];
}

static ucc_status_t check_settings_agree(const struct team *team)
{
    const struct peer *peers = team->fabric->peers;
    for (rank_t rank = 1; rank < team->size; rank++) {
        if (peers[team->peers[rank]].settings_hash != peers[team->peers[0]].settings_hash)
            return log_failure(UCC_ERR_INVALID_PARAM,
                               "ranks 0 and %u of the team differ in settings that choose algorithms, such as UCC_TLS "
                               "or UCC_TL_UCP_TUNE; compare the output of ucc_info -c for both",
                               rank);
    }
    return UCC_OK;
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

ucc_status_t team_open(struct team *team)
{
    ucc_status_t status = check_settings_agree(team);
    if (status != UCC_OK)
        return status;
    struct active_range all = {0, 1, team->size};
    struct group *group = team_create_group(team, all);
    if (group)
        status = config_for_team(team->context->config, &group->shape.traits, &team->own_config);
    /* The sections that apply may change which components it has. */
    if (group && (status != UCC_OK || team->own_config)) {
        group_destroy(group);
        group = status == UCC_OK ? team_create_group(team, all) : NULL;
    }
    if (!group)
        return status != UCC_OK ? status
                                : log_failure(UCC_ERR_NO_MEMORY, "no memory for a team of %u ranks", team->size);
    team->group = group;
    team->members_hash = team_hash_members(team);
    team->request_flags = request_flags_of(team);
    team->state = TEAM_READY;
    if (team->outstanding_colls != UINT64_MAX)
        request_reserve(team->context, team->outstanding_colls);
    journal_add_team(team->context->journal, team);
    notices_replay(team->fabric);
    return UCC_OK;
}

void team_free(struct team *team)
{
    list_remove(&team->in_context);
    free(team);
}

void team_close(struct team *team)
{
    struct ucc_context *context = team->context;
    if (team->state == TEAM_READY)
        bulletin_post(team, FATE_DESTROYED);
    introduction_release(team);
    musters_release(team);
    recipes_release(team);
    team_forget_active_sets(team);
    if (team->group)
        group_destroy(team->group);
    team->group = NULL;
    team->state = TEAM_DESTROYED;
    atomic_store_explicit(&team->troubled, true, memory_order_relaxed);
    list_remove(&team->in_failing);
    roster_remove(&context->roster, team);
    journal_remove_team(context->journal, team);
    if (team->fabric) {
        fabric_purge(team->fabric);
        fabric_release_if_private(team->fabric);
    }
    if (team->own_config)
        config_release(team->own_config);
    free(team->refused_tags);
    free(team->eps);
    free(team->mem_params.segments);
    if (!team->requests)
        team_free(team);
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
    else if (team->requests && client_is_mpi(&context->client))
        team->troubled = team->is_freed = true;
    else if (!list_empty(&team->running))
        status = log_failure(UCC_ERR_INVALID_PARAM, "ucc_team_destroy: a request of the team is still in progress");
    else
        team_close(team);
    context_unlock(context);
    return status;
}

static ucc_status_t list_endpoints(struct team *team)
{
    if (team->eps)
        return UCC_OK;
    team->eps = malloc(team->size * sizeof *team->eps);
    if (!team->eps)
        return log_failure(UCC_ERR_NO_MEMORY, "ucc_team_get_attr: no memory for the list of endpoints");
    for (rank_t rank = 0; rank < team->size; rank++)
        team->eps[rank] = rank;
    return UCC_OK;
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
    ucc_status_t status = list_endpoints(team);
    attr->eps = team->eps;
    context_unlock(team->context);
    return status;
}
