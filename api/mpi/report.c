/* TUTTI_MPI_REPORT: what ran where, summed over the ranks. */
#include "operation.h"

#include <stdio.h>

static const char *const reasons[1 + REASONS] = {
    [-PASS_INACTIVE] = "Tutti did not start",
    [-PASS_AS_ASKED] = "named in TUTTI_MPI_LEAVE",
    [-PASS_INTERCOMMUNICATOR] = "an intercommunicator",
    [-PASS_ONE_RANK] = "a communicator of one rank",
    [-PASS_OTHER_WORLD] = "ranks outside MPI_COMM_WORLD",
    [-PASS_NO_TEAM_YET] = "non-blocking, on a communicator whose team awaits a blocking call",
    [-PASS_OPERATION] = "non-blocking, with an operation that only the MPI can apply",
    [-PASS_DATATYPE] = "a datatype that Tutti does not reduce with this operation",
    [-PASS_INVALID] = "invalid arguments",
    [-PASS_REFUSED] = "refused by Tutti",
    [-PASS_PERSISTENT] = "persistent: MPI lets no library make such a request",
    [-PASS_NO_REQUESTS] = "non-blocking: this MPI does not poll a library's request in every test",
    [-PASS_SESSION] = "a communicator that may be a session's",
    [-PASS_NO_PROGRESS] = "non-blocking, between hosts that the MPI's own messages join",
    [-PASS_FAULT_TOLERANT] = "non-blocking, under ULFM",
};

/* Class c has up to 16^c bytes, and the last has the rest. */
enum { SIZE_CLASSES = 8 };
static const char *const class_names[SIZE_CLASSES] = {"1 B",    "16 B",  "256 B",  "4 KiB",
                                                      "64 KiB", "1 MiB", "16 MiB", "more"};

/* All of one type, to be summed as an array. */
#define SUMS(type)                                                                                                     \
    {                                                                                                                  \
        type calls[KINDS][SIZE_CLASSES], nanoseconds[KINDS][SIZE_CLASSES], passed[1 + REASONS];                        \
        type copied_bytes, mapped_bytes, staged_bytes;                                                                 \
    }
static struct SUMS(atomic_ulong) counted;
struct sums SUMS(unsigned long);

static void add(atomic_ulong *sum, unsigned long more)
{
    atomic_fetch_add_explicit(sum, more, memory_order_relaxed);
}

const char *reason_text(enum reason reason)
{
    return reasons[-reason];
}

void report_passed(enum reason reason)
{
    add(&counted.passed[-reason], 1);
}

void report_whole_copy(uint64_t bytes)
{
    add(&counted.copied_bytes, bytes);
}

static uint64_t mean_block(const struct call_side *side)
{
    return side->total && side->blocks ? side->total * (uint64_t)side->unit / (uint64_t)side->blocks : 0;
}

void report_offloaded(const struct operation *operation, const struct call *call, double start)
{
    uint64_t sent = mean_block(&operation->send), received = mean_block(&operation->receive);
    uint64_t bytes = sent > received ? sent : received;
    unsigned size = 0;
    while (size + 1 < SIZE_CLASSES && bytes > UINT64_C(1) << 4 * size)
        size++;
    add(&counted.calls[call->kind][size], 1);
    add(&counted.nanoseconds[call->kind][size], (unsigned long)((seconds_of(CLOCK_MONOTONIC) - start) * 1e9));
    if (offload.compares && offload.active && offload.world_rank == 0)
        compare_note(operation, call, bytes);
}

static void print_offloaded(const struct sums *sums)
{
    unsigned long by_kind[KINDS] = {0}, total = 0;
    for (unsigned i = 0; i < KINDS * SIZE_CLASSES; i++) {
        by_kind[i / SIZE_CLASSES] += sums->calls[i / SIZE_CLASSES][i % SIZE_CLASSES];
        total += sums->calls[i / SIZE_CLASSES][i % SIZE_CLASSES];
    }
    fprintf(stderr, "tutti_mpi: %lu calls were offloaded\n", total);
    for (enum kind kind = 0; kind < KINDS; kind++) {
        if (by_kind[kind])
            fprintf(stderr, "tutti_mpi: %12lu  %s\n", by_kind[kind], kinds[kind].name);
    }
    if (total)
        fprintf(stderr, "tutti_mpi: %-20s %12s %12s %10s %12s\n", "collective", "blocks up to", "calls", "seconds",
                "us a call");
    for (unsigned i = 0; i < KINDS * SIZE_CLASSES; i++) {
        unsigned kind = i / SIZE_CLASSES, size = i % SIZE_CLASSES;
        unsigned long calls = sums->calls[kind][size];
        double seconds = (double)sums->nanoseconds[kind][size] * 1e-9;
        if (calls)
            fprintf(stderr, "tutti_mpi: %-20s %12s %12lu %10.3f %12.2f\n", kinds[kind].name, class_names[size], calls,
                    seconds, seconds * 1e6 / (double)calls);
    }
}

static void print_passed(const struct sums *sums)
{
    unsigned long total = 0;
    for (int reason = 1; reason <= REASONS; reason++)
        total += sums->passed[reason];
    fprintf(stderr, "tutti_mpi: %lu calls went to the MPI\n", total);
    for (int reason = 1; reason <= REASONS; reason++) {
        if (sums->passed[reason])
            fprintf(stderr, "tutti_mpi: %12lu  %s\n", sums->passed[reason], reasons[reason]);
    }
}

void report_print(MPI_Comm comm)
{
    enum { WORDS = sizeof(struct sums) / sizeof(unsigned long) };
    struct sums own, sums;
    tutti_memory_counts_t memory = tutti_memory_get_counts();
    counted.mapped_bytes = memory.mapped_bytes;
    counted.staged_bytes = memory.staged_bytes;
    for (size_t i = 0; i < WORDS; i++)
        ((unsigned long *)&own)[i] = ((atomic_ulong *)&counted)[i];
    sums = own;
    if (comm == MPI_COMM_NULL)
        fprintf(stderr, "tutti_mpi: the program has only sessions, so this counts one process\n");
    else if (REAL(Reduce)(&own, &sums, WORDS, MPI_UNSIGNED_LONG, MPI_SUM, 0, comm) || offload.world_rank != 0)
        return;
    print_offloaded(&sums);
    print_passed(&sums);
    if (sums.copied_bytes)
        fprintf(stderr, "tutti_mpi: %lu bytes went through a copy of their whole buffer\n", sums.copied_bytes);
    if (sums.mapped_bytes || sums.staged_bytes)
        fprintf(stderr, "tutti_mpi: %lu bytes from MPI_Alloc_mem were read where they lay, and %lu were staged\n",
                sums.mapped_bytes, sums.staged_bytes);
}
