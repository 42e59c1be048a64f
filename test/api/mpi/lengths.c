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
