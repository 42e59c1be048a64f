/* Broadcasts on PEs 1 to 3 from each of them, so a root's number among all PEs is not its rank in the set. */
#include <shmem.h>
#include <stdio.h>

enum { MEMBERS = 3 };

static long source, targets[MEMBERS], sync_arrays[MEMBERS][SHMEM_BCAST_SYNC_SIZE];
static long double term, sum, work[SHMEM_REDUCE_MIN_WRKDATA_SIZE];
static long sum_sync[SHMEM_REDUCE_SYNC_SIZE];

int main(void)
{
    for (int i = 0; i < MEMBERS * SHMEM_BCAST_SYNC_SIZE; i++)
        sync_arrays[i % MEMBERS][i / MEMBERS] = SHMEM_SYNC_VALUE;
    for (int i = 0; i < SHMEM_REDUCE_SYNC_SIZE; i++)
        sum_sync[i] = SHMEM_SYNC_VALUE;
    shmem_init();
    int me = shmem_my_pe(), wrong = 0;
    term = source = 100 + me;
    shmem_barrier_all();
    for (int root = 0; me && root < MEMBERS; root++) {
        shmem_broadcast64(&targets[root], &source, 1, root, 1, 0, MEMBERS, sync_arrays[root]);
        wrong += me != root + 1 && targets[root] != 101 + root;
    }
    /* A type that Open MPI has no UCC name for. */
    shmem_longdouble_sum_to_all(&sum, &term, 1, 0, 0, MEMBERS + 1, work, sum_sync);
    puts(wrong || sum != 406 ? "WRONG" : "right");
    fflush(stdout);
    shmem_finalize();
    return 0;
}
