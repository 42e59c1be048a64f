/* mpi_semantics SCENARIO...: what a program may rely on in MPI beyond the results of single collectives.
 * For 2 or more ranks. Rank 0 prints "SCENARIO passed" after each. */
#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define WORLD MPI_COMM_WORLD

enum { LARGE = 1 << 20, THREADS = 3 };
static int rank, size, rank_sum, next, previous;

static void expect(bool holds, const char *condition, int line)
{
    if (!holds) {
        fprintf(stderr, "rank %d, line %d: expected %s\n", rank, line, condition);
        MPI_Abort(WORLD, 1);
    }
}

static void sum_ranks(MPI_Comm comm, int expected)
{
    int sum = -1;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
    EXPECT(sum == expected);
}

enum way { WAIT, TEST, WAITALL, TESTALL, WAITANY, TESTANY, WAITSOME, TESTSOME, GET_STATUS, GET_STATUS_MANY, WAYS };
enum { REQUESTS = 5 };

#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
static void peek_at_all(MPI_Request requests[], MPI_Status statuses[])
{
    int flag = 0, index, done, indices[REQUESTS];
    while (!flag)
        MPI_Request_get_status_all(REQUESTS, requests, &flag, statuses);
    MPI_Request_get_status_any(1, requests, &index, &flag, MPI_STATUS_IGNORE);
    EXPECT(flag && index == 0);
    MPI_Request_get_status_some(REQUESTS, requests, &done, indices, statuses);
    unsigned reported = 0;
    for (int i = 0; i < done; i++)
        reported |= 1U << indices[i];
    EXPECT((reported & 7) == 7); /* MPICH leaves out its own persistent send once it has been asked about it */
}
#else
#define peek_at_all(requests, statuses) (void)0
#endif

/* Completes some requests, and returns how many, with their places in `indices`; MPI_UNDEFINED when none is active. */
static int complete(enum way way, int step, MPI_Request requests[], int indices[], MPI_Status statuses[])
{
    int flag = 0, done = 0;
    if (way == WAITANY || way == TESTANY) {
        flag = 1;
        way == WAITANY ? MPI_Waitany(REQUESTS, requests, indices, statuses)
                       : MPI_Testany(REQUESTS, requests, indices, &flag, statuses);
        return flag && *indices == MPI_UNDEFINED ? MPI_UNDEFINED : flag;
    }
    if (way == WAITSOME || way == TESTSOME) {
        (way == WAITSOME ? MPI_Waitsome : MPI_Testsome)(REQUESTS, requests, &done, indices, statuses);
        return done;
    }
    if (step)
        return MPI_UNDEFINED;
    if (way == GET_STATUS_MANY)
        peek_at_all(requests, statuses);
    while (way == TESTALL && !flag)
        MPI_Testall(REQUESTS, requests, &flag, statuses);
    if (way == WAITALL || way == GET_STATUS_MANY)
        MPI_Waitall(REQUESTS, requests, statuses);
    for (int i = 0; i < REQUESTS - 1; i++) {
        indices[i] = i;
        for (flag = 0; !flag && (way == TEST || way == GET_STATUS);)
            way == TEST ? MPI_Test(&requests[i], &flag, &statuses[i])
                        : MPI_Request_get_status(requests[i], &flag, &statuses[i]);
        if (way == WAIT || way == GET_STATUS)
            MPI_Wait(&requests[i], &statuses[i]);
    }
    return REQUESTS - 1;
}

/* Each request is reported once, and only when its data is there. */
static void mixed_requests(void)
{
    for (int round = 0; round < 2 * WAYS; round++) {
        int sum = -1, received = -1, shared = rank == 0 ? round : -1, seen[REQUESTS] = {0}, indices[REQUESTS];
        MPI_Request requests[REQUESTS] = {[REQUESTS - 1] = MPI_REQUEST_NULL};
        MPI_Status statuses[REQUESTS];
        usleep(rank == round / WAYS ? 2000 : 0);
        MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD, &requests[0]);
        MPI_Irecv(&received, 1, MPI_INT, previous, 7, WORLD, &requests[1]);
#if MPI_VERSION >= 4
        MPI_Bcast_init(&shared, 1, MPI_INT, 0, WORLD, MPI_INFO_NULL, &requests[2]);
        MPI_Send_init(&rank, 1, MPI_INT, next, 7, WORLD, &requests[3]);
        MPI_Startall(2, &requests[2]);
#else
        MPI_Ibcast(&shared, 1, MPI_INT, 0, WORLD, &requests[2]);
        MPI_Isend(&rank, 1, MPI_INT, next, 7, WORLD, &requests[3]);
#endif
        for (int step = 0, done; (done = complete(round % WAYS, step, requests, indices, statuses)) != MPI_UNDEFINED;
             step++)
            for (int i = 0; i < done; i++) {
                seen[indices[i]]++;
                EXPECT(indices[i] != 0 || sum == rank_sum);
                EXPECT(indices[i] != 1 || (received == previous && statuses[i].MPI_TAG == 7));
                EXPECT(indices[i] != 2 || shared == round);
            }
        for (int i = 0; i < REQUESTS - 1; i++) {
            EXPECT(seen[i] == 1 && (requests[i] != MPI_REQUEST_NULL) == (MPI_VERSION >= 4 && i >= 2));
            if (requests[i] != MPI_REQUEST_NULL)
                MPI_Request_free(&requests[i]);
        }
    }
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

