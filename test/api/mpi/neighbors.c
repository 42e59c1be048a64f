/* The neighbourhood collectives and alltoallw. What each block must hold follows from the graph alone. */
#include "scenarios.h"

#include <stdlib.h>

enum { MOST_BLOCKS = 8, UNTOUCHED = -1, FORMS = 5 };

struct graph {
    MPI_Comm comm;
    int ins, outs;
    int sources[MOST_BLOCKS], source_blocks[MOST_BLOCKS]; /* which block of which rank arrives */
};

struct layout {
    int counts[MOST_BLOCKS], starts[MOST_BLOCKS], strides[MOST_BLOCKS];
    MPI_Aint addresses[MOST_BLOCKS];
    MPI_Datatype types[MOST_BLOCKS];
};

static int value(int from, int block, int i)
{
    return from * 1000003 + block * 100003 + i;
}

/* The v and w forms put the blocks in reverse, and in the w form every other one has gaps. */
static struct layout lay_out(int form, int blocks, int count, int parity, MPI_Datatype gapped)
{
    struct layout at = {0};
    for (int block = 0; block < blocks; block++) {
        bool has_gaps = form == 4 && (block + parity) % 2;
        at.counts[block] = count;
        at.starts[block] = form == 0 || form == 2 ? block * count : (blocks - 1 - block) * 2 * count;
        at.addresses[block] = at.starts[block] * (MPI_Aint)sizeof(int);
        at.strides[block] = 1 + has_gaps;
        at.types[block] = has_gaps ? gapped : MPI_INT;
    }
    return at;
}

#define CALL(name, ...)                                                                                                \
    (blocks ? MPI_Neighbor_##name(__VA_ARGS__, comm) : MPI_Ineighbor_##name(__VA_ARGS__, comm, &request))

static void call(int form, bool blocks, MPI_Comm comm, const int *in, const struct layout *from, int *out,
                 const struct layout *to, int count)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (form == 0)
        CALL(allgather, in, count, MPI_INT, out, count, MPI_INT);
    else if (form == 1)
        CALL(allgatherv, in, count, MPI_INT, out, to->counts, to->starts, MPI_INT);
    else if (form == 2)
        CALL(alltoall, in, count, MPI_INT, out, count, MPI_INT);
    else if (form == 3)
        CALL(alltoallv, in, from->counts, from->starts, MPI_INT, out, to->counts, to->starts, MPI_INT);
    else
        CALL(alltoallw, in, from->counts, from->addresses, from->types, out, to->counts, to->addresses, to->types);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void check_form(const struct graph *graph, int form, bool blocks, int count, MPI_Datatype gapped)
{
    int room = 2 * MOST_BLOCKS * count, *in = calloc(3 * (size_t)room + 1, sizeof(int)), *out = in + room,
        *right = out + room;
    EXPECT(in);
    struct layout from = lay_out(form, form < 2 ? 1 : graph->outs, count, 0, gapped);
    struct layout to = lay_out(form, graph->ins, count, rank, gapped);
    for (int i = 0; i < room; i++)
        out[i] = right[i] = UNTOUCHED;
    for (int i = 0; i < count; i++) {
        for (int block = 0; block < (form < 2 ? 1 : graph->outs); block++)
            in[from.starts[block] + i * from.strides[block]] = value(rank, block, i);
        for (int block = 0; block < graph->ins; block++) {
            if (graph->sources[block] != MPI_PROC_NULL)
                right[to.starts[block] + i * to.strides[block]] =
                    value(graph->sources[block], form < 2 ? 0 : graph->source_blocks[block], i);
        }
    }
    call(form, blocks, graph->comm, in, &from, out, &to, count);
    for (int i = 0; i < room; i++)
        EXPECT(out[i] == right[i]);
    free(in);
}

static void check_graph(struct graph graph, MPI_Datatype gapped)
{
    static const int counts[] = {0, 3, 20011};
    for (int i = 0; i < 2 * 3 * FORMS; i++)
        check_form(&graph, i % FORMS, i / FORMS % 2, counts[i / FORMS / 2], gapped);
    MPI_Comm_free(&graph.comm);
}

/* Along the second axis a rank is both of its own neighbours. */
static struct graph grid(int is_periodic)
{
    struct graph graph = {.ins = 4, 4, {previous, next, rank, rank}, {1, 0, 3, 2}};
    MPI_Cart_create(WORLD, 2, (int[]){size, 1}, (int[]){is_periodic, true}, false, &graph.comm);
    graph.sources[0] = is_periodic || rank > 0 ? previous : MPI_PROC_NULL;
    graph.sources[1] = is_periodic || next > 0 ? next : MPI_PROC_NULL;
    return graph;
}

/* A line with two edges from each rank to the next. So its ends have no sources, or no destinations. */
static struct graph double_line(void)
{
    struct graph graph = {.ins = rank ? 2 : 0, next ? 2 : 0, {previous, previous}, {0, 1}};
    MPI_Dist_graph_create_adjacent(WORLD, graph.ins, graph.sources, (int[]){1, 1}, graph.outs, (int[]){next, next},
                                   (int[]){1, 1}, MPI_INFO_NULL, false, &graph.comm);
    return graph;
}

/* Rank 0 is in the middle. */
static struct graph star(void)
{
    struct graph graph = {.ins = rank ? 1 : size - 1, rank ? 1 : size - 1, .source_blocks = {rank ? rank - 1 : 0}};
    int ends[MOST_BLOCKS], edges[2 * MOST_BLOCKS] = {0};
    for (int i = 0; i < size; i++) {
        ends[i] = size - 1 + i;
        edges[i] = i + 1 < size ? i + 1 : 0;
        graph.sources[i] = rank ? 0 : i + 1;
    }
    MPI_Graph_create(WORLD, size, ends, edges, false, &graph.comm);
    return graph;
}

static void check_alltoallw(int count, bool has_gaps, bool in_place, MPI_Datatype gapped)
{
    int room = 2 * size * count, *in = calloc(2 * (size_t)room, sizeof(int)), *out = in + room, starts[MOST_BLOCKS];
    EXPECT(in);
    struct layout to = lay_out(has_gaps ? 4 : 3, size, count, rank, gapped);
    struct layout from = in_place ? to : lay_out(has_gaps ? 4 : 3, size, count, 0, gapped);
    for (int block = 0; block < size; block++) {
        starts[block] = (int)to.addresses[block];
        for (int i = 0; i < count; i++)
            (in_place ? out : in)[from.starts[block] + i * from.strides[block]] = value(rank, block, i);
    }
    MPI_Alltoallw(in_place ? MPI_IN_PLACE : in, from.counts, starts, from.types, out, to.counts, starts, to.types,
                  WORLD);
    for (int i = 0; i < room; i++) {
        int block = size - 1 - i / (2 * count), at = i % (2 * count), stride = to.strides[block];
        EXPECT(out[i] == (at % stride || at / stride >= count ? 0 : value(block, rank, at / stride)));
    }
    free(in);
}

void neighbors(void)
{
    MPI_Datatype gapped;
    EXPECT(size <= MOST_BLOCKS);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &gapped);
    MPI_Type_commit(&gapped);
    check_graph(grid(true), gapped);
    check_graph(grid(false), gapped);
    check_graph(double_line(), gapped);
    check_graph(star(), gapped);
    for (int form = 0; form < 8; form++)
        check_alltoallw(form & 1 ? 70001 : 2, form & 2, form & 4, gapped);
    MPI_Type_free(&gapped);
}
