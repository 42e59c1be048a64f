/* mpi_semantics SCENARIO...: what a program may rely on in MPI beyond the results of single collectives.
 * For 2 or more ranks. Rank 0 prints "SCENARIO passed" after each. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "scenarios.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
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

static long sleeps(void)
{
    struct rusage usage;
    EXPECT(getrusage(RUSAGE_THREAD, &usage) == 0);
    return usage.ru_nvcsw;
}

/* Rank 0 is long in a barrier, which rank 1 reaches only after many messages, and then after many accesses. */
static void traffic(void)
{
    enum { STEPS = 100 };
    int values[STEPS], total = 0;
    MPI_Request requests[STEPS];
    long before = sleeps();
    for (int step = 0; rank == 0 && step < STEPS; step++)
        MPI_Irecv(&values[step], 1, MPI_INT, 1, step, WORLD, &requests[step]);
    usleep(rank == 1 ? 100000 : 0);
    for (int step = 0; rank == 1 && step < STEPS; step++)
        MPI_Ssend(&step, 1, MPI_INT, 0, step, WORLD);
    MPI_Barrier(WORLD);
    EXPECT(rank || sleeps() > before);
    for (int step = 0; rank == 0 && step < STEPS; step++) {
        MPI_Wait(&requests[step], MPI_STATUS_IGNORE);
        EXPECT(values[step] == step);
    }

    MPI_Win window;
    MPI_Win_create(&total, sizeof total, sizeof total, MPI_INFO_NULL, WORLD, &window);
    for (int step = 0; rank == 1 && step < STEPS; step++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Accumulate(&(int){1}, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window);
        MPI_Win_unlock(0, window);
    }
    MPI_Barrier(WORLD);
    /* The MPI may sleep by itself now and then, so the best of a few waits counts. */
    long fewest = STEPS;
    for (int attempt = 0; attempt < 5; attempt++) {
        before = sleeps();
        usleep(rank == 1 ? 30000 : 0);
        MPI_Barrier(WORLD);
        fewest = sleeps() - before < fewest ? sleeps() - before : fewest;
    }
    EXPECT(rank || fewest < 10);
    MPI_Win_free(&window);
    EXPECT(rank || total == STEPS);
}

/* Each rank in turn is the root, and then makes no call until the others have finished. */
static void nothing_owed(void)
{
    atomic_int *finished;
    MPI_Win window;
    MPI_Win_allocate_shared(rank ? 0 : sizeof *finished, 1, MPI_INFO_NULL, WORLD, &finished, &window);
    MPI_Win_shared_query(window, 0, &(MPI_Aint){0}, &(int){0}, &finished);
    if (rank == 0)
        *finished = 0;
    MPI_Barrier(WORLD);
    int *data = calloc(LARGE, sizeof(int));
    EXPECT(data);
    for (int round = 0; round < 4; round++) {
        int count = round < 2 ? 1 : LARGE, root = round / 2;
        MPI_Comm unseen;
        MPI_Request request = MPI_REQUEST_NULL;
        PMPI_Comm_dup(WORLD, &unseen);
        data[count - 1] = round + rank;
        usleep(rank == root ? 0 : 5000);
        round % 2 ? MPI_Ibcast(data, count, MPI_INT, root, WORLD, &request)
                  : MPI_Bcast(data, count, MPI_INT, root, unseen);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EXPECT(data[count - 1] == round + root);
        for (++*finished; *finished < size * (round + 1);)
            usleep(100);
        MPI_Comm_free(&unseen);
    }
    free(data);
    MPI_Win_free(&window);
}

static void keep(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
}

/* Rank 0 has no memory for the operands of its function. The others must not take its next call for that one. */
static void no_memory(void)
{
    MPI_Comm comm;
    MPI_Datatype vast;
    MPI_Op op;
    int value = rank;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Type_create_hvector(2, 1, (MPI_Aint)1 << 56, MPI_INT, &vast);
    MPI_Type_commit(&vast);
    MPI_Op_create(keep, true, &op);
    if (rank == 0)
        EXPECT(MPI_Allreduce(MPI_IN_PLACE, &value, 1, vast, op, comm) == MPI_ERR_NO_MEM);
    EXPECT(MPI_Bcast(&value, 1, MPI_INT, 0, comm) != MPI_SUCCESS);
    MPI_Type_free(&vast), MPI_Op_free(&op);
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
    int result = -1;
    MPI_Op op;
    MPI_Request request;
    MPI_Op_create(add, true, &op);
    MPI_Iallreduce(&rank, &result, 1, MPI_INT, op, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(result == rank_sum);
    MPI_Op_free(&op);
    MPI_Scan(&rank, &result, 1, MPI_INT, MPI_SUM, WORLD);
    EXPECT(result == rank * (rank + 1) / 2);
    sum_ranks(MPI_COMM_SELF, rank);

    MPI_Comm part, across, copy;
    MPI_Comm_split(WORLD, rank == 0, rank, &part);
    MPI_Intercomm_create(part, 0, WORLD, rank == 0, 0, &across);
    sum_ranks(across, rank == 0 ? rank_sum : 0);
    PMPI_Comm_dup(WORLD, &copy); /* as a Fortran binding may */
    MPI_Ibarrier(copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
    MPI_Error_class(MPI_Bcast(&result, 1, MPI_INT, size, copy), &result);
    EXPECT(result == MPI_ERR_ROOT);
    MPI_Comm_free(&part), MPI_Comm_free(&across), MPI_Comm_free(&copy);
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

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"requests", mixed_requests},
                     {"starvation", no_starvation},
                     {"traffic", traffic},
                     {"errors", failed_requests},
                     {"persistent", persistent_requests},
                     {"lone", lone_requests},
                     {"fortran", fortran_requests},
                     {"owed", nothing_owed},
                     {"blocks", odd_blocks},
                     {"last_words", last_words},
                     {"sessions", sessions},
                     {"no_memory", no_memory},
                     {"left", left_to_mpi},
                     {"communicators", communicators},
                     {"constructors", constructors},
                     {"late", late_clean_up},
                     {"freed", teams_are_freed},
                     {"datatypes", datatypes},
                     {"threads", threads},
                     {"memory", alloc_mem},
                     {"lengths", lengths},
                     {"reproducible", reproducible},
                     {"long_counts", long_counts},
                     {"random_types", random_types},
                     {"operations", operations},
                     {"neighbors", neighbors},
                     {"huge", huge}};
    if (argc > 1 && strcmp(argv[1], "only_sessions") == 0)
        only_sessions();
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
