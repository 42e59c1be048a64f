/* Messages at the ends of what a link carries. */
#include "scenarios.h"

#include <stdlib.h>
#include <unistd.h>

enum { LONG = 9 << 20 };

static void root_runs_ahead(void)
{
    usleep(rank ? 20000 : 0);
    for (int round = 0; round < 5000; round++) {
        int value = rank ? -1 : round;
        MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
        EXPECT(value == round);
    }
}

static void long_blocks(int *data)
{
    for (int i = 0; i < LONG; i++)
        data[(size_t)rank * LONG + i] = i ^ rank;
    MPI_Gather(rank ? data + (size_t)rank * LONG : MPI_IN_PLACE, LONG, MPI_INT, data, LONG, MPI_INT, 0, WORLD);
    for (size_t i = 0; !rank && i < (size_t)size * LONG; i++)
        EXPECT(data[i] == (int)(i % LONG ^ i / LONG));
}

/* A sender whose message is refused must get its buffer back, and the next communicator must work. */
static void refused_blocks(int *data)
{
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    EXPECT(MPI_Allreduce(MPI_IN_PLACE, data, LONG - rank, MPI_INT, MPI_BXOR, comm) != MPI_SUCCESS);
    MPI_Comm_free(&comm);
    sum_ranks(WORLD, rank_sum);
}

void lengths(void)
{
    int *data = malloc(sizeof(int) * LONG * size);
    EXPECT(data);
    root_runs_ahead();
    long_blocks(data);
    refused_blocks(data);
    free(data);
}

enum { UNTOUCHED = -1, MOST_RANKS = 8 };

/* Block b has `sent` values of rank b, or of `from`, and then nothing new. */
static void expect_short_blocks(int *data, int blocks, int sent, int room, int from, int after)
{
    for (int i = 0; i < blocks * room; i++) {
        EXPECT(data[i] == (i % room < sent ? (from < 0 ? i / room : from) : after));
        data[i] = UNTOUCHED;
    }
}

static void receive_too_much(int sent)
{
    int room = 2 * sent + 1, *in = malloc(2 * sizeof(int) * room * size), *out = in + (size_t)room * size;
    int sents[MOST_RANKS], rooms[MOST_RANKS], starts[MOST_RANKS];
    EXPECT(in && size <= MOST_RANKS);
    for (int i = 0; i < room * size; i++)
        in[i] = rank, out[i] = UNTOUCHED;
    for (int i = 0; i < size; i++)
        sents[i] = sent, rooms[i] = room, starts[i] = i * room;
    MPI_Bcast(rank ? out : in, rank ? room : sent, MPI_INT, 0, WORLD);
    expect_short_blocks(out, rank > 0, sent, room, 0, UNTOUCHED);
    MPI_Scatter(in, sent, MPI_INT, out, room, MPI_INT, 1, WORLD);
    expect_short_blocks(out, 1, sent, room, 1, UNTOUCHED);
    MPI_Scatterv(in, sents, starts, MPI_INT, out, room, MPI_INT, 0, WORLD);
    expect_short_blocks(out, 1, sent, room, 0, UNTOUCHED);
    MPI_Gather(in, sent, MPI_INT, out, room, MPI_INT, 0, WORLD);
    expect_short_blocks(out, rank ? 0 : size, sent, room, -1, UNTOUCHED);
    MPI_Gatherv(in, sent, MPI_INT, out, rooms, starts, MPI_INT, 0, WORLD);
    expect_short_blocks(out, rank ? 0 : size, sent, room, -1, UNTOUCHED);
    MPI_Allgather(in, sent, MPI_INT, out, room, MPI_INT, WORLD);
    expect_short_blocks(out, size, sent, room, -1, UNTOUCHED);
    MPI_Alltoall(in, sent, MPI_INT, out, room, MPI_INT, WORLD);
    expect_short_blocks(out, size, sent, room, -1, UNTOUCHED);
    MPI_Alltoallv(in, sents, starts, MPI_INT, out, rooms, starts, MPI_INT, WORLD);
    expect_short_blocks(out, size, sent, room, -1, UNTOUCHED);
    MPI_Allgatherv(in, sent, MPI_INT, out, rooms, starts, MPI_INT, WORLD);
    expect_short_blocks(out, size, sent, room, -1, 0);
    free(in);
}

/* Receive counts that are too large are forgiven. One that is too small is not. */
void long_counts(void)
{
    receive_too_much(3001), receive_too_much(300007);
    /* A message may arrive at any moment of its receiver's call. */
    for (int round = 0; round < 300; round++)
        receive_too_much(1 + round % 5);
    MPI_Comm comm;
    int two[2] = {0};
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    EXPECT(MPI_Bcast(two, rank ? 1 : 2, MPI_INT, 0, comm) != MPI_SUCCESS || rank == 0);
    MPI_Comm_free(&comm);
}
