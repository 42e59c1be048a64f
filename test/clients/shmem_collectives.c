/* Runs OpenSHMEM's collectives with no barrier around them, while each PE in turn is late. A PE fills its source
 * just before a call and overwrites it just after, and nothing may reach its target before it calls. */
#include <shmem.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MOST_PES = 16, LARGEST_COUNT = 20000, CAPACITY = MOST_PES * LARGEST_COUNT, SYNC_ARRAYS = 256, UNTOUCHED = -1 };
enum kind { BROADCAST, COLLECT, REDUCE, ALLTOALL, KINDS };

static long source[CAPACITY], target[CAPACITY], work[LARGEST_COUNT], sync_arrays[SYNC_ARRAYS][SHMEM_SYNC_SIZE];
static int me, pes, calls;

static long value(int from, int to, int index)
{
    return (from + 1) * 1000003L + to * 10007L + index * 3L + calls;
}

static long expected(enum kind kind, int root, int block, int index)
{
    long sum = 0;
    for (int from = 0; from < pes; from++)
        sum += value(from, 0, index);
    switch (kind) {
    case BROADCAST: return value(root, 0, index);
    case REDUCE: return sum;
    default: return value(block, kind == ALLTOALL ? me : 0, index);
    }
}

static void require(int holds, const char *what, enum kind kind, int count)
{
    if (!holds) {
        fprintf(stderr, "PE %d: %s in collective %d of %d elements\n", me, what, kind, count);
        shmem_global_exit(1);
    }
}

static void run(enum kind kind, int count, int late, int root)
{
    size_t bytes = sizeof(long) * count * pes;
    long *sync = sync_arrays[calls % SYNC_ARRAYS];
    memset(target, UNTOUCHED, bytes);
    if (me == late)
        usleep(5000);
    for (int i = 0; i < count * pes; i++) {
        require(target[i] == UNTOUCHED, "the target was written early", kind, count);
        source[i] = value(me, kind == ALLTOALL ? i / count : 0, i % count);
    }
    switch (kind) {
    case BROADCAST: shmem_broadcast64(target, source, count, root, 0, 0, pes, sync); break;
    case COLLECT: shmem_fcollect64(target, source, count, 0, 0, pes, sync); break;
    case REDUCE: shmem_long_sum_to_all(target, source, count, 0, 0, pes, work, sync); break;
    default: shmem_alltoall64(target, source, count, 0, 0, pes, sync);
    }
    memset(source, 0, bytes);
    int blocks = kind == COLLECT || kind == ALLTOALL ? pes : kind == REDUCE || me != root;
    for (int i = 0; i < blocks * count; i++)
        require(target[i] == expected(kind, root, i / count, i % count), "a wrong result", kind, count);
    calls++;
}

/* The late PE's put is complete when the barrier ends. */
static void run_barrier(int late)
{
    static int arrived;
    if (me == late) {
        usleep(5000);
        for (int pe = 0; pe < pes; pe++)
            shmem_int_p(&arrived, late + 1, pe);
    }
    shmem_barrier(0, 0, pes, sync_arrays[calls++ % SYNC_ARRAYS]);
    require(arrived > late, "the barrier ended early", KINDS, 0);
}

int main(void)
{
    for (int i = 0; i < SYNC_ARRAYS * SHMEM_SYNC_SIZE; i++)
        sync_arrays[i / SHMEM_SYNC_SIZE][i % SHMEM_SYNC_SIZE] = SHMEM_SYNC_VALUE;
    shmem_init();
    me = shmem_my_pe();
    pes = shmem_n_pes();
    require(pes <= MOST_PES, "too many PEs", KINDS, 0);
    for (int late = 0; late < pes; late++) {
        for (enum kind kind = 0; kind < KINDS; kind++) {
            run(kind, 3, late, 0);
            run(kind, LARGEST_COUNT, late, pes - 1);
        }
        run_barrier(late);
    }
    shmem_barrier_all();
    if (me == 0)
        printf("calls %d\nall results are right\n", calls);
    shmem_finalize();
    return 0;
}
