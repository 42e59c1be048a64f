/* Exchanges along the edges of a graph, and blocks that differ in their datatype. */
#ifndef TUTTI_API_NEIGHBORS_H
#define TUTTI_API_NEIGHBORS_H

#include <ucc/api/ucc.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define TUTTI_MOST_PARALLEL_EDGES 256

/* Gives this rank its edges, once and locally: the team ranks that it receives from, and that it sends to. A rank may
 * be its own neighbour. Edges between the same two ranks pair up in the order in which each lists them. */
ucc_status_t tutti_team_set_neighbors(ucc_team_h team, uint32_t source_count, const uint32_t *sources,
                                      uint32_t destination_count, const uint32_t *destinations);

/* A value of ucc_coll_type_t with the arguments of an alltoallv, not in place. src has a block for each destination,
 * and dst for each source. Blocks of src may overlap, so with equal displacements it is an allgather among neighbours.
 */
#define TUTTI_COLL_TYPE_NEIGHBOR_ALLTOALLV ((ucc_coll_type_t)UCC_BIT(18))

/* A flag that makes an alltoallw of either alltoallv. Displacements count bytes, and the datatype of each side is the
 * address of an array with a datatype for each block. */
#define TUTTI_COLL_ARGS_FLAG_DATATYPE_PER_BLOCK (UINT64_C(1) << 40)

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
