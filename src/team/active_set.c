/* The groups that requests name: a whole team, and its active sets. */
#include "team/team.h"
#include "team/tl.h"
#include "util/hash.h"
#include "util/log.h"

#include <inttypes.h>

struct active_set {
    uint64_t set;
    struct group *group;
    UT_hash_handle hh;
};

struct selection {
    const struct team *team;
    struct active_range range;
};

static struct member member_at(rank_t index, const void *argument)
{
    const struct selection *selection = argument;
    rank_t rank = selection->range.start + index * (rank_t)selection->range.stride;
    return (struct member){rank, selection->team->peers[rank]};
}

struct group *team_create_group(const struct group *model, struct active_range range)
{
    const struct team *team = model->team;
    return group_create(model, range.size, active_range_index(range, team->rank), member_at,
                        &(struct selection){team, range});
}

uint64_t group_token_to(const struct group *group, rank_t rank)
{
    return team_token_to(group->team, group->members[rank].team_rank);
}

uint64_t group_token_from(const struct group *group, rank_t rank)
{
    return group->team->token ? group_token_to(group, rank) : group->team->serial;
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
    struct active_set *entry = calloc(1, sizeof *entry);
    struct group *group = entry ? team_create_group(team->group, range) : NULL;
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
