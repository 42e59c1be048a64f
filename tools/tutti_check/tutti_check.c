/* Checks a cluster: the link from each host to the next, and the results of nine collectives at three sizes.
 *
 *   mpirun tutti_exec --compare tutti_check
 *
 * It is a plain MPI program, so tutti_exec puts it on Tutti and then times the same collectives in the MPI. */
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { LINK_WORDS = 1 << 20, ALL_WORDS = 1 << 22, TRIPS = 10, SLOW_FACTOR = 2, NAME_BYTES = 64 };

static int rank, size;
static long wrong;
static uint32_t *in, *out;

static void *allocate(size_t count, size_t each)
{
    void *memory = calloc(count, each);
    if (!memory) {
        fprintf(stderr, "tutti_check: no memory\n");
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
        exit(EXIT_FAILURE);
    }
    return memory;
}

static uint32_t word(uint32_t from, uint32_t to, uint32_t index)
{
    return from * 2654435761U + to * 40503U + index;
}

/* Of the words of all ranks. */
static uint32_t sum_of_words(uint32_t to, uint32_t index)
{
    return (uint32_t)((uint64_t)size * (size - 1) / 2) * 2654435761U + (uint32_t)size * word(0, to, index);
}

/* Block b is for rank b. */
static void fill(int blocks, int count)
{
    for (int i = 0; i < blocks * count; i++) {
        in[i] = word(rank, i / count, i % count);
        out[i] = 0;
    }
}

/* `from` is a rank, or -1 where block b is from rank b, or -2 for a sum. */
enum { FROM_EACH = -1, FROM_ALL = -2 };

static void expect(const char *name, const uint32_t *data, int blocks, int count, int from, int to)
{
    for (int i = 0; i < blocks * count; i++) {
        uint32_t right =
            from == FROM_ALL ? sum_of_words(to, i) : word(from == FROM_EACH ? i / count : from, to, i % count);
        if (data[i] != right) {
            fprintf(stderr, "tutti_check: WRONG result of %s, %d bytes, on rank %d\n", name, 4 * count, rank);
            wrong++;
            return;
        }
    }
}

static void check_vectors(int count, int root)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Barrier(world);
    fill(1, count);
    MPI_Allreduce(in, out, count, MPI_UINT32_T, MPI_SUM, world);
    expect("allreduce", out, 1, count, FROM_ALL, 0);
    fill(1, count);
    MPI_Reduce(in, out, count, MPI_UINT32_T, MPI_SUM, root, world);
    expect("reduce", out, rank == root, count, FROM_ALL, 0);
    MPI_Bcast(in, count, MPI_UINT32_T, root, world);
    expect("bcast", in, 1, count, root, 0);
}

static void check_blocks(int count, int root)
{
    MPI_Comm world = MPI_COMM_WORLD;
    fill(size, count);
    MPI_Allgather(in, count, MPI_UINT32_T, out, count, MPI_UINT32_T, world);
    expect("allgather", out, size, count, FROM_EACH, 0);
    MPI_Alltoall(in, count, MPI_UINT32_T, out, count, MPI_UINT32_T, world);
    expect("alltoall", out, size, count, FROM_EACH, rank);
    MPI_Reduce_scatter_block(in, out, count, MPI_UINT32_T, MPI_SUM, world);
    expect("reduce_scatter", out, 1, count, FROM_ALL, rank);
    MPI_Gather(in, count, MPI_UINT32_T, out, count, MPI_UINT32_T, root, world);
    expect("gather", out, rank == root ? size : 0, count, FROM_EACH, 0);
    MPI_Scatter(in, count, MPI_UINT32_T, out, count, MPI_UINT32_T, root, world);
    expect("scatter", out, 1, count, root, rank);
}

/* The best time for one way. */
static double bounce(MPI_Comm pair, int count)
{
    double best = 0;
    for (int trip = 0; trip < TRIPS; trip++) {
        double start = MPI_Wtime();
        MPI_Bcast(in, count, MPI_UINT32_T, 0, pair);
        MPI_Bcast(in, count, MPI_UINT32_T, 1, pair);
        double seconds = (MPI_Wtime() - start) / 2;
        best = trip && best < seconds ? best : seconds;
    }
    return best;
}

