#include "../programs/views.h"

#include <mpi.h>

static MPI_Datatype type = MPI_DATATYPE_NULL;

void (*const library_allreduce)(double *view, double *result) = NULL;

void library_start(int *rank, int *size)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, rank);
    MPI_Comm_size(MPI_COMM_WORLD, size);
}

void library_stop(void)
{
    if (type != MPI_DATATYPE_NULL)
        MPI_Type_free(&type);
    MPI_Finalize();
}

void library_use_shape(const struct shape *shape)
{
    MPI_Datatype row, matrix;
    if (shape->column_step == 1) {
        MPI_Type_vector((int)shape->rows, (int)shape->columns, (int)shape->row_step, MPI_DOUBLE, &matrix);
    } else {
        MPI_Type_vector((int)shape->columns, 1, (int)shape->column_step, MPI_DOUBLE, &row);
        MPI_Type_create_hvector((int)shape->rows, 1, (MPI_Aint)(shape->row_step * sizeof(double)), row, &matrix);
        MPI_Type_free(&row);
    }
    if (type != MPI_DATATYPE_NULL)
        MPI_Type_free(&type);
    MPI_Type_create_resized(matrix, 0, (MPI_Aint)(shape->pitch * sizeof(double)), &type);
    MPI_Type_commit(&type);
    MPI_Type_free(&matrix);
}

void library_bcast(double *view, int root)
{
    MPI_Bcast(view, 1, type, root, MPI_COMM_WORLD);
}

void library_allgather(double *view, double *views)
{
    MPI_Allgather(view, 1, type, views, 1, type, MPI_COMM_WORLD);
}

void library_allreduce_plain(double *values, size_t count)
{
    MPI_Allreduce(MPI_IN_PLACE, values, (int)count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

double library_max(double value)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return value;
}
