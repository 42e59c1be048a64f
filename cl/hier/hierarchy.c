#include "cl/hier/hierarchy.h"

#include <stdlib.h>

/* `team_ranks` is room for the whole group. */
static bool create_levels(struct hierarchy *hierarchy, const struct group *group, rank_t *team_ranks)
{
    const struct seating *seating = hierarchy->seating;
    struct seat me = hierarchy->me = seating->seats[group->rank];

    rank_t width = seating_width(seating, me.host);
    for (rank_t index = 0; index < width; index++)
        team_ranks[index] = group->members[seating_rank(seating, me.host, index)].team_rank;
    hierarchy->node = group_create(group->team, team_ranks, width);
    if (!hierarchy->node)
        return false;

    for (rank_t lane = 0; lane < seating->lanes; lane++) {
        if (seating_leader(seating, me.host, lane) != me.index)
            continue;
        for (rank_t host = 0; host < seating->hosts; host++)
            team_ranks[host] =
                group->members[seating_rank(seating, host, seating_leader(seating, host, lane))].team_rank;
        hierarchy->lanes[lane] = group_create(group->team, team_ranks, seating->hosts);
        if (!hierarchy->lanes[lane])
            return false;
    }
    return true;
}

static bool build(struct hierarchy *hierarchy, const struct group *group)
{
    uint32_t *by_rank = malloc(group->size * sizeof *by_rank);
    if (!by_rank)
        return false;
    for (rank_t rank = 0; rank < group->size; rank++)
        by_rank[rank] = group->fabric->peers[group->members[rank].peer].host;
    hierarchy->settings = config_values(group_config(group), cl_hier.settings);
    hierarchy->seating =
        seating_create(by_rank, group->size, group->fabric->host_count, (rank_t)hierarchy->settings->lanes);
    bool built = hierarchy->seating && create_levels(hierarchy, group, by_rank);
    free(by_rank);
    return built;
}

const struct hierarchy *hierarchy_of(struct group *group)
{
    if (unlikely(!group->cl_state[CL_HIER])) {
        struct hierarchy *hierarchy = group->cl_state[CL_HIER] = calloc(1, sizeof *hierarchy);
        if (hierarchy && !build(hierarchy, group))
            hierarchy_forget(group);
    }
    return group->cl_state[CL_HIER];
}

void hierarchy_forget(struct group *group)
{
    struct hierarchy *hierarchy = group->cl_state[CL_HIER];
    if (!hierarchy)
        return;
    for (rank_t lane = 0; lane < MAX_LANES; lane++) {
        if (hierarchy->lanes[lane])
            group_destroy(hierarchy->lanes[lane]);
    }
    if (hierarchy->node)
        group_destroy(hierarchy->node);
    free(hierarchy->seating);
    free(hierarchy);
    group->cl_state[CL_HIER] = NULL;
}
