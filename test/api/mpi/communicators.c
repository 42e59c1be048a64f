/* Teams follow communicators, from their making to MPI_Finalize. */
#include "scenarios.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static long resident_pages(void)
{
    char line[128], *resident;
    FILE *file = fopen("/proc/self/statm", "r");
    EXPECT(file && fgets(line, sizeof line, file));
    fclose(file);
    strtol(line, &resident, 10);
    return strtol(resident, NULL, 10);
}

void communicators(void)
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
void constructors(void)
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

static int sum_once_more(MPI_Comm comm, int key, void *calls, void *unused)
{
    (void)key, (void)unused;
    sum_ranks(comm, rank_sum);
    ++*(int *)calls;
    return MPI_SUCCESS;
}

/* A library uses a communicator in the callback of its attribute, before or after ours. The next gets its handle. */
void last_words(void)
{
    int key, calls = 0;
    MPI_Comm parent, comm;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, sum_once_more, &key, NULL);
    MPI_Comm_dup(WORLD, &parent);
    MPI_Comm_set_attr(parent, key, &calls);
    for (int round = 0; round < 4; round++) {
        round % 2 ? MPI_Comm_dup(parent, &comm) : PMPI_Comm_dup(parent, &comm);
        if (round > 1)
            sum_ranks(comm, rank_sum);
        MPI_Comm_free(&comm);
        PMPI_Comm_split(WORLD, 0, -rank, &comm);
        int first = rank;
        MPI_Bcast(&first, 1, MPI_INT, 0, comm);
        EXPECT(first == size - 1);
        MPI_Comm_free(&comm);
    }
    MPI_Comm_free(&parent), MPI_Comm_free_keyval(&key);
    EXPECT(calls == 5);
}

/* A session's communicators beside MPI_COMM_WORLD. One of their requests is pending while MPI_Finalize runs. */
void sessions(void)
{
#if HAS_MPI_4
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm, copy;
    MPI_Request request;
    int sum = -1;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    sum_ranks(comm, rank_sum), sum_ranks(WORLD, rank_sum);
    MPI_Comm_dup(comm, &copy);
    sum_ranks(copy, rank_sum);
    if (rank == 0)
        MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, copy, &request);
    MPI_Finalize();
    if (rank != 0)
        MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(sum == rank_sum);
    sum_ranks(comm, rank_sum);
    MPI_Comm_free(&comm), MPI_Comm_free(&copy), MPI_Group_free(&group);
    MPI_Session_finalize(&session);
    if (rank == 0)
        printf("sessions passed\n");
    exit(0);
#endif
}

/* The program never calls MPI_Init. Its second session begins after the first has had children. */
void only_sessions(void)
{
#if HAS_MPI_4
    MPI_Session all[2];
    for (int i = 0; i < 2; i++) {
        MPI_Group group;
        MPI_Comm comm, reversed;
        MPI_Request request;
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all[i]);
        MPI_Group_from_session_pset(all[i], "mpi://WORLD", &group);
        MPI_Comm_create_from_group(group, i ? "second" : "first", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        MPI_Comm_rank(comm, &rank), MPI_Comm_size(comm, &size);
        int sum = -1, first = rank;
        MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Comm_split(comm, 0, -rank, &reversed);
        MPI_Bcast(&first, 1, MPI_INT, 0, reversed);
        EXPECT(sum == size * (size - 1) / 2 && first == size - 1);
        MPI_Comm_free(&reversed), MPI_Comm_free(&comm), MPI_Group_free(&group);
    }
    MPI_Session_finalize(&all[0]), MPI_Session_finalize(&all[1]);
    if (rank == 0)
        printf("only_sessions passed\n");
    exit(0);
#endif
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
void late_clean_up(void)
{
    static MPI_Request request;
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, clean_up, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, &request);
    MPI_Iallreduce(&rank, &last_sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
}

void teams_are_freed(void)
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