struct link_times {
    double latency, long_time;
    char host[NAME_BYTES];
};

static int ascending(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

static void print_links(const struct link_times *links, int hosts, int count)
{
    double *times = allocate(2 * (size_t)count, sizeof *times), *latencies = times + count;
    for (int i = 0; i < count; i++) {
        times[i] = links[i].long_time;
        latencies[i] = links[i].latency;
    }
    qsort(times, count, sizeof *times, ascending);
    qsort(latencies, count, sizeof *times, ascending);
    double usual = times[(count - 1) / 2], usual_latency = latencies[(count - 1) / 2];
    printf("%d links between %d hosts: usually %.1f us and %.3g GB/s\n", count, hosts, usual_latency * 1e6,
           4e-9 * LINK_WORDS / usual);
    for (int i = 0; i < count; i++) {
        if (links[i].long_time > SLOW_FACTOR * usual || links[i].latency > SLOW_FACTOR * SLOW_FACTOR * usual_latency)
            printf("SLOW: %s to %s: %.1f us and %.3g GB/s\n", links[i].host, links[(i + 1) % hosts].host,
                   links[i].latency * 1e6, 4e-9 * LINK_WORDS / links[i].long_time);
    }
    free(times);
}

/* Round the ring of hosts. Even links go first, then odd ones, and then the one that closes the ring. */
static void check_links(MPI_Comm leaders)
{
    int host, hosts, length;
    MPI_Comm_rank(leaders, &host);
    MPI_Comm_size(leaders, &hosts);
    char name[MPI_MAX_PROCESSOR_NAME];
    struct link_times own = {0}, *all = allocate(hosts, sizeof *all);
    MPI_Get_processor_name(name, &length);
    (void)snprintf(own.host, sizeof own.host, "%.63s", name);
    int count = hosts > 2 ? hosts : hosts - 1;
    for (int phase = 0; phase < 3; phase++) {
        int link = phase == 2 ? hosts - 1 : host - (host + phase) % 2;
        bool takes_part = phase == 2 ? count == hosts && (host == 0 || host == link) : link >= 0 && link + 1 < hosts;
        MPI_Comm pair;
        MPI_Comm_split(leaders, takes_part ? link : MPI_UNDEFINED, host != link, &pair);
        if (!takes_part)
            continue;
        fill(1, LINK_WORDS);
        double latency = bounce(pair, 2), long_time = bounce(pair, LINK_WORDS);
        int first = rank;
        MPI_Bcast(&first, 1, MPI_INT, 0, pair);
        expect("a link", in, 1, LINK_WORDS, first, 0);
        own.latency = host == link ? latency : own.latency;
        own.long_time = host == link ? long_time : own.long_time;
        MPI_Comm_free(&pair);
    }
    MPI_Gather(&own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, 0, leaders);
    if (host == 0 && count)
        print_links(all, hosts, count);
    else if (host == 0)
        printf("one host, so no link is checked\n");
    free(all);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    in = allocate(ALL_WORDS + 2 * (size_t)size, sizeof *in);
    out = allocate(ALL_WORDS + 2 * (size_t)size, sizeof *out);

    int place;
    MPI_Comm host, leaders;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &place);
    MPI_Comm_split(MPI_COMM_WORLD, place ? MPI_UNDEFINED : 0, rank, &leaders);
    if (!place)
        check_links(leaders);

    const int counts[] = {2, 1 << 10, 1 << 18};
    for (int i = 0; i < 3; i++) {
        check_vectors(counts[i], (i + 1) % size);
        check_blocks(!i || counts[i] < ALL_WORDS / size ? counts[i] : ALL_WORDS / size, (i + 1) % size);
    }
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf(wrong ? "some results are WRONG\n" : "all results are right\n");
    (void)fflush(stdout);
    free(in);
    free(out);
    MPI_Finalize();
    return wrong != 0;
}
