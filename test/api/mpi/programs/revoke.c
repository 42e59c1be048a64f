/* revoke [kill]: under ULFM, the last rank revokes a communicator or dies while the others wait in a collective. */
#include <mpi.h>

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#ifdef MPI_ERR_REVOKED
#include <mpi-ext.h>

int main(int argc, char **argv)
{
    int rank, size, one = 1, sum = 0, kills = argc > 1, expected = kills ? MPI_ERR_PROC_FAILED : MPI_ERR_REVOKED;
    int during = expected, after = MPI_SUCCESS;
    MPI_Comm work, survivors;
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_dup(MPI_COMM_WORLD, &work);
    MPI_Comm_rank(work, &rank);
    MPI_Comm_size(work, &size);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, work);
    if (rank < size - 1)
        MPI_Error_class(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, work), &during);
    else if (usleep(300000) == 0 && kills)
        raise(SIGKILL);
    MPIX_Comm_revoke(work);
    MPI_Error_class(MPI_Bcast(&one, 1, MPI_INT, 0, work), &after);
    MPIX_Comm_shrink(work, &survivors);
    int error = MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, survivors);
    /* A survivor may hear of another's revoke before it hears of the death. */
    int first_hand = during == expected,
        is_right = (first_hand || during == MPI_ERR_REVOKED) && after == MPI_ERR_REVOKED;
    MPI_Allreduce(MPI_IN_PLACE, &first_hand, 1, MPI_INT, MPI_MAX, survivors);
    printf("classes %d and %d, error %d, sum %d: %s\n", during, after, error, sum,
           is_right && first_hand && !error && sum == size - kills ? "recovered" : "WRONG");
    (void)fflush(stdout);
    return MPI_Finalize();
}
#endif
