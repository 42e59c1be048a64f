/* Our requests beside the MPI's own, in every wait and test call. */
#include "scenarios.h"

#include <unistd.h>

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
void mixed_requests(void)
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
