#include "../harness/calls.h"
#include "views.h"

#include <ucc/api/tutti.h>

static tutti_world_t *world;
static ucc_datatype_t type; /* of all ranks' blocks; one block is its beginning */
static size_t elements;

void library_start(int *rank, int *size)
{
    require(tutti_world_create(UCC_THREAD_SINGLE, NULL, &world), "world_create");
    *rank = (int)world->rank;
    *size = (int)world->size;
}

void library_stop(void)
{
    ucc_dt_destroy(type);
    require(tutti_world_destroy(world), "world_destroy");
}

void library_use_shape(const struct shape *shape)
{
    const size_t extents[] = {world->size, shape->rows, shape->columns};
    const ptrdiff_t strides[] = {shape->pitch * sizeof(double), shape->row_step * sizeof(double),
                                 shape->column_step * sizeof(double)};
    ucc_dt_destroy(type);
    require(tutti_dt_create_view(UCC_DT_FLOAT64, 3, extents, strides, &type), "dt_create_view");
    elements = shape->rows * shape->columns;
}

static void run(ucc_coll_args_t args)
{
    require(tutti_collective_run(world->context, world->team, &args), "collective_run");
}

static ucc_coll_buffer_info_t blocks(double *view, size_t count)
{
    return (ucc_coll_buffer_info_t){view, count * elements, type, UCC_MEMORY_TYPE_HOST};
}

void library_bcast(double *view, int root)
{
    run((ucc_coll_args_t){.coll_type = UCC_COLL_TYPE_BCAST, .src.info = blocks(view, 1), .root = root});
}

void library_allgather(double *view, double *views)
{
    run((ucc_coll_args_t){
        .coll_type = UCC_COLL_TYPE_ALLGATHER, .src.info = blocks(view, 1), .dst.info = blocks(views, world->size)});
}

static void allreduce(double *view, double *result)
{
    run((ucc_coll_args_t){.coll_type = UCC_COLL_TYPE_ALLREDUCE,
                          .src.info = blocks(view, 1),
                          .dst.info = blocks(result, 1),
                          .op = UCC_OP_SUM});
}

void (*const library_allreduce)(double *view, double *result) = allreduce;

static void reduce_in_place(double *values, size_t count, ucc_reduction_op_t op)
{
    run((ucc_coll_args_t){.mask = UCC_COLL_ARGS_FIELD_FLAGS,
                          .flags = UCC_COLL_ARGS_FLAG_IN_PLACE,
                          .coll_type = UCC_COLL_TYPE_ALLREDUCE,
                          .dst.info = {values, count, UCC_DT_FLOAT64, UCC_MEMORY_TYPE_HOST},
                          .op = op});
}

void library_allreduce_plain(double *values, size_t count)
{
    reduce_in_place(values, count, UCC_OP_SUM);
}

double library_max(double value)
{
    reduce_in_place(&value, 1, UCC_OP_MAX);
    return value;
}
