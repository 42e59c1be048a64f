/* A profiling tool, which counts the calls of MPI_Allreduce that it sees. */
#include <mpi.h>
#include <stdio.h>

static int calls;

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    calls++;
    return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    printf("the tool has begun\n");
    return PMPI_Init_thread(argc, argv, required, provided);
}

int MPI_Finalize(void)
{
    printf("the tool saw %d calls\n", calls);
    return PMPI_Finalize();
}
