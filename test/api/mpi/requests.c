/* Our requests in every wait and test call. */
#include "scenarios.h"

#include <stdlib.h>
#include <unistd.h>

enum way { WAIT, TEST, WAITALL, TESTALL, WAITANY, TESTANY, WAITSOME, TESTSOME, GET_STATUS, GET_STATUS_MANY, WAYS };
enum { REQUESTS = 5 };

static bool bypasses; /* as a Fortran binding, a profiler or a program's own wrapper does */
#define NAMED(name) (bypasses ? PMPI_##name : MPI_##name)

#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
static void peek_at_all(MPI_Request requests[], MPI_Status statuses[])
{
    int flag = 0, index, done, indices[REQUESTS];
    while (!flag)
        NAMED(Request_get_status_all)(REQUESTS, requests, &flag, statuses);
    NAMED(Request_get_status_any)(1, requests, &index, &flag, MPI_STATUS_IGNORE);
    EXPECT(flag && index == 0);
    NAMED(Request_get_status_some)(REQUESTS, requests, &done, indices, statuses);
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
        way == WAITANY ? NAMED(Waitany)(REQUESTS, requests, indices, statuses)
                       : NAMED(Testany)(REQUESTS, requests, indices, &flag, statuses);
        return flag && *indices == MPI_UNDEFINED ? MPI_UNDEFINED : flag;
    }
    if (way == WAITSOME || way == TESTSOME) {
        (way == WAITSOME ? NAMED(Waitsome) : NAMED(Testsome))(REQUESTS, requests, &done, indices, statuses);
        return done;
    }
    if (step)
        return MPI_UNDEFINED;
    if (way == GET_STATUS_MANY)
        peek_at_all(requests, statuses);
    while (way == TESTALL && !flag)
        NAMED(Testall)(REQUESTS, requests, &flag, statuses);
    if (way == WAITALL || way == GET_STATUS_MANY)
        NAMED(Waitall)(REQUESTS, requests, statuses);
    for (int i = 0; i < REQUESTS - 1; i++) {
        indices[i] = i;
        for (flag = 0; !flag && (way == TEST || way == GET_STATUS);)
            way == TEST ? NAMED(Test)(&requests[i], &flag, &statuses[i])
                        : NAMED(Request_get_status)(requests[i], &flag, &statuses[i]);
        if (way == WAIT || way == GET_STATUS)
            NAMED(Wait)(&requests[i], &statuses[i]);
    }
    return REQUESTS - 1;
}

/* Each request is reported once, and only when its data is there. */
void mixed_requests(void)
{
    for (int round = 0; round < 2 * WAYS; round++) {
        int sum = -1, received = -1, shared = rank == 0 ? round : -1, seen[REQUESTS] = {0}, indices[REQUESTS];
        MPI_Request requests[REQUESTS] = {[REQUESTS - 1] = MPI_REQUEST_NULL};
        MPI_Status statuses[REQUESTS];
        bypasses = round >= WAYS;
        usleep(rank == round / WAYS ? 2000 : 0);
        MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD, &requests[0]);
        MPI_Irecv(&received, 1, MPI_INT, previous, 7, WORLD, &requests[1]);
        MPI_Ibcast(&shared, 1, MPI_INT, 0, WORLD, &requests[2]);
        MPI_Send_init(&rank, 1, MPI_INT, next, 7, WORLD, &requests[3]);
        MPI_Start(&requests[3]);
        for (int step = 0, done; (done = complete(round % WAYS, step, requests, indices, statuses)) != MPI_UNDEFINED;
             step++)
            for (int i = 0; i < done; i++) {
                seen[indices[i]]++;
                EXPECT(indices[i] != 0 || sum == rank_sum);
                EXPECT(indices[i] != 1 || (received == previous && statuses[i].MPI_TAG == 7));
                EXPECT(indices[i] != 2 || shared == round);
            }
        for (int i = 0; i < REQUESTS - 1; i++) {
            EXPECT(seen[i] == 1 && (requests[i] != MPI_REQUEST_NULL) == (i == 3));
            if (requests[i] != MPI_REQUEST_NULL)
                MPI_Request_free(&requests[i]);
        }
    }
}

/* Until the request is complete, or for the get-status calls until it is said to be. Returns its error. */
static int complete_one(enum way way, MPI_Request *request, bool wants_status)
{
    MPI_Status kept = {0}, *one = wants_status ? &kept : MPI_STATUS_IGNORE;
    MPI_Status *many = wants_status ? &kept : MPI_STATUSES_IGNORE;
    int error = MPI_SUCCESS, done = 0, index;
    while (!error && !done)
        switch (way) {
        case WAIT: return NAMED(Wait)(request, one);
        case WAITALL: return NAMED(Waitall)(1, request, many);
        case WAITANY: return NAMED(Waitany)(1, request, &index, one);
        case WAITSOME: return NAMED(Waitsome)(1, request, &done, &index, many);
        case TEST: error = NAMED(Test)(request, &done, one); break;
        case TESTALL: error = NAMED(Testall)(1, request, &done, many); break;
        case TESTANY: error = NAMED(Testany)(1, request, &index, &done, one); break;
        case TESTSOME: error = NAMED(Testsome)(1, request, &done, &index, many); break;
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
        case GET_STATUS_MANY: error = NAMED(Request_get_status_some)(1, request, &done, &index, many); break;
#endif
        default: error = NAMED(Request_get_status)(*request, &done, one);
        }
    return error;
}

