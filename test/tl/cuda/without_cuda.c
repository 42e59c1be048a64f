/* A process that has not loaded CUDA: Tutti does not load it either, whether or not the host has a GPU. */
#include <dlfcn.h>
#include <err.h>
#include <ucc/api/tutti.h>

static ucc_status_t sum(const tutti_world_t *world, int *value, ucc_memory_type_t memory)
{
    ucc_coll_args_t args = {.mask = UCC_COLL_ARGS_FIELD_FLAGS,
                            .flags = UCC_COLL_ARGS_FLAG_IN_PLACE,
                            .coll_type = UCC_COLL_TYPE_ALLREDUCE,
                            .dst.info = {value, 1, UCC_DT_INT32, memory}};
    return tutti_collective_run(world->context, world->team, &args);
}

int main(void)
{
    static tutti_world_t *world;
    int value = 1;
    if (tutti_world_create(UCC_THREAD_SINGLE, NULL, &world) != UCC_OK)
        errx(1, "no world");
    if (sum(world, &value, UCC_MEMORY_TYPE_UNKNOWN) != UCC_OK || value != (int)world->size)
        errx(1, "memory of unknown type was not taken for the host's");
    if (sum(world, &value, UCC_MEMORY_TYPE_CUDA) != UCC_ERR_NOT_SUPPORTED)
        errx(1, "CUDA memory was not refused");
    ucc_ee_h engine;
    if (ucc_ee_create(world->team, &(ucc_ee_params_t){UCC_EE_CUDA_STREAM}, &engine) != UCC_ERR_NOT_SUPPORTED)
        errx(1, "a stream was not refused");
    if (dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD))
        errx(1, "the driver has been loaded");
    return tutti_world_destroy(world) != UCC_OK;
}
