/* The functions that libtutti_mpi.so defines, by their MPI_ and their PMPI_ names, with the number of their arguments.
 * Nothing here depends on the MPI's binary interface. */
#ifndef TUTTI_MPI_FUNCTIONS_H
#define TUTTI_MPI_FUNCTIONS_H

/* clang-format off */
#define COLLECTIVE_FORMS(F, name, nonblocking, blocking_count, nonblocking_count, persistent_count)                    \
    F(name, blocking_count) F(nonblocking, nonblocking_count) F(name##_init, persistent_count)                         \
    F(name##_c, blocking_count) F(nonblocking##_c, nonblocking_count) F(name##_init_c, persistent_count)

#define INTERCEPTED(F)                                                                                                 \
    F(Barrier, 1) F(Ibarrier, 2) F(Barrier_init, 3)                                                                    \
    COLLECTIVE_FORMS(F, Bcast, Ibcast, 5, 6, 7)                                                                        \
    COLLECTIVE_FORMS(F, Allreduce, Iallreduce, 6, 7, 8)                                                                \
    COLLECTIVE_FORMS(F, Reduce, Ireduce, 7, 8, 9)                                                                      \
    COLLECTIVE_FORMS(F, Reduce_scatter_block, Ireduce_scatter_block, 6, 7, 8)                                          \
    COLLECTIVE_FORMS(F, Reduce_scatter, Ireduce_scatter, 6, 7, 8)                                                      \
    COLLECTIVE_FORMS(F, Scan, Iscan, 6, 7, 8)                                                                          \
    COLLECTIVE_FORMS(F, Exscan, Iexscan, 6, 7, 8)                                                                      \
    COLLECTIVE_FORMS(F, Allgather, Iallgather, 7, 8, 9)                                                                \
    COLLECTIVE_FORMS(F, Allgatherv, Iallgatherv, 8, 9, 10)                                                             \
    COLLECTIVE_FORMS(F, Alltoall, Ialltoall, 7, 8, 9)                                                                  \
    COLLECTIVE_FORMS(F, Alltoallv, Ialltoallv, 9, 10, 11)                                                              \
    COLLECTIVE_FORMS(F, Alltoallw, Ialltoallw, 9, 10, 11)                                                              \
    COLLECTIVE_FORMS(F, Gather, Igather, 8, 9, 10)                                                                     \
    COLLECTIVE_FORMS(F, Gatherv, Igatherv, 9, 10, 11)                                                                  \
    COLLECTIVE_FORMS(F, Scatter, Iscatter, 8, 9, 10)                                                                   \
    COLLECTIVE_FORMS(F, Scatterv, Iscatterv, 9, 10, 11)                                                                \
    COLLECTIVE_FORMS(F, Neighbor_allgather, Ineighbor_allgather, 7, 8, 9)                                              \
    COLLECTIVE_FORMS(F, Neighbor_allgatherv, Ineighbor_allgatherv, 8, 9, 10)                                           \
    COLLECTIVE_FORMS(F, Neighbor_alltoall, Ineighbor_alltoall, 7, 8, 9)                                                \
    COLLECTIVE_FORMS(F, Neighbor_alltoallv, Ineighbor_alltoallv, 9, 10, 11)                                            \
    COLLECTIVE_FORMS(F, Neighbor_alltoallw, Ineighbor_alltoallw, 9, 10, 11)                                            \
    F(Init, 2) F(Init_thread, 4) F(Session_init, 3) F(Session_finalize, 1) F(Alloc_mem, 3) F(Free_mem, 1)              \
    F(Comm_dup, 2) F(Comm_dup_with_info, 3) F(Comm_idup, 3) F(Comm_idup_with_info, 4) F(Comm_create, 3)                \
    F(Comm_create_group, 4) F(Comm_create_from_group, 5) F(Comm_split, 4) F(Comm_split_type, 5) F(Intercomm_merge, 3)  \
    F(Cart_create, 6) F(Cart_sub, 3) F(Graph_create, 6) F(Dist_graph_create, 9) F(Dist_graph_create_adjacent, 10)      \
    F(Comm_free, 1) F(Comm_disconnect, 1) F(Comm_set_info, 2)                                                          \
    F(Win_create, 6) F(Win_allocate, 6) F(Win_allocate_shared, 6) F(Win_create_dynamic, 3)                             \
    F(Win_create_c, 6) F(Win_allocate_c, 6) F(Win_allocate_shared_c, 6)                                                \
    F(Wait, 2) F(Waitall, 3) F(Waitany, 4) F(Waitsome, 5) F(Test, 3) F(Testall, 4) F(Testany, 5) F(Testsome, 5)        \
    F(Request_get_status, 3) F(Request_get_status_all, 4) F(Request_get_status_any, 5) F(Request_get_status_some, 5)
/* clang-format on */

#define NUMBER_FUNCTION(name, count) FUNCTION_##name,
enum mpi_function { INTERCEPTED(NUMBER_FUNCTION) FUNCTIONS };

typedef void any_function(void);

enum mpi_family { FAMILY_UNKNOWN, FAMILY_OPEN_MPI, FAMILY_MPICH, FAMILY_STANDARD };

/* A back end exports one of these as `tutti_mpi_backend`, and its own form of each function as `tutti_mpi_NAME`. */
struct mpi_backend {
    unsigned functions; /* FUNCTIONS, as it was built */
    enum mpi_family family;
    int has_sessions;    /* tells the older MPIs of a family from the newer */
    any_function **real; /* for the MPI's own PMPI_ functions */
};

#endif
