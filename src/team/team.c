/* A team's life once its members are known. */
#include "team/team.h"

#include "team/agreement.h"
#include "team/context.h"
#include "team/fabric_setup.h"
#include "util/log.h"
#include "util/shared_table.h"

#include <stdarg.h>
#include <stdlib.h>

ucc_status_t team_init(struct team *team, struct ucc_context *context, rank_t size)
{
    team->context = context;
    team->size = size;
    team->culprit = NO_RANK;
    team->ordering = UCC_COLLECTIVE_INIT_ORDERED;
    team->outstanding_colls = UINT64_MAX;
    list_init(&team->same_id);
    list_init(&team->in_failing);
    list_init(&team->agreements);
    team->peers = shared_table_new(size * sizeof *team->peers);
    team->pair_names = shared_table_new(size * sizeof *team->pair_names);
    if (!team->peers || !team->pair_names)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory for a team of %u ranks", size);
    ucc_status_t status = team_table_add(&context->team_table, team);
    if (status != UCC_OK)
        return log_failure(status, "no room for another team in this context");
    list_append(&context->teams, &team->in_context);
    return UCC_OK;
}

void team_free(struct team *team)
{
    shared_table_release(team->peers);
    shared_table_release(team->pair_names);
    free(team);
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
    /* Splits and shrinks keep the order. */
    rank_t low = 0;
    for (rank_t span = team->size; span > 1; span -= span / 2)
        low += team->peers[low + span / 2] <= peer ? span / 2 : 0;
    if (team->peers[low] == peer)
        return low;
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
    const uint64_t *hashes = team->fabric->settings_hashes;
    for (rank_t rank = 1; hashes && rank < team->size; rank++) {
        if (hashes[team->peers[rank]] != hashes[team->peers[0]])
            return log_failure(UCC_ERR_INVALID_PARAM,
                               "ranks 0 and %u of the team differ in settings that choose algorithms, such as UCC_TLS "
                               "or UCC_TL_UCP_TUNE; compare the output of ucc_info -c for both",
                               rank);
    }
    return UCC_OK;
}

static struct group *create_whole_group(struct team *team, const struct failure_hooks *hooks, unsigned usable)
{
    struct ucc_context *context = team->context;
    struct fabric *fabric = team->fabric;
    usable |= context->outside_components;
    for (unsigned left = usable & ~fabric->started; left; left &= left - 1)
        usable &= ~((unsigned)(components[__builtin_ctz(left)]->tl != NULL) << __builtin_ctz(left));
    struct group model = {team,
                          fabric,
                          fabric->sites,
                          fabric->host_count,
                          usable,
                          &context->pool,
                          team_config(team),
                          &team->status,
                          &context->finished,
                          hooks,
                          fabric->id,
                          team->accepts_short};
    return team_create_group(&model, (struct active_range){0, 1, team->size});
}

ucc_status_t team_open(struct team *team, const struct failure_hooks *hooks,
                       unsigned (*allowed)(const struct config *config))
{
    TRY(check_settings_agree(team));
    team->peers = shared_table_seal(team->peers, team->size * sizeof *team->peers);
    team->pair_names = shared_table_seal(team->pair_names, team->size * sizeof *team->pair_names);
    struct group *group = create_whole_group(team, hooks, allowed(team_config(team)));
    ucc_status_t status =
        group ? config_for_team(team->context->config, &group->shape.traits, &team->own_config) : UCC_OK;
    /* The sections that apply may change which components it has. */
    if (group && (status != UCC_OK || team->own_config)) {
        group_destroy(group);
        TRY(status);
        group = create_whole_group(team, hooks, allowed(team_config(team)));
    }
    if (!group)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory for a team of %u ranks", team->size);
    team->group = group;
    team->members_hash = team_hash_members(team);
    team->state = TEAM_READY;
    return UCC_OK;
}

void team_close(struct team *team)
{
    if (team->state == TEAM_READY && !team->shrunk)
        tombstones_add(team, END_DESTROYED, 0);
    oob_setup_release(team);
    agreements_release(team);
    team_forget_active_sets(team);
    if (team->group)
        group_destroy(team->group);
    team->group = NULL;
    team->state = TEAM_DESTROYED;
    atomic_store_explicit(&team->troubled, true, memory_order_relaxed);
    list_remove(&team->in_failing);
    team_table_remove(&team->context->team_table, team);
    if (team->fabric) {
        fabric_purge(team->fabric);
        fabric_release_if_private(team->fabric);
    }
    config_release(team->own_config);
    free(team->eps);
    free(team->mem_params.segments);
}

void team_fail(struct team *team, ucc_status_t status, const char *format, ...)
{
    if (team->status != UCC_OK)
        return;
    va_list values;
    va_start(values, format);
    (void)vsnprintf(team->failure, sizeof team->failure, format, values);
    va_end(values);
    team->status = status;
    atomic_store_explicit(&team->troubled, true, memory_order_relaxed);
    list_append(&team->context->failing, &team->in_failing);
    log_message(team->has_withdrawn ? LOG_INFO : LOG_ERROR, "team %u has failed on rank %u: %s", team_number(team),
                team->rank, team->failure);
}

void team_fail_loss(struct team *team, rank_t rank, const char *activity)
{
    if (team->status == UCC_OK)
        team->culprit = rank;
    if (rank < team->size)
        team->blamed[rank] = true;
    team_fail(team, UCC_ERR_IO_ERROR, "rank %u on host %s has died, exited or become unreachable, and %s needs it",
              rank, fabric_host_name(team->fabric, team->peers[rank]), activity);
}