static long resident_pages(void)
{
    char line[128], *resident;
    FILE *file = fopen("/proc/self/statm", "r");
    EXPECT(file && fgets(line, sizeof line, file));
    fclose(file);
    strtol(line, &resident, 10);
    return strtol(resident, NULL, 10);
}

static void communicators(void)
{
    MPI_Comm comms[2];
    MPI_Request requests[2];
    int sums[2];
    /* First used in opposite orders, and freed before their collectives end. */
    MPI_Comm_dup(WORLD, &comms[0]);
    MPI_Comm_split(comms[0], 0, -rank, &comms[1]);
    for (int step = 0; step < 2; step++) {
        int i = (step + rank) % 2;
        MPI_Iallreduce(&rank, &sums[i], 1, MPI_INT, i ? MPI_MAX : MPI_SUM, comms[i], &requests[i]);
    }
    MPI_Comm_free(&comms[0]), MPI_Comm_free(&comms[1]);
    MPI_Status statuses[2];
    MPI_Waitall(2, requests, statuses);
    EXPECT(sums[0] == rank_sum && sums[1] == size - 1);

    MPI_Group group;
    MPI_Comm_group(WORLD, &group);
    MPI_Comm_create_group(WORLD, group, 0, &comms[0]);
    sum_ranks(comms[0], rank_sum);
    MPI_Group_free(&group); /* the communicator stays, for MPI_Finalize to deal with */
}

/* However a communicator is made, its first non-blocking call is offloaded. */
static void constructors(void)
{
    enum { MADE = 7 };
    MPI_Comm made[MADE], part, across, never_used;
    MPI_Request requests[MADE];
    MPI_Status statuses[MADE];
    MPI_Group group;
    int sums[MADE], ends[size], edges[size], one = 1;
    for (int i = 0; i < size; i++)
        ends[i] = i + 1, edges[i] = (i + 1) % size;
    MPI_Comm_idup(WORLD, &made[0], &requests[0]);
    MPI_Comm_idup(WORLD, &never_used, &requests[1]);
    MPI_Waitall(2, requests, statuses);
    MPI_Comm_dup(made[0], &made[1]);
    MPI_Comm_group(WORLD, &group);
    MPI_Comm_create_group(WORLD, group, 0, &made[2]);
    MPI_Group_free(&group);
    MPI_Comm_split(WORLD, rank == 0, rank, &part);
    MPI_Intercomm_create(part, 0, WORLD, rank == 0, 0, &across);
    MPI_Intercomm_merge(across, rank == 0, &made[3]);
    MPI_Graph_create(WORLD, size, ends, edges, false, &made[4]);
    MPI_Dist_graph_create(WORLD, 1, &rank, &one, &next, &one, MPI_INFO_NULL, false, &made[5]);
    MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, &one, 1, &next, &one, MPI_INFO_NULL, false, &made[6]);
    for (int step = 0; step < MADE; step++) {
        int i = (step + rank) % MADE;
        sums[i] = rank + i;
        MPI_Iallreduce(MPI_IN_PLACE, &sums[i], 1, MPI_INT, MPI_SUM, made[i], &requests[i]);
    }
    MPI_Waitall(MADE, requests, statuses);
    for (int i = 0; i < MADE; i++) {
        EXPECT(sums[i] == rank_sum + size * i);
        MPI_Comm_free(&made[i]);
    }
    MPI_Comm_free(&part), MPI_Comm_free(&across); /* never_used stays for MPI_Finalize */
}

static int last_sum;

static int clean_up(MPI_Comm comm, int key, void *request, void *unused)
{
    (void)comm, (void)key, (void)unused;
    MPI_Wait(request, MPI_STATUS_IGNORE);
    EXPECT(last_sum == rank_sum);
    sum_ranks(WORLD, rank_sum);
    if (rank == 0)
        printf("cleaned up\n");
    return MPI_SUCCESS;
}

/* A library that ends its work when MPI_Finalize deletes an attribute of MPI_COMM_SELF. */
static void late_clean_up(void)
{
    static MPI_Request request;
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, clean_up, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, &request);
    MPI_Iallreduce(&rank, &last_sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
}

static void teams_are_freed(void)
{
    long before = 0;
    for (int round = 0; round < 5000; round++) {
        MPI_Comm comm;
        before = round == 1000 ? resident_pages() : before;
        MPI_Comm_dup(WORLD, &comm);
        sum_ranks(comm, rank_sum);
        MPI_Comm_free(&comm);
    }
    EXPECT((resident_pages() - before) * sysconf(_SC_PAGESIZE) < 1 << 20);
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
    } scenarios[] = {{"requests", mixed_requests},
                     {"starvation", no_starvation},
                     {"errors", errors},
                     {"left", left_to_mpi},
                     {"communicators", communicators},
                     {"constructors", constructors},
                     {"late", late_clean_up},
                     {"freed", teams_are_freed},
                     {"datatypes", datatypes},
                     {"threads", threads},
                     {"huge", huge}};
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
