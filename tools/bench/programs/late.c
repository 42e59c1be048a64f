/* late SECONDS: under tutti_run, the share of a core that a blocking wait takes. */
#include "../harness/calls.h"
#include "../harness/lateness.h"

#include <ucc/api/tutti.h>

static void meet(void *argument)
{
    const tutti_world_t *world = argument;
    int64_t one = 1, sum = 0;
    ucc_coll_args_t args = sum_of(&one, &sum, 1, UCC_DT_INT64);
    require(tutti_collective_run(world->context, world->team, &args), "allreduce");
    require(sum == world->size ? UCC_OK : UCC_ERR_NO_MESSAGE, "a sum is wrong");
}

int main(int argc, char **argv)
{
    tutti_world_t *world = NULL;
    if (argc != 2)
        errx(2, "usage: bench_late SECONDS");
    require(tutti_world_create(UCC_THREAD_SINGLE, NULL, &world), "start");
    time_lateness((int)world->rank, (unsigned)strtoul(argv[1], NULL, 10), meet, world);
    return tutti_world_destroy(world) != UCC_OK;
}
