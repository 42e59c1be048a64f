/* A communicator's topology, as the edges of its team. */
#include "offload.h"

#include <stdlib.h>

static int count_neighbors(MPI_Comm comm, int rank, int topology, int degrees[2])
{
    int weighted, error;
    if (topology == MPI_DIST_GRAPH)
        return PMPI_Dist_graph_neighbors_count(comm, &degrees[true], &degrees[false], &weighted);
    error = topology == MPI_CART ? PMPI_Cartdim_get(comm, degrees) : PMPI_Graph_neighbors_count(comm, rank, degrees);
    degrees[true] = degrees[false] = degrees[false] * (topology == MPI_CART ? 2 : 1);
    return error;
}

/* `weights` is room to spare, as for the ranks. */
static int list_neighbors(MPI_Comm comm, int rank, int topology, const int degrees[2], int *ranks[2], int *weights[2])
{
    if (topology == MPI_DIST_GRAPH)
        return PMPI_Dist_graph_neighbors(comm, degrees[true], ranks[true], weights[true], degrees[false], ranks[false],
                                         weights[false]);
    int error = topology == MPI_GRAPH ? PMPI_Graph_neighbors(comm, rank, *degrees, ranks[false]) : MPI_SUCCESS;
    for (int block = 0; topology == MPI_CART && !error && block < *degrees; block += 2)
        error = PMPI_Cart_shift(comm, block / 2, 1, &ranks[false][block], &ranks[false][block + 1]);
    for (int block = 0; block < *degrees; block++)
        ranks[true][block] = ranks[false][block];
    return error;
}

/* What a rank of a grid sends downwards arrives from above. That decides where both neighbours are one rank. */
static int choose_edges(const int *ranks, int degree, bool swaps, int *blocks, uint32_t *peers)
{
    int count = 0;
    for (int i = 0; i < degree; i++) {
        if (ranks[i ^ swaps] != MPI_PROC_NULL) {
            blocks[count] = i ^ swaps;
            peers[count++] = (uint32_t)ranks[i ^ swaps];
        }
    }
    return count;
}

int neighborhood_find(struct communicator *communicator)
{
    int topology, degrees[2] = {0};
    if (PMPI_Topo_test(communicator->comm, &topology) || topology == MPI_UNDEFINED ||
        count_neighbors(communicator->comm, communicator->rank, topology, degrees))
        return PASS_INVALID;
    size_t all = (size_t)degrees[false] + (size_t)degrees[true];
    struct neighborhood *found = malloc(sizeof *found + all * sizeof(int));
    int *spare = calloc(2 * all + 1, sizeof(int)), error = found && spare ? MPI_SUCCESS : MPI_ERR_NO_MEM;
    if (!error) {
        int *ranks[2] = {spare, spare + degrees[false]}, *peers[2] = {ranks[false] + all, ranks[true] + all};
        error = list_neighbors(communicator->comm, communicator->rank, topology, degrees, ranks, peers);
        for (int side = 0; !error && side < 2; side++) {
            found->blocks[side] = (int *)(found + 1) + (side ? degrees[false] : 0);
            found->counts[side] = choose_edges(ranks[side], degrees[side], side && topology == MPI_CART,
                                               found->blocks[side], (uint32_t *)peers[side]);
        }
        if (!error)
            error = error_of(tutti_team_set_neighbors(communicator->team, (uint32_t)found->counts[true],
                                                      (uint32_t *)peers[true], (uint32_t)found->counts[false],
                                                      (uint32_t *)peers[false]));
    }
    free(spare);
    if (error) {
        free(found);
        return communicator_abort(communicator, error);
    }
    communicator->neighborhood = found;
    return MPI_SUCCESS;
}
