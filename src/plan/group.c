#include "plan/group.h"

#include "plan/cache.h"
#include "plan/link.h"
#include "util/shared_table.h"

#include <stdlib.h>

enum { COUNTED_SOCKETS = 8 }; /* any more are counted together with these */

static bool measure(struct group *group)
{
    struct {
        rank_t ranks, on_socket[COUNTED_SOCKETS];
    } *hosts = calloc(group->host_count, sizeof *hosts);
    if (!hosts)
        return false;
    struct shape *shape = &group->shape;
    struct team_traits traits = {.size = group->size};
    for (rank_t rank = 0; rank < group->size; rank++) {
        const struct site *site = group_site(group, rank);
        rank_t on_host = ++hosts[site->host].ranks;
        rank_t on_socket = ++hosts[site->host].on_socket[site->placement.socket % COUNTED_SOCKETS];
        traits.hosts += on_host == 1;
        traits.ranks_per_host = (rank_t)max_size(traits.ranks_per_host, on_host);
        traits.ranks_per_socket = (rank_t)max_size(traits.ranks_per_socket, on_socket);
        shape->is_interleaved |= on_host > 1 && group_site(group, rank - 1)->host != site->host;
        if (rank != group->rank)
            group->link_state_bytes = max_size(group->link_state_bytes, site->link->state_bytes);
    }
    free(hosts);
    shape->traits = traits;
    return true;
}

static bool has_domains(const struct group *group)
{
    enum { LEVELS = 3, COUNTED_DOMAINS = 256 };
    bool seen[LEVELS][COUNTED_DOMAINS] = {{false}}, found = false;
    for (unsigned level = 0; level < LEVELS && group->shape.traits.hosts == 1; level++) {
        rank_t domains = 0;
        for (rank_t rank = 0; rank < group->size; rank++) {
            struct placement at = group_site(group, rank)->placement;
            bool *is_seen = &seen[level][(uint16_t[LEVELS]){at.socket, at.numa, at.l3}[level] % COUNTED_DOMAINS];
            domains += !*is_seen;
            *is_seen = true;
        }
        found |= domains > 1 && domains < group->size;
    }
    return found;
}

/* A transport's shortcuts serve only a group that it covers. */
static void find_components(struct group *group)
{
    struct shape *shape = &group->shape;
    const struct component *best = NULL;
    for (unsigned left = group->components; left; left &= left - 1) {
        const struct component *component = components[__builtin_ctz(left)];
        rank_t rank = component->reaches ? 1 : group->size;
        while (rank < group->size &&
               component->reaches(group->fabric, group->members[0].peer, group->members[rank].peer))
            rank++;
        if (rank < group->size || (component->reaches && group->size == 1))
            continue;
        shape->components |= 1U << component->id;
        shape->shares_memory |= component->link && component->link->is_shared_memory;
        if (component->link && (!best || component->link->score > best->link->score))
            best = component;
    }
    if (best && best->link_cost)
        shape->cost = best->link_cost(group->fabric);
}

struct group *group_create(const struct group *model, rank_t size, rank_t rank,
                           struct member (*member_at)(rank_t rank, const void *argument), const void *argument)
{
    struct group *group = calloc(1, sizeof *group);
    struct member *members = group ? shared_table_new(size * sizeof *members) : NULL;
    if (!members) {
        free(group);
        return NULL;
    }
    memcpy(group, model, offsetof(struct group, size));
    group->size = size;
    group->rank = rank;
    group->members_hash = group->fabric_id;
    for (rank_t i = 0; i < size; i++) {
        members[i] = member_at(i, argument);
        group->members_hash = hash_word(group->members_hash, members[i].peer + 1);
    }
    group->members = shared_table_seal(members, size * sizeof *members);
    for (enum coll_kind kind = 0; kind < COLL_KINDS; kind++)
        group->cached[kind].bytes = SIZE_MAX;
    if (!measure(group)) {
        shared_table_release(group->members);
        free(group);
        return NULL;
    }
    group->shape.has_domains = has_domains(group);
    find_components(group);
    return group;
}

void group_destroy(struct group *group)
{
    plan_cache_destroy(group);
    for (unsigned id = 0; id < MOST_COMPONENTS; id++) {
        if (group->state[id])
            components[id]->forget_group(group);
    }
    tag_uses_destroy(&group->tag_uses);
    shared_table_release(group->members);
    free(group->edges);
    free(group);
}

bool task_choose(struct task *task, size_t bytes, bool is_subtask)
{
    const struct reduction *reduction = task->coll.reduction;
    struct group *group = task->group;
    struct cached_choice *cached = &group->cached[task->coll.kind];
    if (likely(cached->bytes == bytes && cached->reduction == reduction && cached->is_subtask == is_subtask)) {
        task->choice = cached->choice;
        return true;
    }
    struct shape shape = group->shape;
    shape.kind = task->coll.kind;
    shape.bytes = bytes;
    shape.reduction = reduction;
    shape.is_subtask = is_subtask;
    if (choose_algorithm(&shape, group->config, &task->choice) == SCORE_NONE)
        return false;
    /* A user's reduction may be freed, and its address come back as another's. */
    if (!exec_needs_rank_order(reduction))
        *cached = (struct cached_choice){bytes, reduction, is_subtask, task->choice};
    return true;
}
