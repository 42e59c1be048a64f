/* TUTTI_MPI_COMPARE: at the end, the shapes of the collectives that rank 0 has taken part in are run again on the same
 * ranks, in Tutti and in the MPI by turns. Inside the program, late ranks would hide the difference. */
#include "operation.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SHAPES = 1024, COMPARED_SHAPES = 40, ROUNDS = 5, MOST_REPEATS = 200 };
static const double BATCH_SECONDS = 0.005;

/* Blocks within a factor of two count as one shape, of their mean length. */
struct shape_of_call {
    enum kind kind;
    int ranks, size_class, element_size;
    uint64_t name, calls, bytes;
    int *world_ranks; /* NULL for all in order */
};

static struct shape_of_call shapes[MOST_SHAPES];
static size_t shape_count;
static uint64_t calls_left_out;

/* A neighbourhood is gone with its communicator, and so is a user's function. */
static bool can_be_repeated(const struct operation *operation, const struct call *call, uint64_t bytes)
{
    const struct communicator *communicator = operation->communicator;
    return communicator->home == &offload.world && !(kinds[call->kind].traits & AMONG_NEIGHBORS) &&
           !operation->calls_mpi && bytes * (uint64_t)communicator->size <= INT_MAX;
}

static bool have_same_members(const struct shape_of_call *shape, const struct communicator *communicator)
{
    if (shape->ranks != communicator->size || !shape->world_ranks != !communicator->world_ranks)
        return false;
    return !shape->world_ranks || shape->name == communicator->name ||
           !memcmp(shape->world_ranks, communicator->world_ranks, sizeof(int) * (size_t)shape->ranks);
}

static struct shape_of_call *find_shape(struct shape_of_call wanted, const struct communicator *communicator)
{
    for (struct shape_of_call *shape = shapes; shape < shapes + shape_count; shape++) {
        if (shape->kind == wanted.kind && shape->size_class == wanted.size_class &&
            shape->element_size == wanted.element_size && have_same_members(shape, communicator))
            return shape;
    }
    size_t bytes = sizeof(int) * (size_t)wanted.ranks;
    if (shape_count == MOST_SHAPES || (communicator->world_ranks && !(wanted.world_ranks = malloc(bytes))))
        return NULL;
    if (wanted.world_ranks)
        memcpy(wanted.world_ranks, communicator->world_ranks, bytes);
    shapes[shape_count] = wanted;
    return &shapes[shape_count++];
}

void compare_note(const struct operation *operation, const struct call *call, uint64_t block_bytes)
{
    const struct communicator *communicator = operation->communicator;
    struct shape_of_call wanted = {call->kind, communicator->size, 64 - __builtin_clzll(block_bytes | 1),
                                   operation->send.unit >= 8   ? 8
                                   : operation->send.unit >= 4 ? 4
                                                               : 1,
                                   communicator->name};
    lock_tables();
    struct shape_of_call *shape =
        can_be_repeated(operation, call, block_bytes) ? find_shape(wanted, communicator) : NULL;
    if (shape) {
        shape->calls++;
        shape->bytes += block_bytes;
    }
    calls_left_out += !shape;
    unlock_tables();
}

/* A rough guess at their time, to choose those that matter. */
static int by_weight(const void *a, const void *b)
{
    const struct shape_of_call *first = a, *second = b;
    uint64_t left = first->calls * 4096 + first->bytes, right = second->calls * 4096 + second->bytes;
    return (left < right) - (left > right);
}

struct trial {
    struct call call;
    int ranks, *counts, *starts;
    MPI_Datatype *types;
};