/* The data must be unpacked, and the root posts only once the waiting rank's MPI has taken in a message. */
void lone_requests(void)
{
    enum { LONG_MESSAGE = 1 << 18 };
    char *message = calloc(LONG_MESSAGE, 1);
    MPI_Datatype gapped;
    MPI_Type_vector(2, 1, 2, MPI_INT, &gapped);
    MPI_Type_commit(&gapped);
    bypasses = true;
    for (int round = 0; round < 2 * WAYS; round++) {
        int data[3] = {round + rank, rank, round - rank};
        MPI_Request request, receive = MPI_REQUEST_NULL;
        if (rank == 0)
            MPI_Irecv(message, LONG_MESSAGE, MPI_CHAR, 1, 0, WORLD, &receive);
        if (rank == 1) {
            usleep(2000);
            MPI_Ssend(message, LONG_MESSAGE, MPI_CHAR, 0, 0, WORLD);
        }
        MPI_Ibcast(data, 1, gapped, 1, WORLD, &request);
        EXPECT(complete_one(round / 2, &request, round % 2) == MPI_SUCCESS);
        EXPECT(data[0] == round + 1 && data[1] == rank && data[2] == round - 1);
        MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_Wait(&receive, MPI_STATUS_IGNORE);
    }
    MPI_Type_free(&gapped);
    free(message);
}

static int handled_errors;

static void note_error(MPI_Comm *comm, int *error, ...)
{
    handled_errors += *error != MPI_SUCCESS && *comm != WORLD && *comm != MPI_COMM_SELF;
}

/* Ranks disagree on the count, which an MPI by itself need not notice. Their communicator's handler hears of it once,
 * even if the communicator has been freed. */
static void fail_in_every_way(MPI_Errhandler handler, MPI_Errhandler of_others)
{
    MPI_Comm_set_errhandler(WORLD, of_others), MPI_Comm_set_errhandler(MPI_COMM_SELF, of_others);
    for (int round = -1; round < 2 * WAYS; round++) {
        int in[2] = {0}, out[2], count = rank == 0 ? 1 : 2;
        MPI_Comm comm;
        MPI_Errhandler of_world;
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Comm_dup(WORLD, &comm);
        MPI_Comm_set_errhandler(comm, handler);
        handled_errors = 0;
        int error = round < 0 ? MPI_Allreduce(in, out, count, MPI_INT, MPI_SUM, comm)
                              : MPI_Iallreduce(in, out, count, MPI_INT, MPI_SUM, comm, &request);
        if (round % 3 == 0)
            MPI_Comm_free(&comm);
        if (round >= 0)
            error = complete_one(round / 2, &request, round % 2);
        EXPECT(handled_errors == 1);
        if (round / 2 >= GET_STATUS)
            error = complete_one(WAIT, &request, false);
        EXPECT(error != MPI_SUCCESS && handled_errors == 1);
        MPI_Comm_get_errhandler(WORLD, &of_world);
        EXPECT(of_world == of_others);
        MPI_Errhandler_free(&of_world);
        if (comm != MPI_COMM_NULL)
            MPI_Comm_free(&comm);
    }
}

void failed_requests(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(note_error, &handler);
    bypasses = true;
    fail_in_every_way(handler, MPI_ERRORS_RETURN);
    bypasses = false;
    fail_in_every_way(handler, MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
    sum_ranks(WORLD, rank_sum);
}

void persistent_requests(void)
{
#if HAS_MPI_4
    int mine, sum;
    MPI_Request request;
    MPI_Allreduce_init(&mine, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    for (int round = 0; round < 4; round++) {
        mine = rank + round;
        usleep(rank == 1 ? 2000 : 0);
        (round % 2 ? PMPI_Start : MPI_Start)(&request);
        sum_ranks(WORLD, rank_sum);
        (round / 2 ? PMPI_Wait : MPI_Wait)(&request, MPI_STATUS_IGNORE);
        EXPECT(sum == rank_sum + size * round);
    }
    MPI_Request_free(&request);
#endif
}

#ifdef MPI_ABI_VERSION
void fortran_requests(void)
{
}
#else
/* What `use mpi_f08` calls. An MPI's module files suit only the compiler that made them, but these suit any. */
void mpi_wait_f08_(MPI_Fint *request, MPI_Fint *status, MPI_Fint *error);
void mpi_test_f08_(MPI_Fint *request, MPI_Fint *done, MPI_Fint *status, MPI_Fint *error);

void fortran_requests(void)
{
    for (int way = 0; way < 2; way++) {
        int sum = -1;
        MPI_Request request;
        usleep(rank == 1 ? 20000 : 0);
        MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
        MPI_Fint handle = MPI_Request_c2f(request), done = way, status[sizeof(MPI_Status)], error = -1;
        if (done)
            mpi_wait_f08_(&handle, status, &error);
        while (!done)
            mpi_test_f08_(&handle, &done, status, &error);
        EXPECT(sum == rank_sum && error == MPI_SUCCESS);
    }
}
#endif
