/* Times making and freeing a communicator, unused and with one allreduce. */
#include "../harness/timing.h"

#include <mpi.h>

enum { CALLS = 250 };

static double batch(int number, void *form)
{
    (void)number;
    int splits = *(int *)form % 2, reduces = *(int *)form / 2;
    MPI_Barrier(MPI_COMM_WORLD);
    double start = now();
    for (int call = 0; call < CALLS; call++) {
        MPI_Comm comm;
        int sum = 1, size;
        if (splits)
            MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &comm);
        else
            MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        if (reduces) {
            MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
            MPI_Comm_size(comm, &size);
            if (sum != size)
                MPI_Abort(MPI_COMM_WORLD, 1);
        }
        MPI_Comm_free(&comm);
    }
    return (now() - start) / CALLS;
}

int main(int argc, char **argv)
{
    static const char *const names[] = {"dup", "split", "dup+allreduce", "split+allreduce"};
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    batch(0, &(int){3});
    for (int form = 0; form < 4; form++)
        time_batches(rank, names[form], 0, BATCHES, batch, &form);
    return MPI_Finalize();
}
