/* Times making and freeing a communicator, unused and with one allreduce. Prints lines as mpi_latency does. */
#include <mpi.h>
#include <stdio.h>

enum { CALLS = 2000 };

static double microseconds(int splits, int reduces)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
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
    return (MPI_Wtime() - start) * 1e6 / CALLS;
}

int main(int argc, char **argv)
{
    static const char *const names[] = {"dup", "split", "dup+allreduce", "split+allreduce"};
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    microseconds(1, 1);
    for (int i = 0; i < 4; i++) {
        double time = microseconds(i % 2, i / 2);
        if (rank == 0)
            printf("%s 0 %.3f\n", names[i], time);
    }
    return MPI_Finalize();
}
