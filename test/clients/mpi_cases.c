/* mpi_cases CASE [FOLDER]: legal programs that are rare, and programs that fail. Each rank prints "right" if its data
 * is, and "WRONG" if MPI reported success for other data. */
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

enum { MOST_RANKS = 16 };

static int rank, size;
static char **arguments;

static bool sums_to(MPI_Comm comm, int mine, int expected)
{
    int blocking = 0;
    MPI_Request request;
    MPI_Allreduce(&mine, &blocking, 1, MPI_INT, MPI_SUM, comm);
    MPI_Iallreduce(MPI_IN_PLACE, &mine, 1, MPI_INT, MPI_SUM, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return blocking == expected && mine == expected;
}

/* The second communicator takes over the id of the first while that one's collective runs. The third is never freed. */
static bool free_while_pending(void)
{
    MPI_Comm copy;
    MPI_Request requests[2];
    int sums[] = {1, 10};
    for (int i = 0; i < 2; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &copy);
        if (rank == i)
            usleep(100000);
        MPI_Iallreduce(MPI_IN_PLACE, &sums[i], 1, MPI_INT, MPI_SUM, copy, &requests[i]);
        MPI_Comm_free(&copy);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    return sums[0] == size && sums[1] == 10 * size && sums_to(copy, 1, size);
}

static bool negative_displacements(void)
{
    int ones[MOST_RANKS], places[MOST_RANKS], wrong = 0;
    for (int r = 0; r < size; r++) {
        ones[r] = 1;
        places[r] = -r;
    }
    for (int root = 0; root < size; root++) {
        int arrays[4][MOST_RANKS] = {{0}}, mine = 10 * root + rank + 1, scattered = 0;
        int *all = &arrays[0][size - 1], *gathered = &arrays[1][size - 1], *out = &arrays[2][size - 1];
        int *in = &arrays[3][size - 1];
        for (int r = 0; r < size; r++)
            out[-r] = 100 * rank + r + 1;
        MPI_Allgatherv(&mine, 1, MPI_INT, all, ones, places, MPI_INT, MPI_COMM_WORLD);
        MPI_Gatherv(&mine, 1, MPI_INT, gathered, ones, places, MPI_INT, root, MPI_COMM_WORLD);
        MPI_Scatterv(out, ones, places, MPI_INT, &scattered, 1, MPI_INT, root, MPI_COMM_WORLD);
        MPI_Alltoallv(out, ones, places, MPI_INT, in, ones, places, MPI_INT, MPI_COMM_WORLD);
        wrong += scattered != 100 * root + rank + 1;
        for (int r = 0; r < size; r++)
            wrong += all[-r] != 10 * root + r + 1 || gathered[-r] != (rank == root ? all[-r] : 0) ||
                     in[-r] != 100 * r + rank + 1;
    }
    return !wrong;
}

/* Rank 0 has one communicator more, so the ranks number the session's differently. */
static bool session_beside_world(void)
{
    bool right = true;
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    MPI_Session session;
    MPI_Group group;
    MPI_Comm own, comms[2];
    if (rank == 0)
        MPI_Comm_dup(MPI_COMM_SELF, &own);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    for (int i = 0; i < 2; i++)
        MPI_Comm_create_from_group(group, i ? "second" : "first", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comms[i]);
    for (int i = 0; i < 2; i++) {
        right &= sums_to(comms[i], i + 1, (i + 1) * size);
        MPI_Comm_free(&comms[i]);
    }
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
#endif
    return right && sums_to(MPI_COMM_WORLD, 1, size);
}

/* For 2 ranks. Parent 0 pairs with child 1 and child 0 with parent 1, so each pair looks like a whole job. */
static bool spawn(void)
{
    MPI_Comm bridge, all, half, pair;
    MPI_Comm_get_parent(&bridge);
    int child = bridge != MPI_COMM_NULL, mine = 1 << (2 * child + rank);
    if (!child)
        MPI_Comm_spawn(arguments[0], arguments + 1, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &bridge, MPI_ERRCODES_IGNORE);
    MPI_Comm_split(bridge, rank ^ child, 0, &half);
    MPI_Intercomm_merge(half, rank, &pair);
    bool right = sums_to(pair, mine, rank ^ child ? 6 : 9);
    MPI_Intercomm_merge(bridge, child, &all);
    right &= sums_to(all, mine, 15);
    right &= sums_to(MPI_COMM_WORLD, mine, child ? 12 : 3);
    MPI_Comm_free(&all);
    MPI_Comm_free(&pair);
    MPI_Comm_free(&half);
    MPI_Comm_disconnect(&bridge);
    return right;
}

static bool unequal_counts(void)
{
    int values[] = {1, 1};
    MPI_Allreduce(MPI_IN_PLACE, values, rank + 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return false;
}

static bool unequal_counts_nonblocking(void)
{
    int values[] = {1, 1};
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, values, rank + 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return false;
}

/* Only the root's arguments are at odds with each other. */
static bool refused_on_one_rank(void)
{
    int mine = 1, all[2 * MOST_RANKS];
    MPI_Gather(&mine, 1, MPI_INT, all, 2, MPI_INT, 0, MPI_COMM_WORLD);
    return rank != 0;
}

#ifdef MPIX_ERR_PROC_FAILED
static void kill_last_rank(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1) {
        usleep(200000);
        raise(SIGKILL);
    }
}

static bool survive(void)
{
    int sum = 1, class = MPI_SUCCESS;
    MPI_Comm survivors;
    kill_last_rank();
    MPI_Error_class(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD), &class);
    MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors);
    return class == MPIX_ERR_PROC_FAILED && sums_to(survivors, 1, size - 1);
}

static bool death_nonblocking(void)
{
    int sum = 1;
    MPI_Request request;
    kill_last_rank();
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    return MPI_Wait(&request, MPI_STATUS_IGNORE) != MPI_SUCCESS;
}
#endif

/* Leaves FOLDER/RANK, and goes on once FOLDER/EVENT is there. */
static bool sum_after(const char *event)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%d", arguments[2], rank);
    FILE *mark = fopen(path, "w");
    if (!mark || fclose(mark))
        return false;
    snprintf(path, sizeof path, "%s/%s", arguments[2], event);
    while (access(path, F_OK))
        usleep(10000);
    return sums_to(MPI_COMM_WORLD, rank + 1, size * (size + 1) / 2);
}

static bool cold_outage(void)
{
    return sum_after("cut");
}

static bool idle_outage(void)
{
    return sums_to(MPI_COMM_WORLD, 1, size) && sum_after("back");
}

static bool outage(void)
{
    return sums_to(MPI_COMM_WORLD, 1, size) && sum_after("cut");
}

#define CASE(name)                                                                                                     \
    {                                                                                                                  \
#name, name                                                                                                    \
    }

/* clang-format off */
static const struct {
    const char *name;
    bool (*run)(void);
} cases[] = {
    CASE(free_while_pending), CASE(negative_displacements), CASE(session_beside_world), CASE(spawn),
    CASE(unequal_counts), CASE(unequal_counts_nonblocking), CASE(refused_on_one_rank), CASE(outage), CASE(cold_outage),
    CASE(idle_outage),
#ifdef MPIX_ERR_PROC_FAILED
    CASE(survive), CASE(death_nonblocking),
#endif
};
/* clang-format on */

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    arguments = argv;
    for (size_t i = 0; argc > 1 && size <= MOST_RANKS && i < sizeof cases / sizeof cases[0]; i++) {
        if (!strcmp(argv[1], cases[i].name))
            puts(cases[i].run() ? "right" : "WRONG");
    }
    fflush(stdout);
    return MPI_Finalize();
}
