/* The hint tutti_reproducible, on three ranks. */
#include "scenarios.h"

static float sum_on(MPI_Comm comm)
{
    float value = (float[]){1e8F, 1, -1e8F}[rank];
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_FLOAT, MPI_SUM, comm);
    return value;
}

void reproducible(void)
{
    MPI_Comm exact, child;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "tutti_reproducible", "exact");
    MPI_Comm_dup_with_info(WORLD, info, &exact);
    MPI_Comm_split(exact, 0, rank, &child);
    EXPECT(sum_on(exact) == 1 && sum_on(child) == 1 && sum_on(WORLD) == 0);

    MPI_Info_set(info, "tutti_reproducible", "ordered");
    MPI_Comm_set_info(child, info);
    EXPECT(sum_on(child) == 0);
    MPI_Comm_set_errhandler(child, MPI_ERRORS_RETURN);
    MPI_Info_set(info, "tutti_reproducible", "very");
    EXPECT(MPI_Comm_set_info(child, info) == MPI_ERR_INFO_VALUE);

    for (int turn = 0; turn < 2; turn++)
        MPI_Scan(MPI_IN_PLACE, &(float){1}, 1, MPI_FLOAT, MPI_SUM, exact);
    MPI_Info_free(&info);
    MPI_Comm_free(&child);
    MPI_Comm_free(&exact);
}