static void call_the_mpi(const struct trial *trial)
{
    const struct call *call = &trial->call;
    const void *in = call->send.buffer;
    void *out = (void *)call->receive.buffer;
    int n = (int)call->send.count, root = call->root, *counts = trial->counts, *starts = trial->starts;
    MPI_Datatype type = call->send.type;
    MPI_Comm comm = call->comm;
    // clang-format off
    switch (call->kind) {
    case BARRIER: REAL(Barrier)(comm); break;
    case BCAST: REAL(Bcast)(out, n, type, root, comm); break;
    case ALLREDUCE: REAL(Allreduce)(in, out, n, type, call->op, comm); break;
    case REDUCE: REAL(Reduce)(in, out, n, type, call->op, root, comm); break;
    case REDUCE_SCATTER_BLOCK: REAL(Reduce_scatter_block)(in, out, n, type, call->op, comm); break;
    case REDUCE_SCATTER: REAL(Reduce_scatter)(in, out, counts, type, call->op, comm); break;
    case SCAN: REAL(Scan)(in, out, n, type, call->op, comm); break;
    case EXSCAN: REAL(Exscan)(in, out, n, type, call->op, comm); break;
    case ALLGATHER: REAL(Allgather)(in, n, type, out, n, type, comm); break;
    case ALLGATHERV: REAL(Allgatherv)(in, n, type, out, counts, starts, type, comm); break;
    case ALLTOALL: REAL(Alltoall)(in, n, type, out, n, type, comm); break;
    case ALLTOALLV: REAL(Alltoallv)(in, counts, starts, type, out, counts, starts, type, comm); break;
    case ALLTOALLW: REAL(Alltoallw)(in, counts, starts, trial->types, out, counts, starts, trial->types, comm); break;
    case GATHER: REAL(Gather)(in, n, type, out, n, type, root, comm); break;
    case GATHERV: REAL(Gatherv)(in, n, type, out, counts, starts, type, root, comm); break;
    case SCATTER: REAL(Scatter)(in, n, type, out, n, type, root, comm); break;
    default: REAL(Scatterv)(in, counts, starts, type, out, n, type, root, comm); break;
    }
    // clang-format on
}

