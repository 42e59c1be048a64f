/* Included by collectives.c, once for int counts and once for large ones.
 * s and r are the send and receive buffers, n a count, d displacements, t a datatype. */
// clang-format off
#define REDUCTION (const void *s, void *r, COUNT n, MPI_Datatype t, MPI_Op op, MPI_Comm comm), \
    (s, r, n, t, op, comm)
#define EQUAL_COUNTS (const void *s, COUNT sn, MPI_Datatype st, void *r, COUNT rn, MPI_Datatype rt, MPI_Comm \
    comm), (s, sn, st, r, rn, rt, comm)
#define RECEIVE_COUNTS (const void *s, COUNT sn, MPI_Datatype st, void *r, const COUNT rn[], const OFFSET rd[], \
    MPI_Datatype rt, MPI_Comm comm), (s, sn, st, r, rn, rd, rt, comm)
#define BOTH_COUNTS (const void *s, const COUNT sn[], const OFFSET sd[], MPI_Datatype st, void *r, const COUNT \
    rn[], const OFFSET rd[], MPI_Datatype rt, MPI_Comm comm), (s, sn, sd, st, r, rn, rd, rt, comm)
#define BOTH_TYPES(Offset) (const void *s, const COUNT sn[], const Offset sd[], const MPI_Datatype st[], void *r, \
    const COUNT rn[], const Offset rd[], const MPI_Datatype rt[], MPI_Comm comm), (s, sn, sd, st, r, rn, rd, rt, comm)
#define ROOTED (const void *s, COUNT sn, MPI_Datatype st, void *r, COUNT rn, MPI_Datatype rt, int root, MPI_Comm \
    comm), (s, sn, st, r, rn, rt, root, comm)

OFFLOADED(Bcast, Ibcast, (void *r, COUNT n, MPI_Datatype t, int root, MPI_Comm comm), (r, n, t, root, comm),
          CALL(BCAST, comm, {r, n, t}, {r, n, t}, root))

OFFLOADED(Allreduce, Iallreduce, REDUCTION, CALL(ALLREDUCE, comm, {s, n, t}, {r, n, t}, 0, op))

OFFLOADED(Reduce, Ireduce, (const void *s, void *r, COUNT n, MPI_Datatype t, MPI_Op op, int root, MPI_Comm comm),
          (s, r, n, t, op, root, comm), CALL(REDUCE, comm, {s, n, t}, {r, n, t}, root, op))

OFFLOADED(Reduce_scatter_block, Ireduce_scatter_block, REDUCTION,
          CALL(REDUCE_SCATTER_BLOCK, comm, {s, n, t}, {r, n, t}, 0, op))

OFFLOADED(Reduce_scatter, Ireduce_scatter,
          (const void *s, void *r, const COUNT n[], MPI_Datatype t, MPI_Op op, MPI_Comm comm), (s, r, n, t, op, comm),
          CALL(REDUCE_SCATTER, comm, {s, 0, t, n}, {r, 0, t}, 0, op))

OFFLOADED(Allgather, Iallgather, EQUAL_COUNTS, CALL(ALLGATHER, comm, {s, sn, st}, {r, rn, rt}))

OFFLOADED(Allgatherv, Iallgatherv, RECEIVE_COUNTS, CALL(ALLGATHERV, comm, {s, sn, st}, {r, 0, rt, rn, rd}))

OFFLOADED(Alltoall, Ialltoall, EQUAL_COUNTS, CALL(ALLTOALL, comm, {s, sn, st}, {r, rn, rt}))

OFFLOADED(Alltoallv, Ialltoallv, BOTH_COUNTS, CALL(ALLTOALLV, comm, {s, 0, st, sn, sd}, {r, 0, rt, rn, rd}))

OFFLOADED(Gather, Igather, ROOTED, CALL(GATHER, comm, {s, sn, st}, {r, rn, rt}, root))

OFFLOADED(Gatherv, Igatherv,
          (const void *s, COUNT sn, MPI_Datatype st, void *r, const COUNT rn[], const OFFSET rd[], MPI_Datatype rt,
           int root, MPI_Comm comm),
          (s, sn, st, r, rn, rd, rt, root, comm), CALL(GATHERV, comm, {s, sn, st}, {r, 0, rt, rn, rd}, root))

OFFLOADED(Scatter, Iscatter, ROOTED, CALL(SCATTER, comm, {s, sn, st}, {r, rn, rt}, root))

OFFLOADED(Scatterv, Iscatterv,
          (const void *s, const COUNT sn[], const OFFSET sd[], MPI_Datatype st, void *r, COUNT rn, MPI_Datatype rt,
           int root, MPI_Comm comm),
          (s, sn, sd, st, r, rn, rt, root, comm), CALL(SCATTERV, comm, {s, 0, st, sn, sd}, {r, rn, rt}, root))

OFFLOADED(Scan, Iscan, REDUCTION, CALL(SCAN, comm, {s, n, t}, {r, n, t}, 0, op))

OFFLOADED(Exscan, Iexscan, REDUCTION, CALL(EXSCAN, comm, {s, n, t}, {r, n, t}, 0, op))

OFFLOADED(Alltoallw, Ialltoallw, BOTH_TYPES(OFFSET),
          CALL(ALLTOALLW, comm, {s, .counts = sn, sd, st}, {r, .counts = rn, rd, rt}))

OFFLOADED(Neighbor_allgather, Ineighbor_allgather, EQUAL_COUNTS,
          CALL(NEIGHBOR_ALLGATHER, comm, {s, sn, st}, {r, rn, rt}))

OFFLOADED(Neighbor_allgatherv, Ineighbor_allgatherv, RECEIVE_COUNTS,
          CALL(NEIGHBOR_ALLGATHERV, comm, {s, sn, st}, {r, 0, rt, rn, rd}))

OFFLOADED(Neighbor_alltoall, Ineighbor_alltoall, EQUAL_COUNTS, CALL(NEIGHBOR_ALLTOALL, comm, {s, sn, st}, {r, rn, rt}))

OFFLOADED(Neighbor_alltoallv, Ineighbor_alltoallv, BOTH_COUNTS,
          CALL(NEIGHBOR_ALLTOALLV, comm, {s, 0, st, sn, sd}, {r, 0, rt, rn, rd}))

OFFLOADED(Neighbor_alltoallw, Ineighbor_alltoallw, BOTH_TYPES(MPI_Aint),
          CALL(NEIGHBOR_ALLTOALLW, comm, {s, .counts = sn, sd, st}, {r, .counts = rn, rd, rt}))
// clang-format on
