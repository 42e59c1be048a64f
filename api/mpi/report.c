/* TUTTI_MPI_REPORT: what ran where, summed over the ranks. */
#include "offload.h"

#include <stdio.h>

static const char *const names[KINDS + REASONS] = {
    "barrier",
    "bcast",
    "allreduce",
    "reduce",
    "reduce_scatter_block",
    "reduce_scatter",
    "allgather",
    "allgatherv",
    "alltoall",
    "alltoallv",
    "gather",
    "gatherv",
    "scatter",
    "scatterv",
    [KINDS - 1 - PASS_INACTIVE] = "Tutti did not start",
    [KINDS - 1 - PASS_NO_SUCH_COLLECTIVE] = "scan, exscan, alltoallw or a neighbourhood collective",
    [KINDS - 1 - PASS_INTERCOMMUNICATOR] = "an intercommunicator",
    [KINDS - 1 - PASS_ONE_RANK] = "a communicator of one rank",
    [KINDS - 1 - PASS_OTHER_WORLD] = "ranks outside MPI_COMM_WORLD",
    [KINDS - 1 - PASS_NO_TEAM_YET] = "non-blocking, on a communicator whose team awaits a blocking call",
    [KINDS - 1 - PASS_OPERATION] = "a user's operation, MAXLOC or MINLOC",
    [KINDS - 1 - PASS_DATATYPE] = "a datatype that Tutti does not reduce with this operation",
    [KINDS - 1 - PASS_INVALID] = "invalid arguments",
    [KINDS - 1 - PASS_REFUSED] = "refused by Tutti",
    [KINDS - 1 - PASS_PERSISTENT] = "persistent: MPI lets no library make such a request",
    [KINDS - 1 - PASS_NO_REQUESTS] = "non-blocking: this MPI does not poll a library's request in every test",
    [KINDS - 1 - PASS_SESSION] = "a communicator that may be a session's",
    [KINDS - 1 - PASS_NO_PROGRESS] = "non-blocking, between hosts that the MPI's own messages join",
};

static atomic_ulong counts[KINDS + REASONS];

void report_count(enum kind kind, int outcome)
{
    atomic_fetch_add_explicit(&counts[outcome < 0 ? KINDS - 1 - outcome : (int)kind], 1, memory_order_relaxed);
}

static void print_part(const char *title, const unsigned long sums[], int first, int end)
{
    unsigned long total = 0;
    for (int i = first; i < end; i++)
        total += sums[i];
    fprintf(stderr, "tutti_mpi: %lu calls %s\n", total, title);
    for (int i = first; i < end; i++)
        if (sums[i])
            fprintf(stderr, "tutti_mpi: %12lu  %s\n", sums[i], names[i]);
}

void report_print(void)
{
    enum { MAPPED = KINDS + REASONS, STAGED, SUMS };
    unsigned long own[SUMS], sums[SUMS];
    int rank;
    for (int i = 0; i < KINDS + REASONS; i++)
        own[i] = counts[i];
    tutti_memory_counts_t memory = tutti_memory_get_counts();
    own[MAPPED] = memory.mapped_bytes;
    own[STAGED] = memory.staged_bytes;
    PMPI_Comm_rank(offload.own_world, &rank);
    if (PMPI_Reduce(own, sums, SUMS, MPI_UNSIGNED_LONG, MPI_SUM, 0, offload.own_world) || rank != 0)
        return;
    print_part("were offloaded", sums, 0, KINDS);
    print_part("went to the MPI", sums, KINDS, KINDS + REASONS);
    if (sums[MAPPED] || sums[STAGED])
        fprintf(stderr, "tutti_mpi: %lu bytes from MPI_Alloc_mem were read where they lay, and %lu were staged\n",
                sums[MAPPED], sums[STAGED]);
}
