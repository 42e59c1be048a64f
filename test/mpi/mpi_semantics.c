/* mpi_semantics SCENARIO...: what a program may rely on in MPI beyond the results of single collectives.
 * For 2 or more ranks. Rank 0 prints "SCENARIO passed" after each. */
#include "scenarios.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LARGE = 1 << 20, THREADS = 3 };
int rank, size, rank_sum, next, previous;

void expect(bool holds, const char *condition, const char *file, int line)
{
    if (!holds) {
        fprintf(stderr, "rank %d, %s:%d: expected %s\n", rank, file, line, condition);
        MPI_Abort(WORLD, 1);
    }
}

void sum_ranks(MPI_Comm comm, int expected)
{
    int sum = -1;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
    EXPECT(sum == expected);
}

static void no_starvation(void)
{
    int *data = calloc(LARGE, sizeof(int)), token = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    EXPECT(data);
    /* Rank 1 reaches the barrier only when rank 0's MPI has taken in a synchronous send. */
    if (rank == 0)
        MPI_Irecv(data, LARGE, MPI_INT, 1, 0, WORLD, &request);
    if (rank == 1) {
        usleep(20000);
        MPI_Ssend(data, LARGE, MPI_INT, 0, 0, WORLD);
    }
    MPI_Barrier(WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    /* Rank 0 blocks in the MPI until rank 1 has finished an allreduce that needs rank 0's work. */
    for (int i = 0; i < LARGE; i++)
        data[i] = rank + i;
    usleep(rank == 1 ? 20000 : 0);
    MPI_Iallreduce(MPI_IN_PLACE, data, LARGE, MPI_INT, MPI_SUM, WORLD, &request);
    if (rank == 0)
        MPI_Recv(&token, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Send(&token, 1, MPI_INT, 0, 0, WORLD);
    for (int i = 0; i < LARGE; i++)
        EXPECT(data[i] == rank_sum + size * i);
    free(data);
}

static int handled_errors;
static MPI_Comm failed_comm;

static void note_error(MPI_Comm *comm, int *error, ...)
{
    handled_errors += *error != MPI_SUCCESS;
    failed_comm = *comm;
}

/* Ranks that disagree on the count. An MPI by itself need not notice. */
static void errors(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(note_error, &handler);
    for (int way = 0; way < 3; way++) {
        int in[2] = {0}, out[2], count = rank == 0 ? 1 : 2;
        MPI_Comm comm;
        MPI_Request requests[2] = {MPI_REQUEST_NULL};
        MPI_Status statuses[2] = {{.MPI_ERROR = -1}};
        MPI_Comm_dup(WORLD, &comm);
        MPI_Comm_set_errhandler(comm, handler);
        handled_errors = 0;
        int error = way == 0 ? MPI_Allreduce(in, out, count, MPI_INT, MPI_SUM, comm)
                             : MPI_Iallreduce(in, out, count, MPI_INT, MPI_SUM, comm, &requests[1]);
        if (!error && way == 1)
            error = MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
        if (!error && way == 2) {
            EXPECT(MPI_Waitall(2, requests, statuses) == MPI_ERR_IN_STATUS && statuses[0].MPI_ERROR == MPI_SUCCESS);
            error = statuses[1].MPI_ERROR;
        }
        EXPECT(error != MPI_SUCCESS && handled_errors == 1 && failed_comm == comm);
        MPI_Comm_free(&comm);
    }
    MPI_Errhandler_free(&handler);
    sum_ranks(WORLD, rank_sum);
}

/* Rank 0 has no memory to pack its data. The others must not take its next call for that one. */
static void no_memory(void)
{
    MPI_Comm comm;
    MPI_Datatype gapped, vast;
    int value = rank;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &gapped);
    MPI_Type_contiguous(1 << 26, gapped, &vast);
    MPI_Type_commit(&vast);
    if (rank == 0)
        EXPECT(MPI_Bcast(&value, 1 << 30, vast, 0, comm) == MPI_ERR_NO_MEM);
    EXPECT(MPI_Bcast(&value, 1, MPI_INT, 0, comm) != MPI_SUCCESS);
    MPI_Type_free(&gapped), MPI_Type_free(&vast);
    MPI_Comm_free(&comm);
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

/* One call for each reason that the report gives. */
static void left_to_mpi(void)
{
    int result = -1, best[2], own[2] = {rank % 2, rank};
    MPI_Op op;
    MPI_Op_create(add, true, &op);
    MPI_Allreduce(&rank, &result, 1, MPI_INT, op, WORLD);
    EXPECT(result == rank_sum);
    MPI_Op_free(&op);
    MPI_Allreduce(own, best, 1, MPI_2INT, MPI_MAXLOC, WORLD);
    EXPECT(best[0] == 1 && best[1] == 1);
    MPI_Scan(&rank, &result, 1, MPI_INT, MPI_SUM, WORLD);
    EXPECT(result == rank * (rank + 1) / 2);
    sum_ranks(MPI_COMM_SELF, rank);

    MPI_Comm part, across, ring, copy;
    MPI_Comm_split(WORLD, rank == 0, rank, &part);
    MPI_Intercomm_create(part, 0, WORLD, rank == 0, 0, &across);
    sum_ranks(across, rank == 0 ? rank_sum : 0);
    MPI_Cart_create(WORLD, 1, &size, &(int){true}, false, &ring);
    MPI_Neighbor_allgather(&rank, 1, MPI_INT, best, 1, MPI_INT, ring);
    EXPECT(best[0] == previous && best[1] == next);

    MPI_Request request;
    PMPI_Comm_dup(WORLD, &copy);              /* as a Fortran binding may */
    for (int round = 0; round < 2; round++) { /* only the first goes to the MPI */
        MPI_Ibarrier(copy, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        sum_ranks(copy, rank_sum);
    }
    MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
    MPI_Error_class(MPI_Bcast(&result, 1, MPI_INT, size, copy), &result);
    EXPECT(result == MPI_ERR_ROOT);
    MPI_Comm_free(&part), MPI_Comm_free(&across), MPI_Comm_free(&ring), MPI_Comm_free(&copy);
}

static MPI_Datatype committed(MPI_Datatype type)
{
    MPI_Type_commit(&type);
    return type;
}

static void datatypes(void)
{
    MPI_Datatype swapped, pair, absolute;
    MPI_Type_indexed(2, (int[]){1, 1}, (int[]){1, 0}, MPI_INT, &swapped); /* no gap, and yet not plain */
    MPI_Type_contiguous(2, MPI_INT, &pair);
    swapped = committed(swapped), pair = committed(pair);
    int two[2] = {rank + 1, rank + 2};
    MPI_Bcast(two, 1, rank == 0 ? pair : swapped, 0, WORLD);
    EXPECT(two[rank != 0] == 1 && two[rank == 0] == 2);
    MPI_Allreduce(MPI_IN_PLACE, two, rank == 0 ? 2 : 1, rank == 0 ? MPI_INT : swapped, MPI_SUM, WORLD);
    EXPECT(two[rank != 0] == size && two[rank == 0] == 2 * size);

    MPI_Aint address;
    MPI_Request request;
    MPI_Get_address(two, &address);
    MPI_Type_create_hindexed(1, &(int){1}, &address, swapped, &absolute);
    absolute = committed(absolute);
    two[0] = 10 * rank, two[1] = 10 * rank + 1;
    usleep(rank == 1 ? 5000 : 0);
    MPI_Ibcast(MPI_BOTTOM, 1, absolute, 1, WORLD, &request);
    MPI_Type_free(&absolute), MPI_Type_free(&swapped), MPI_Type_free(&pair);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(two[0] == 10 && two[1] == 11);

    struct {
        double number;
        int index;
    } padded[2] = {{rank, rank}, {rank + 0.5, -rank}};
    MPI_Bcast(padded, 2, MPI_DOUBLE_INT, 1, WORLD);
    EXPECT(padded[0].index == 1 && padded[1].number == 1.5 && padded[1].index == -1);

    int all[size], counts[size], displacements[size];
    for (int i = 0; i < size; i++)
        counts[i] = 1, displacements[i] = -i;
    MPI_Allgatherv(&rank, 1, MPI_INT, &all[size - 1], counts, displacements, MPI_INT, WORLD);
    for (int i = 0; i < size; i++)
        EXPECT(all[size - 1 - i] == i);
}

static void *use_own_communicator(void *argument)
{
    MPI_Comm comm = *(MPI_Comm *)argument;
    for (int round = 0; round < 200; round++) {
        int mine = rank + round, sum;
        MPI_Request request;
        MPI_Iallreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, comm, &request);
        sum_ranks(comm, rank_sum);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EXPECT(sum == rank_sum + size * round);
    }
    return NULL;
}

static void threads(void)
{
    pthread_t ids[THREADS];
    MPI_Comm comms[THREADS];
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < THREADS; i++)
        EXPECT(pthread_create(&ids[i], NULL, use_own_communicator, &comms[i]) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(ids[i], NULL);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&comms[i]);
}

/* More bytes than an int counts. */
static void huge(void)
{
    size_t count = (1UL << 28) + 3;
    double *data = calloc(count, sizeof *data);
    EXPECT(data);
    data[1] = data[count - 1] = rank + 1;
#if MPI_VERSION >= 4
    MPI_Bcast_c(data, (MPI_Count)(count * sizeof *data), MPI_BYTE, 0, WORLD);
#else
    MPI_Bcast(data, (int)count, MPI_DOUBLE, 0, WORLD);
#endif
    EXPECT(data[1] == 1 && data[count - 1] == 1);
    free(data);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"requests", mixed_requests},   {"starvation", no_starvation}, {"errors", errors},
                     {"no_memory", no_memory},       {"left", left_to_mpi},         {"communicators", communicators},
                     {"constructors", constructors}, {"late", late_clean_up},       {"freed", teams_are_freed},
                     {"datatypes", datatypes},       {"threads", threads},          {"huge", huge}};
    int level, wanted = argc > 1 && strcmp(argv[1], "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    MPI_Init_thread(&argc, &argv, wanted, &level);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    EXPECT(level >= wanted && size >= 2);
    rank_sum = size * (size - 1) / 2, next = (rank + 1) % size, previous = (rank + size - 1) % size;
    for (int word = 1; word < argc; word++)
        for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++)
            if (strcmp(argv[word], scenarios[i].name) == 0) {
                scenarios[i].run();
                if (rank == 0)
                    printf("%s passed\n", argv[word]);
            }
    return MPI_Finalize();
}