/* The slowest rank's seconds for a call. The data is written afresh, and the root rotates. */
static double time_batch(struct trial *trial, size_t sent_bytes, bool in_tutti, int repeats)
{
    double spent = 0;
    REAL(Barrier)(trial->call.comm);
    for (int repeat = 0; repeat < repeats; repeat++) {
        memset((void *)trial->call.send.buffer, 0, sent_bytes);
        trial->call.root = kinds[trial->call.kind].traits & (ROOT_SENDS | ROOT_RECEIVES) ? repeat % trial->ranks : 0;
        double start = seconds_of(CLOCK_MONOTONIC);
        if (!in_tutti || run_blocking(&trial->call) < 0)
            call_the_mpi(trial);
        spent += seconds_of(CLOCK_MONOTONIC) - start;
    }
    REAL(Allreduce)(MPI_IN_PLACE, &spent, 1, MPI_DOUBLE, MPI_MAX, trial->call.comm);
    return spent / repeats;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void time_both(struct trial *trial, size_t sent_bytes, double medians[2])
{
    time_batch(trial, sent_bytes, true, 1);
    double times[2][ROUNDS], guess = time_batch(trial, sent_bytes, false, 2);
    int repeats = guess * MOST_REPEATS < BATCH_SECONDS ? MOST_REPEATS : 2 + (int)(BATCH_SECONDS / guess);
    for (int turn = 0; turn < 2 * ROUNDS; turn++)
        times[turn % 2][turn / 2] = time_batch(trial, sent_bytes, turn % 2, repeats);
    for (int in_tutti = 0; in_tutti < 2; in_tutti++) {
        qsort(times[in_tutti], ROUNDS, sizeof(double), ascending);
        medians[in_tutti] = times[in_tutti][ROUNDS / 2];
    }
}

/* Leaves the times as they are if some rank has no memory. */
static void repeat_shape(const struct shape_of_call *shape, MPI_Comm comm, double medians[2])
{
    const struct kind_row *row = &kinds[shape->kind];
    size_t block = shape->bytes / shape->calls, ranks = (size_t)shape->ranks;
    size_t sent = block * (row->sends > ONE_BLOCK ? ranks : 1),
           received = block * (row->receives > ONE_BLOCK ? ranks : 1);
    char *in = calloc(sent + 1, 1), *out = shape->kind == BCAST ? in : calloc(received + 1, 1);
    struct trial trial = {
        .ranks = shape->ranks, calloc(2 * ranks, sizeof(int)), .types = calloc(ranks, sizeof(MPI_Datatype))};
    bool has_memory = in && out && trial.counts && trial.types;
    if (!on_any_rank(comm, !has_memory) && has_memory) {
        int count = (int)block / shape->element_size;
        MPI_Datatype type = shape->element_size == 8 ? MPI_DOUBLE : shape->element_size == 4 ? MPI_FLOAT : MPI_UINT8_T;
        trial.starts = trial.counts + ranks;
        for (int rank = 0; rank < shape->ranks; rank++) {
            trial.counts[rank] = count;
            trial.starts[rank] = rank * count;
            trial.types[rank] = type;
        }
        struct data data = {in, count, type, trial.counts, trial.starts, trial.types};
        trial.call = (struct call){shape->kind, false, comm, data, data, 0, MPI_SUM};
        trial.call.receive.buffer = out;
        trial.call.send.types = trial.call.receive.types = shape->kind == ALLTOALLW ? trial.types : NULL;
        time_both(&trial, sent, medians);
    }
    if (out != in)
        free(out);
    free(in);
    free(trial.counts);
    free(trial.types);
}

/* Rank 0 says which it is. Returns false after the last. */
static bool compare_next(const struct shape_of_call *own, int *members, double medians[2])
{
    struct shape_of_call shape = own ? *own : (struct shape_of_call){.calls = 0};
    if (REAL(Bcast)(&shape, sizeof shape, MPI_BYTE, 0, offload.own_world) || !shape.calls)
        return false;
    for (int rank = 0; own && rank < shape.ranks; rank++)
        members[rank] = own->world_ranks ? own->world_ranks[rank] : rank;
    REAL(Bcast)(members, shape.ranks, MPI_INT, 0, offload.own_world);
    int place = 0;
    while (place < shape.ranks && members[place] != offload.world_rank)
        place++;
    MPI_Comm comm = MPI_COMM_NULL;
    REAL(Comm_split)(offload.own_world, place < shape.ranks ? 0 : MPI_UNDEFINED, place, &comm);
    if (comm != MPI_COMM_NULL) {
        repeat_shape(&shape, comm, medians);
        REAL(Comm_free)(&comm);
    }
    return true;
}

void compare_print(void)
{
    int size;
    PMPI_Comm_size(offload.own_world, &size);
    int *members = malloc(sizeof(int) * (size_t)size);
    bool is_first = offload.world_rank == 0, can_compare = !on_any_rank(offload.own_world, !members) && members;
    qsort(shapes, shape_count, sizeof *shapes, by_weight);
    if (is_first)
        fprintf(stderr, "tutti_mpi: %-20s %6s %11s %10s %11s %11s %6s\n", "compared", "ranks", "block bytes", "calls",
                "us in MPI", "us in Tutti", "gain");
    double totals[2] = {0};
    size_t next = 0;
    for (; can_compare; next++) {
        double medians[2] = {0};
        const struct shape_of_call *own = next < shape_count && next < COMPARED_SHAPES ? &shapes[next] : NULL;
        if (!compare_next(own, members, medians))
            break;
        if (!own || !medians[true])
            continue;
        fprintf(stderr, "tutti_mpi: %-20s %6d %11lu %10lu %11.2f %11.2f %6.2f\n", kinds[own->kind].name, own->ranks,
                own->bytes / own->calls, own->calls, medians[false] * 1e6, medians[true] * 1e6,
                medians[false] / medians[true]);
        totals[false] += medians[false] * (double)own->calls;
        totals[true] += medians[true] * (double)own->calls;
    }
    for (size_t i = 0; i < shape_count; i++) {
        calls_left_out += i < next ? 0 : shapes[i].calls;
        free(shapes[i].world_ranks);
    }
    if (is_first)
        fprintf(stderr,
                "tutti_mpi: with no rank late, these calls of rank 0 take %.4g s in the MPI and %.4g s in Tutti; %lu "
                "others "
                "were not compared\n",
                totals[false], totals[true], calls_left_out);
    free(members);
}
