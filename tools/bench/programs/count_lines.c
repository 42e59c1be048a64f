/* Counts the lines of shared memory that ranks read in collectives of 8 bytes, and prints a Markdown table. Each
 * cell holds the most lines that a rank read, and the messages between L3 caches and between NUMA domains.
 *
 *   count_lines [MOST_RANKS [HWLOC_DESCRIPTION]] */
#include "../harness/calls.h"
#include "../harness/job.h"
#include "team/context.h"
#include "team/fabric.h"
#include "tl/shm/shm.h"

#include <stdlib.h>

enum { ROOTS = 4, KINDS = 5 };
enum measure { LINES, L3_CROSSINGS, NUMA_CROSSINGS, MEASURES };

static const ucc_coll_type_t kinds[KINDS] = {UCC_COLL_TYPE_BARRIER, UCC_COLL_TYPE_ALLREDUCE, UCC_COLL_TYPE_BCAST,
                                             UCC_COLL_TYPE_REDUCE, UCC_COLL_TYPE_ALLGATHER};

static uint32_t counted_tails[MOST_RANKS][MOST_RANKS];

static bool is_right(ucc_coll_type_t kind, int64_t size, unsigned rank, unsigned root, const int64_t *in,
                     const int64_t *out)
{
    if (kind == UCC_COLL_TYPE_ALLREDUCE || (kind == UCC_COLL_TYPE_REDUCE && rank == root))
        return *out == size * (size + 1) / 2;
    for (int64_t block = 0; kind == UCC_COLL_TYPE_ALLGATHER && block < size; block++) {
        if (out[block] != block + 1)
            return false;
    }
    return kind != UCC_COLL_TYPE_BCAST || *in == root + 1;
}

static void run_collective(const struct job *job, ucc_coll_type_t kind, unsigned root)
{
    static int64_t in[MOST_RANKS], out[MOST_RANKS][MOST_RANKS];
    static ucc_coll_req_h requests[MOST_RANKS];
    memset(out, 0, sizeof out);
    for (unsigned rank = 0; rank < job->size; rank++) {
        in[rank] = rank + 1;
        ucc_coll_args_t args = {.coll_type = kind,
                                .src.info = {&in[rank], 1, UCC_DT_INT64, UCC_MEMORY_TYPE_HOST},
                                .dst.info = {out[rank], kind == UCC_COLL_TYPE_ALLGATHER ? job->size : 1, UCC_DT_INT64,
                                             UCC_MEMORY_TYPE_HOST},
                                .op = UCC_OP_SUM,
                                .root = root};
        requests[rank] = post_collective(job->members[rank].team, args);
    }
    for (bool waiting = true; waiting;) {
        waiting = false;
        for (unsigned rank = 0; rank < job->size; rank++) {
            ucc_context_progress(job->members[rank].context);
            waiting |= ucc_collective_test(requests[rank]) == UCC_INPROGRESS;
        }
    }
    for (unsigned rank = 0; rank < job->size; rank++) {
        finish_collective(job->members[rank].context, requests[rank]);
        require(is_right(kind, job->size, rank, root, &in[rank], out[rank]) ? UCC_OK : UCC_ERR_NO_MESSAGE, "result");
    }
}

static bool same_numa(struct placement a, struct placement b)
{
    return a.socket == b.socket && a.numa == b.numa;
}

/* Walks the messages that a rank has read since it was last counted. They still lie in its rings. */
static void count_rank(const struct fabric *fabric, uint32_t *tails, size_t *counts)
{
    const struct shm *shm = shm_of(fabric);
    rank_t host_ranks = shm ? shm->host_ranks : 0;
    require(host_ranks ? UCC_OK : UCC_ERR_NO_RESOURCE, "shared memory");
    size_t lines = 0;
    for (rank_t peer = 0; peer < host_ranks; peer++) {
        const struct shm_channel *channel = &shm->channels[peer];
        struct placement from = fabric->sites[channel->peer].placement, to = fabric->sites[fabric->rank].placement;
        require(channel->tail - tails[peer] <= channel->mask ? UCC_OK : UCC_ERR_NO_RESOURCE, "a ring went round");
        while (tails[peer] != channel->tail) {
            const struct cell *cell = &channel->in[tails[peer] & channel->mask];
            tails[peer] += cells_for(cell->length);
            /* On a busy machine the watchdog sends probes, which are no part of a collective. */
            if (cell->kind == CELL_NOTICE)
                continue;
            struct chunk_note note;
            memcpy(&note, cell->payload, sizeof note);
            lines += cells_for(cell->length) + (cell->kind == CELL_CHUNK ? divide_up(note.bytes, CACHE_LINE) : 0);
            counts[L3_CROSSINGS] += !same_numa(from, to) || from.l3 != to.l3;
            counts[NUMA_CROSSINGS] += !same_numa(from, to);
        }
    }
    counts[LINES] = max_size(counts[LINES], lines);
}

static void count_job(unsigned size, const char *topology, size_t most[KINDS][MEASURES])
{
    static struct job job;
    job_start(&job, size, topology);
    memset(counted_tails, 0, sizeof counted_tails);
    for (int kind = 0; kind < KINDS; kind++) {
        bool has_root = kinds[kind] == UCC_COLL_TYPE_BCAST || kinds[kind] == UCC_COLL_TYPE_REDUCE;
        for (unsigned turn = 0; turn < (has_root ? ROOTS : 1); turn++) {
            size_t counts[MEASURES] = {0};
            run_collective(&job, kinds[kind], turn * (size - 1) / (ROOTS - 1));
            for (unsigned rank = 0; rank < size; rank++)
                count_rank(job.members[rank].context->fabric, counted_tails[rank], counts);
            for (int measure = 0; measure < MEASURES; measure++)
                most[kind][measure] = max_size(most[kind][measure], counts[measure]);
        }
    }
    job_end(&job);
}

int main(int argc, char **argv)
{
    char *end = "";
    long most_ranks = argc > 1 ? strtol(argv[1], &end, 10) : MOST_RANKS;
    if (*end || most_ranks < 2 || most_ranks > MOST_RANKS || argc > 3) {
        fprintf(stderr, "usage: count_lines [MOST_RANKS [HWLOC_DESCRIPTION]], for 2 to %d ranks\n", MOST_RANKS);
        return 2;
    }
    puts("| ranks | barrier | allreduce | bcast | reduce | allgather |\n| --: | --: | --: | --: | --: | --: |");
    for (unsigned size = 2; size <= most_ranks; size *= 2) {
        size_t most[KINDS][MEASURES] = {{0}};
        count_job(size, argc > 2 ? argv[2] : "package:2 group:2 [numa] l3:8 core:8 pu:1", most);
        printf("| %u |", size);
        for (int kind = 0; kind < KINDS; kind++)
            printf(" **%zu** / %zu / %zu |", most[kind][LINES], most[kind][L3_CROSSINGS], most[kind][NUMA_CROSSINGS]);
        putchar('\n');
    }
    return 0;
}
