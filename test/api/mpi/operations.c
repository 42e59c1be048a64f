/* Scans, MAXLOC and MINLOC, users' operations, and Fortran's types. */
#include "scenarios.h"

#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LONG = 50021, MODULUS = 30011, GAP = -7 };

static void scans(int count)
{
    long *in = malloc(2 * sizeof(long) * count), *out = in + count;
    EXPECT(in);
    for (int form = 0; form < 8; form++) {
        bool excludes = form & 1, in_place = form & 2;
        MPI_Request request = MPI_REQUEST_NULL;
        for (int i = 0; i < count; i++)
            out[i] = in[i] = (long)i * rank + 1;
        const void *from = in_place ? MPI_IN_PLACE : in;
        if (form & 4)
            (excludes ? MPI_Iexscan : MPI_Iscan)(from, out, count, MPI_LONG, MPI_SUM, WORLD, &request);
        else
            (excludes ? MPI_Exscan : MPI_Scan)(from, out, count, MPI_LONG, MPI_SUM, WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        long terms = rank + !excludes;
        for (int i = 0; i < count; i++)
            EXPECT(in[i] == (long)i * rank + 1 && out[i] == (terms ? i * terms * (terms - 1) / 2 + terms : 1));
    }
    free(in);
}

/* Values repeat, so that the lowest index must win. */
#define CHECK_PAIRS(Value, Index, type)                                                                                \
    for (int form = 0; form < 4; form++) {                                                                             \
        int count = form & 2 ? LONG : 3, sign = form & 1 ? -1 : 1;                                                     \
        struct {                                                                                                       \
            Value value;                                                                                               \
            Index index;                                                                                               \
        } *pairs = calloc(count, sizeof *pairs);                                                                       \
        EXPECT(pairs);                                                                                                 \
        for (int i = 0; i < count; i++)                                                                                \
            pairs[i].value = (Value)pair_value(rank, i), pairs[i].index = (Index)(size - rank);                        \
        MPI_Allreduce(MPI_IN_PLACE, pairs, count, type, sign < 0 ? MPI_MINLOC : MPI_MAXLOC, WORLD);                    \
        for (int i = 0; i < count; i++) {                                                                              \
            int best = best_rank(i, sign);                                                                             \
            EXPECT(pairs[i].value == (Value)pair_value(best, i) && pairs[i].index == (Index)(size - best));            \
        }                                                                                                              \
        free(pairs);                                                                                                   \
    }

static int pair_value(int of_rank, int i)
{
    return (of_rank * (i % 5) + i / 5) % 3 - 1;
}

static int best_rank(int i, int sign)
{
    int best = 0;
    for (int other = 1; other < size; other++)
        best = sign * pair_value(other, i) >= sign * pair_value(best, i) ? other : best;
    return best;
}

static void locations(void)
{
    CHECK_PAIRS(float, int, MPI_FLOAT_INT)
    CHECK_PAIRS(double, int, MPI_DOUBLE_INT)
    CHECK_PAIRS(long, int, MPI_LONG_INT)
    CHECK_PAIRS(int, int, MPI_2INT)
    CHECK_PAIRS(short, int, MPI_SHORT_INT)
    CHECK_PAIRS(long double, int, MPI_LONG_DOUBLE_INT)
    CHECK_PAIRS(float, float, MPI_2REAL)
    CHECK_PAIRS(double, double, MPI_2DOUBLE_PRECISION)
}

/* The function x -> scale * x + shift. Composing them does not commute. */
struct map {
    int scale, gap, shift;
};

static MPI_Datatype map_type;
static pthread_t caller;

static struct map composed(struct map first, struct map then)
{
    return (struct map){first.scale * then.scale % MODULUS, then.gap,
                        (first.shift * then.scale + then.shift) % MODULUS};
}

static void compose(void *in, void *inout, int *count, MPI_Datatype *type)
{
    EXPECT(*type == map_type && pthread_equal(caller, pthread_self()));
    for (int i = 0; i < *count; i++)
        ((struct map *)inout)[i] = composed(((struct map *)in)[i], ((struct map *)inout)[i]);
}

static struct map map_of(int of_rank, int i)
{
    return (struct map){2 + of_rank + i % 7, GAP, (i + 3 * of_rank) % MODULUS};
}

static void expect_maps(const struct map *maps, int count, int ranks, int first)
{
    for (int i = 0; i < count; i++) {
        struct map right = map_of(0, first + i);
        for (int other = 1; other < ranks; other++)
            right = composed(right, map_of(other, first + i));
        EXPECT(!memcmp(&maps[i], &right, sizeof right));
    }
}

static void fill_maps(struct map *maps, int count)
{
    for (int i = 0; i < count; i++)
        maps[i] = map_of(rank, i);
}

/* A request is pending meanwhile, so Tutti's thread is awake, and must not be the one that calls the function. */
static void in_rank_order(int count, bool has_gap)
{
    MPI_Op op;
    MPI_Request request;
    struct map *in = malloc(2 * sizeof *in * count * size), *out = in + (size_t)count * size;
    EXPECT(in);
    has_gap ? MPI_Type_vector(2, 1, 2, MPI_INT, &map_type) : MPI_Type_contiguous(3, MPI_INT, &map_type);
    MPI_Type_commit(&map_type);
    MPI_Op_create(compose, false, &op);
    caller = pthread_self();
    if (rank == 0)
        MPI_Ibarrier(WORLD, &request);
    MPI_Comm other;
    MPI_Comm_dup(WORLD, &other);
    fill_maps(in, count * size), fill_maps(out, count * size);
    usleep(rank ? 5000 : 0);
    MPI_Allreduce(in, out, count, map_type, op, other);
    expect_maps(out, count, size, 0);
    MPI_Scan(in, out, count, map_type, op, other);
    expect_maps(out, count, rank + 1, 0);
    MPI_Reduce(in, out, count, map_type, op, size - 1, other);
    expect_maps(out, rank == size - 1 ? count : 0, size, 0);
    MPI_Reduce_scatter_block(MPI_IN_PLACE, in, count, map_type, op, other);
    expect_maps(in, count, size, rank * count);
    if (rank != 0)
        MPI_Ibarrier(WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&other), MPI_Op_free(&op), MPI_Type_free(&map_type);
    free(in);
}

static void add_ints(void *in, void *inout, int *count, MPI_Datatype *type)
{
    EXPECT(*type == MPI_INT);
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

static void commuting(void)
{
    MPI_Op op;
    int *sums = malloc(sizeof(int) * LONG);
    EXPECT(sums);
    for (int i = 0; i < LONG; i++)
        sums[i] = rank + i;
    MPI_Op_create(add_ints, true, &op);
    MPI_Allreduce(MPI_IN_PLACE, sums, LONG, MPI_INT, op, WORLD);
    for (int i = 0; i < LONG; i++)
        EXPECT(sums[i] == rank_sum + size * i);
    MPI_Op_free(&op);
    free(sums);
}

#define CHECK_SUM(Type, type)                                                                                          \
    {                                                                                                                  \
        Type sums[2] = {(Type)rank, (Type)(-rank)};                                                                    \
        MPI_Allreduce(MPI_IN_PLACE, sums, 2, type, MPI_SUM, WORLD);                                                    \
        EXPECT(sums[0] == (Type)rank_sum && sums[1] == (Type)(-rank_sum));                                             \
    }

static void fortran_types(void)
{
    CHECK_SUM(char, MPI_CHAR)
    CHECK_SUM(signed char, MPI_INTEGER1)
    CHECK_SUM(short, MPI_INTEGER2)
    CHECK_SUM(long, MPI_INTEGER8)
    CHECK_SUM(float, MPI_REAL4)
    CHECK_SUM(double, MPI_REAL8)
    CHECK_SUM(double _Complex, MPI_COMPLEX16)
    MPI_Datatype precise;
    MPI_Type_create_f90_real(12, 100, &precise);
    CHECK_SUM(double, precise)
    for (int truth = -1; truth <= 1; truth += 2) {
        int all[2] = {truth, rank ? truth : 0}, any[2] = {0, rank ? 0 : truth};
        MPI_Allreduce(MPI_IN_PLACE, all, 2, MPI_LOGICAL, MPI_LAND, WORLD);
        MPI_Allreduce(MPI_IN_PLACE, any, 2, MPI_LOGICAL, MPI_LOR, WORLD);
        EXPECT(all[0] == truth && !all[1] && !any[0] && any[1] == truth);
    }
}

void operations(void)
{
    scans(1), scans(LONG);
    locations();
    for (int form = 0; form < 4; form++)
        in_rank_order(form & 1 ? LONG : 2, form & 2);
    commuting();
    fortran_types();
}
