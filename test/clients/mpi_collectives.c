/* Runs every MPI collective that Tutti has, on MPI_COMM_WORLD and on two splits of it, and checks all data.
 *
 *   mpi_collectives [blocking|persistent] [derived] [everything]
 *
 * Non-blocking calls run too, unless "blocking" is given. The other words add what Open MPI's UCC component would not
 * offload, the last of them in-place reduce_scatter and long double. -DLARGE_COUNTS uses the _c functions. A wrong
 * result aborts the job. Otherwise rank 0 prints "calls N", the number of its collectives that were not empty, and then
 * "all results are right". */
#include <complex.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef LARGE_COUNTS
typedef MPI_Count count_t;
typedef MPI_Aint offset_t;
#define SIZED(name) name##_c
#else
typedef int count_t, offset_t;
#define SIZED(name) name
#endif

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define PERSIST(function, ...) function(__VA_ARGS__, MPI_INFO_NULL, &request)
#else
#define PERSIST(function, ...) MPI_Abort(MPI_COMM_WORLD, 2)
#endif

#define CALL(name, nonblocking, ...)                                                                                   \
    finish(form == BLOCKING              ? SIZED(MPI_##name)(__VA_ARGS__)                                              \
           : form == NONBLOCKING         ? SIZED(MPI_##nonblocking)(__VA_ARGS__, &request)                             \
           : request == MPI_REQUEST_NULL ? PERSIST(SIZED(MPI_##name##_init), __VA_ARGS__)                              \
                                         : MPI_SUCCESS)

enum { MOST_RANKS = 64, LARGEST_COUNT = 40009, UNTOUCHED = -1 };

/* The case that is running. */
static enum { BLOCKING, NONBLOCKING, PERSISTENT } form;
static const char *test_name;
static MPI_Comm comm;
static int rank, size, root, count, salt, calls;
static bool in_place, uneven;
static MPI_Request request = MPI_REQUEST_NULL;

/* An element is an int, which with a derived type is followed by a gap. */
static struct buffer {
    int *data, *expected;
    int stride;
    MPI_Datatype type;
    count_t counts[MOST_RANKS];
    offset_t offsets[MOST_RANKS];
} in, out;
static size_t ints_in_use;

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "%s: %s on rank %d of %d (form %d, count %d, root %d, in place %d, uneven %d)\n", test_name, what,
            rank, size, form, count, root, in_place, uneven);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void finish(int error)
{
    calls += count > 0; /* an MPI may end an empty call by itself */
    if (error == MPI_SUCCESS && form == PERSISTENT)
        error = MPI_Start(&request);
    if (error == MPI_SUCCESS && form != BLOCKING)
        error = MPI_Wait(&request, MPI_STATUS_IGNORE);
    require(error == MPI_SUCCESS, "an error");
}

static int value(int from, int to, int index)
{
    return (from + 1) * 100003 + to * 1009 + index * 3 + salt;
}

static int block_count(int a, int b)
{
    return uneven ? (a + b + root) % 3 * count / 2 : count;
}

/* Uneven blocks lie in reverse order, with gaps. Their counts depend on the peer and on `other`. */
static void lay_out(struct buffer *buffer, int other)
{
    for (int peer = 0; peer < size; peer++) {
        buffer->counts[peer] = block_count(peer, other);
        buffer->offsets[peer] = uneven ? (size - 1 - peer) * (count + 1) : peer * count;
    }
}

static void give(struct buffer *buffer, offset_t offset, count_t length, int to)
{
    for (int i = 0; i < length; i++)
        buffer->data[(offset + i) * buffer->stride] = buffer->expected[(offset + i) * buffer->stride] =
            value(rank, to, i);
}

/* From each of the ranks first to last, summed. */
static void expect(struct buffer *buffer, offset_t offset, count_t length, int first, int last, int to)
{
    for (int i = 0; i < length; i++) {
        int sum = 0;
        for (int from = first; from <= last; from++)
            sum += value(from, to, i);
        buffer->expected[(offset + i) * buffer->stride] = sum;
    }
}

static void *source(bool may_be_in_place)
{
    return in_place && may_be_in_place ? MPI_IN_PLACE : in.data;
}

static void bcast(void)
{
    if (rank == root)
        give(&out, 0, count, 0);
    expect(&out, 0, count, root, root, 0);
    CALL(Bcast, Ibcast, out.data, count, out.type, root, comm);
}

static void allreduce(void)
{
    give(in_place ? &out : &in, 0, count, 0);
    expect(&out, 0, count, 0, size - 1, 0);
    CALL(Allreduce, Iallreduce, source(true), out.data, count, MPI_INT, MPI_SUM, comm);
}

static void reduce(void)
{
    give(in_place && rank == root ? &out : &in, 0, count, 0);
    if (rank == root)
        expect(&out, 0, count, 0, size - 1, 0);
    CALL(Reduce, Ireduce, source(rank == root), rank == root ? out.data : NULL, count, MPI_INT, MPI_SUM, root, comm);
}

static void reduce_scatter(void)
{
    int total = 0;
    lay_out(&in, 0);
    for (int to = 0; to < size; total += (int)in.counts[to++])
        give(in_place ? &out : &in, total, in.counts[to], to);
    expect(&out, 0, in.counts[rank], 0, size - 1, rank);
    if (uneven)
        CALL(Reduce_scatter, Ireduce_scatter, source(true), out.data, in.counts, MPI_INT, MPI_SUM, comm);
    else
        CALL(Reduce_scatter_block, Ireduce_scatter_block, source(true), out.data, count, MPI_INT, MPI_SUM, comm);
    if (in_place) /* MPI leaves the rest of the input undefined */
        memcpy(out.expected + in.counts[rank], out.data + in.counts[rank], (total - in.counts[rank]) * sizeof(int));
}

static count_t prepare_gather(bool receives)
{
    lay_out(&out, 0);
    give(in_place && receives ? &out : &in, in_place && receives ? out.offsets[rank] : 0, out.counts[rank], 0);
    for (int from = 0; receives && from < size; from++)
        expect(&out, out.offsets[from], out.counts[from], from, from, 0);
    return out.counts[rank];
}

static void allgather(void)
{
    count_t own = prepare_gather(true);
    if (uneven)
        CALL(Allgatherv, Iallgatherv, source(true), own, in.type, out.data, out.counts, out.offsets, out.type, comm);
    else
        CALL(Allgather, Iallgather, source(true), own, in.type, out.data, count, out.type, comm);
}

static void gather(void)
{
    count_t own = prepare_gather(rank == root);
    void *from = source(rank == root), *to = rank == root ? out.data : NULL;
    if (uneven)
        CALL(Gatherv, Igatherv, from, own, in.type, to, out.counts, out.offsets, out.type, root, comm);
    else
        CALL(Gather, Igather, from, own, in.type, to, count, out.type, root, comm);
}

static void scatter(void)
{
    lay_out(&in, 0);
    for (int to = 0; rank == root && to < size; to++)
        give(&in, in.offsets[to], in.counts[to], to);
    void *from = rank == root ? in.data : NULL, *to = in_place && rank == root ? MPI_IN_PLACE : out.data;
    if (to == out.data)
        expect(&out, 0, in.counts[rank], root, root, rank);
    if (uneven)
        CALL(Scatterv, Iscatterv, from, in.counts, in.offsets, in.type, to, in.counts[rank], out.type, root, comm);
    else
        CALL(Scatter, Iscatter, from, count, in.type, to, count, out.type, root, comm);
}

static void alltoall(void)
{
    lay_out(&in, rank);
    lay_out(&out, rank);
    for (int peer = 0; peer < size; peer++) {
        give(in_place ? &out : &in, in.offsets[peer], in.counts[peer], peer);
        expect(&out, out.offsets[peer], out.counts[peer], peer, peer, rank);
    }
    if (uneven)
        CALL(Alltoallv, Ialltoallv, source(true), in.counts, in.offsets, in.type, out.data, out.counts, out.offsets,
             out.type, comm);
    else
        CALL(Alltoall, Ialltoall, source(true), count, in.type, out.data, count, out.type, comm);
}

static void barrier(void)
{
    finish(form == BLOCKING              ? MPI_Barrier(comm)
           : form == NONBLOCKING         ? MPI_Ibarrier(comm, &request)
           : request == MPI_REQUEST_NULL ? PERSIST(MPI_Barrier_init, comm)
                                         : MPI_SUCCESS);
}

static const struct test {
    const char *name;
    void (*run)(void);
    bool has_in_place, has_uneven, reduces;
} tests[] = {{"barrier", barrier},
             {"bcast", bcast},
             {"allreduce", allreduce, true, false, true},
             {"reduce", reduce, true, false, true},
             {"reduce_scatter", reduce_scatter, true, true, true},
             {"allgather", allgather, true, true},
             {"gather", gather, true, true},
             {"scatter", scatter, true, true},
             {"alltoall", alltoall, true, true}};

/* Both buffers are compared whole, so a stray write shows too. */
static void run_case(const struct test *test)
{
    size_t bytes = ints_in_use * sizeof(int);
    for (int round = 0; round < (form == PERSISTENT ? 2 : 1); round++, salt++) {
        memset(in.data, UNTOUCHED, bytes), memset(in.expected, UNTOUCHED, bytes);
        memset(out.data, UNTOUCHED, bytes), memset(out.expected, UNTOUCHED, bytes);
        test->run();
        require(memcmp(out.data, out.expected, bytes) == 0, "a wrong result");
        require(memcmp(in.data, in.expected, bytes) == 0, "a changed source");
    }
    if (form == PERSISTENT)
        MPI_Request_free(&request);
}

static void choose_type(struct buffer *buffer, bool spaced, MPI_Datatype spaced_int)
{
    buffer->type = spaced ? spaced_int : MPI_INT;
    buffer->stride = spaced ? 2 : 1;
}

static void run_variants(const struct test *test, MPI_Datatype spaced_int, bool in_place_reduce_scatter)
{
    static const int counts[] = {0, 1, 77, LARGEST_COUNT};
    bool derived = spaced_int != MPI_DATATYPE_NULL && !test->reduces;
    test_name = test->name;
    choose_type(&in, derived && rank % 2 == 1, spaced_int);
    choose_type(&out, derived && rank % 3 != 1, spaced_int);
    for (int variant = 0; variant < 16; variant++) {
        count = counts[variant % 4];
        in_place = variant & 4;
        uneven = variant & 8;
        root = (variant + variant / 4) % size;
        ints_in_use = (size_t)(count + 2) * size * (derived ? 2 : 1);
        bool has_in_place = test->has_in_place && (test->run != reduce_scatter || in_place_reduce_scatter);
        if ((!in_place || has_in_place) && (!uneven || test->has_uneven))
            run_case(test);
    }
}

enum { OPERANDS = 37 };

/* The MPI's own MPI_Reduce_local is the reference. Operands are small, so that every order gives the same. */
#define REDUCE_EACH(c_type, mpi_type, first_op, op_count)                                                              \
    for (int op = first_op; op < (first_op) + (op_count); op++) {                                                      \
        c_type operands[OPERANDS], result[OPERANDS], expected[OPERANDS];                                               \
        test_name = #mpi_type;                                                                                         \
        for (int step = 0; step < size; step++) {                                                                      \
            for (int i = 0, from = (rank + 1 + step) % size; i < OPERANDS; i++)                                        \
                (step ? operands : expected)[i] = result[i] = (c_type)operand(from, i, ops[op]);                       \
            if (step)                                                                                                  \
                MPI_Reduce_local(operands, expected, OPERANDS, mpi_type, ops[op]);                                     \
        }                                                                                                              \
        finish(MPI_Allreduce(MPI_IN_PLACE, result, OPERANDS, mpi_type, ops[op], comm));                                \
        for (int i = 0; i < OPERANDS; i++)                                                                             \
            require(result[i] == expected[i], "a wrong result");                                                       \
    }

/* Negative ones tell signed types from unsigned. */
static int operand(int from, int index, MPI_Op op)
{
    if (op == MPI_MIN || op == MPI_MAX)
        return (from * 5 + index * 3) % 7 - 3;
    return from < 4 ? (from * 5 + index * 3 + index / 4) % 4 : 1;
}

static void reduce_each_type(bool everything)
{
    const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MIN,  MPI_MAX, MPI_BAND,
                          MPI_BOR, MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR};
    form = BLOCKING;
    count = OPERANDS;
    REDUCE_EACH(int8_t, MPI_INT8_T, 0, 10)
    REDUCE_EACH(short, MPI_SHORT, 0, 10)
    REDUCE_EACH(unsigned, MPI_UNSIGNED, 4, 6)
    REDUCE_EACH(long, MPI_LONG, 0, 10)
    REDUCE_EACH(float, MPI_FLOAT, 0, 4)
    REDUCE_EACH(double, MPI_DOUBLE, 0, 4)
    REDUCE_EACH(long double, MPI_LONG_DOUBLE, 0, everything ? 4 : 0)
    REDUCE_EACH(double complex, MPI_C_DOUBLE_COMPLEX, 0, 2)
}

static bool asked(char **words, const char *word)
{
    return *words && (strcmp(*words, word) == 0 || asked(words + 1, word));
}

static void run_on(MPI_Comm communicator, char **words, MPI_Datatype spaced_int)
{
    comm = communicator;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    if (size == 1) /* Open MPI keeps those for itself */
        return;
    unsigned last = asked(words, "persistent") ? PERSISTENT : asked(words, "blocking") ? BLOCKING : NONBLOCKING;
    for (form = BLOCKING; form <= last; form++)
        for (size_t i = 0; i < sizeof tests / sizeof *tests; i++)
            run_variants(&tests[i], spaced_int, asked(words, "everything"));
}

int main(int argc, char **argv)
{
    int world_rank, world_size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    size_t ints = (size_t)(LARGEST_COUNT + 2) * world_size * 2;
    int *memory = malloc(4 * ints * sizeof(int));
    test_name = "start";
    require(memory && world_size > 1 && world_size <= MOST_RANKS, "no memory, or not 2 to 64 ranks");
    in.data = memory, in.expected = memory + ints, out.data = memory + 2 * ints, out.expected = memory + 3 * ints;
    MPI_Datatype spaced_int = MPI_DATATYPE_NULL;
    if (asked(argv, "derived")) {
        MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced_int);
        MPI_Type_commit(&spaced_int);
    }

    run_on(MPI_COMM_WORLD, argv, spaced_int);
    reduce_each_type(asked(argv, "everything"));
    /* All ranks in reverse, and then every other rank, on what may be the same communicator id. */
    for (int colors = 1; colors <= 2; colors++) {
        MPI_Comm part;
        MPI_Comm_split(MPI_COMM_WORLD, world_rank % colors, -world_rank, &part);
        run_on(part, argv, spaced_int);
        MPI_Comm_free(&part);
    }

    if (spaced_int != MPI_DATATYPE_NULL)
        MPI_Type_free(&spaced_int);
    free(memory);
    MPI_Finalize();
    if (world_rank == 0)
        printf("calls %d\nall results are right\n", calls);
    return 0;
}
