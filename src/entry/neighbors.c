/* Gives a team the graph of its neighbourhood collectives. */
#include "entry/context.h"
#include "util/log.h"

#include <stdlib.h>
#include <ucc/api/tutti/neighbors.h>

#define REFUSE(...) log_failure(UCC_ERR_INVALID_PARAM, "tutti_team_set_neighbors: " __VA_ARGS__)

static int by_peer_and_block(const void *a, const void *b)
{
    const struct edge *first = a, *second = b;
    if (first->peer != second->peer)
        return first->peer < second->peer ? -1 : 1;
    return (first->block > second->block) - (first->block < second->block);
}

/* Adds the edges from this rank to itself to *loops. */
static ucc_status_t read_edges(const struct group *group, const uint32_t *peers, rank_t count, struct edge *edges,
                               rank_t *loops)
{
    for (rank_t block = 0; block < count; block++) {
        if (peers[block] >= group->size)
            return REFUSE("rank %u is out of range for a team of %u", peers[block], group->size);
        edges[block] = (struct edge){peers[block], block};
        *loops += peers[block] == group->rank;
    }
    qsort(edges, count, sizeof *edges, by_peer_and_block);
    for (rank_t i = TUTTI_MOST_PARALLEL_EDGES; i < count; i++) {
        if (edges[i].peer == edges[i - TUTTI_MOST_PARALLEL_EDGES].peer)
            return log_failure(UCC_ERR_NOT_SUPPORTED, "tutti_team_set_neighbors: over %d edges join ranks %u and %u",
                               TUTTI_MOST_PARALLEL_EDGES, group->rank, edges[i].peer);
    }
    return UCC_OK;
}

static ucc_status_t read_graph(const struct group *group, const uint32_t *sources, const uint32_t *destinations,
                               struct edges *edges)
{
    rank_t leaving = 0, arriving = 0;
    TRY(read_edges(group, destinations, edges->counts[SIDE_SRC], edges->all, &leaving));
    TRY(read_edges(group, sources, edges->counts[SIDE_DST], edges->all + edges->counts[SIDE_SRC], &arriving));
    if (leaving != arriving)
        return REFUSE("rank %u is %u times its own destination, and %u times its own source", group->rank, leaving,
                      arriving);
    return group->edges ? REFUSE("the team has its neighbours already") : UCC_OK;
}

ucc_status_t tutti_team_set_neighbors(ucc_team_h team, uint32_t source_count, const uint32_t *sources,
                                      uint32_t destination_count, const uint32_t *destinations)
{
    struct group *group = team ? team_of(team)->group : NULL;
    if (!group)
        return REFUSE("the team is %s", team ? "not ready" : "NULL");
    if ((source_count && !sources) || (destination_count && !destinations))
        return REFUSE("a list of ranks is NULL");
    struct edges *edges = malloc(sizeof *edges + ((size_t)source_count + destination_count) * sizeof(struct edge));
    if (!edges)
        return log_failure(UCC_ERR_NO_MEMORY, "tutti_team_set_neighbors: no memory");
    *edges = (struct edges){{destination_count, source_count}};
    context_lock(group->team->context);
    ucc_status_t status = read_graph(group, sources, destinations, edges);
    if (status == UCC_OK)
        group->edges = edges;
    else
        free(edges);
    context_unlock(group->team->context);
    return status;
}
