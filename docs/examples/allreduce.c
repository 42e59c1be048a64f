/* Sums one number from each process: tutti_run -n 4 ./allreduce */
#include <stdio.h>
#include <ucc/api/tutti.h>

int main(void)
{
    tutti_world_t *world;
    if (tutti_world_create(UCC_THREAD_SINGLE, NULL, &world) != UCC_OK)
        return 1;

    uint32_t mine = world->rank + 1, sum = 0, size = world->size;
    ucc_coll_args_t args = {.coll_type = UCC_COLL_TYPE_ALLREDUCE,
                            .src.info = {&mine, 1, UCC_DT_UINT32, UCC_MEMORY_TYPE_HOST},
                            .dst.info = {&sum, 1, UCC_DT_UINT32, UCC_MEMORY_TYPE_HOST},
                            .op = UCC_OP_SUM};
    ucc_status_t status = tutti_collective_run(world->context, world->team, &args);

    printf("rank %u of %u: %s, the sum is %u\n", world->rank, size, ucc_status_string(status), sum);
    tutti_world_destroy(world);
    return status != UCC_OK || sum != size * (size + 1) / 2;
}
