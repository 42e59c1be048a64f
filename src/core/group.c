#include "core/group.h"

#include "core/cl.h"
#include "core/context.h"
#include "core/team.h"
#include "util/hash.h"
#include "util/log.h"

#include <inttypes.h>

struct active_set {
    uint64_t set;
    struct group *group;
    UT_hash_handle hh;
};

enum { COUNTED_SOCKETS = 8 }; /* any more are counted together with these */

static bool measure(struct group *group)
{
    const struct fabric *fabric = group->fabric;
    struct {
        rank_t ranks, on_socket[COUNTED_SOCKETS];
    } *hosts = calloc(fabric->host_count, sizeof *hosts);
    if (!hosts)
        return false;
    struct team_traits traits = {.size = group->size};
    for (rank_t rank = 0; rank < group->size; rank++) {
        const struct peer *peer = &fabric->peers[group->members[rank].peer];
        rank_t on_host = ++hosts[peer->host].ranks;
        rank_t on_socket = ++hosts[peer->host].on_socket[peer->placement.socket % COUNTED_SOCKETS];
        traits.hosts += on_host == 1;
        traits.ranks_per_host = (rank_t)max_size(traits.ranks_per_host, on_host);
        traits.ranks_per_socket = (rank_t)max_size(traits.ranks_per_socket, on_socket);
    }
    free(hosts);
    group->traits = traits;
    return true;
}

static unsigned find_transports(const struct group *group)
{
    if (group->size == 1)
        return 1U << TL_SELF;
    unsigned transports = 0;
    for (enum tl_id id = 0; id < TL_COUNT; id++) {
        rank_t rank = 1;
        while (group->fabric->tl_state[id] && rank < group->size &&
               all_tls[id]->reaches(group->fabric, group->members[0].peer, group->members[rank].peer))
            rank++;
        transports |= (unsigned)(rank == group->size) << id;
    }
    return transports;
}

struct group *group_create(struct team *team, const rank_t *team_ranks, rank_t size)
{
    struct group *group = calloc(1, sizeof *group + size * sizeof group->members[0]);
    if (!group)
        return NULL;
    group->team = team;
    group->fabric = team->fabric;
    group->pool = &team->context->pool;
    group->size = size;
    group->members_hash = team->fabric->id;
    for (rank_t rank = 0; rank < size; rank++) {
        rank_t team_rank = team_ranks ? team_ranks[rank] : rank;
        group->members[rank] = (struct member){team_rank, team->peers[team_rank]};
        group->members_hash = hash_word(group->members_hash, team->peers[team_rank] + 1);
        if (team_rank == team->rank)
            group->rank = rank;
    }
    for (enum coll_kind kind = 0; kind < COLL_KINDS; kind++)
        group->cached[kind].bytes = SIZE_MAX;
    if (!measure(group)) {
        free(group);
        return NULL;
    }
    group->transports = find_transports(group);
    return group;
}

void group_destroy(struct group *group)
{
    for (enum cl_id id = 0; id < CL_COUNT; id++) {
        if (group->cl_state[id])
            all_cls[id]->forget_group(group);
    }
    for (enum tl_id id = 0; id < TL_COUNT; id++) {
        if (group->tl_state[id])
            all_tls[id]->forget_group(group);
    }
    tag_uses_destroy(&group->tag_uses);
    free(group);
}

uint64_t group_token_to(const struct group *group, rank_t rank)
{
    return team_token_to(group->team, group->members[rank].team_rank);
}

uint64_t group_token_from(const struct group *group, rank_t rank)
{
    return group->team->token ? group_token_to(group, rank) : group->team->serial;
}

const struct config *group_config(const struct group *group)
{
    return team_config(group->team);
}

bool group_failed(const struct group *group)
{
    return group->team->status != UCC_OK;
}

struct group *team_find_group(const struct team *team, uint64_t set)
{
    set &= ~ENVELOPE_TAGGED;
    if (!set)
        return team->group;
    struct active_set *found;
    HASH_FIND(hh, team->active_sets, &set, sizeof set, found);
    return found ? found->group : NULL;
}

static struct group *add_active_set(struct team *team, struct active_range range)
{
    uint64_t set = envelope_pack_set(range);
    rank_t size = range.size;
    rank_t *ranks = malloc(size * sizeof *ranks);
    struct active_set *entry = calloc(1, sizeof *entry);
    for (rank_t i = 0; ranks && i < size; i++)
        ranks[i] = range.start + i * (rank_t)range.stride;
    struct group *group = ranks && entry ? group_create(team, ranks, size) : NULL;
    free(ranks);
    if (group) {
        group->set = entry->set = set;
        entry->group = group;
        HASH_ADD(hh, team->active_sets, set, sizeof set, entry);
        if (entry->hh.tbl)
            return group;
        group_destroy(group);
    }
    free(entry);
    return NULL;
}

ucc_status_t team_active_set(struct team *team, const ucc_coll_args_t *args, struct group **group)
{
    uint64_t start = args->active_set.start, size = args->active_set.size;
    int64_t stride = size == 1 ? 1 : args->active_set.stride, ranks = team->size;
    bool fits = size >= 1 && size <= team->size && start < team->size && stride && stride >= -ranks && stride <= ranks;
    if (!fits || start + (size - 1) * (uint64_t)stride >= team->size)
        return log_failure(UCC_ERR_INVALID_PARAM,
                           "the active set (start %" PRIu64 ", stride %" PRId64 ", size %" PRIu64
                           ") is not a set of ranks of a team of %u",
                           start, args->active_set.stride, size, team->size);
    struct active_range range = {(rank_t)start, (int32_t)stride, (rank_t)size};
    if (active_range_index(range, team->rank) == NO_RANK)
        return log_failure(UCC_ERR_INVALID_PARAM, "rank %u is not in the active set that it names", team->rank);

    *group = team_find_group(team, envelope_pack_set(range));
    if (!*group)
        *group = add_active_set(team, range);
    return *group ? UCC_OK : log_failure(UCC_ERR_NO_MEMORY, "no memory for an active set");
}

void team_forget_active_sets(struct team *team)
{
    struct active_set *entry = team->active_sets;
    HASH_CLEAR(hh, team->active_sets);
    for (struct active_set *next; entry; entry = next) {
        next = entry->hh.next;
        group_destroy(entry->group);
        free(entry);
    }
}
