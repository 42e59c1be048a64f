/* Keeps summing while ranks are killed. Every twentieth step one rank kills itself, until two are left.
 * Run it with: tutti_run --keep-going -n 5 ./survivors */
#include <math.h>
#include <signal.h>
#include <ucc/api/tutti.h>

enum { STEPS = 100 };

static ucc_status_t reduce(ucc_context_h context, ucc_team_h team, ucc_reduction_op_t op, int32_t mine, int32_t *result)
{
    ucc_coll_args_t args = {.coll_type = UCC_COLL_TYPE_ALLREDUCE,
                            .src.info = {&mine, 1, UCC_DT_INT32, UCC_MEMORY_TYPE_HOST},
                            .dst.info = {result, 1, UCC_DT_INT32, UCC_MEMORY_TYPE_HOST},
                            .op = op};
    return tutti_collective_run(context, team, &args);
}

static int is_settled(void *team)
{
    return ucc_team_create_test(team) != UCC_INPROGRESS;
}

/* Replaces a failed team by one of its survivors. */
static ucc_status_t recover(const tutti_world_t *world, ucc_team_h *team)
{
    ucc_team_h survivors;
    ucc_status_t status = tutti_team_shrink(*team, &survivors);
    if (status != UCC_OK)
        return status;
    tutti_context_wait(world->context, is_settled, survivors, INFINITY);
    status = ucc_team_create_test(survivors);
    if (*team != world->team)
        ucc_team_destroy(*team);
    *team = survivors;
    return status;
}

int main(void)
{
    tutti_world_t *world;
    if (tutti_world_create(UCC_THREAD_SINGLE, NULL, &world) != UCC_OK)
        return 1;
    ucc_team_h team = world->team;
    int32_t step = 0, sum = 0;
    while (step < STEPS) {
        if (world->rank >= 2 && step == 20 * ((int32_t)world->rank - 1))
            raise(SIGKILL);
        int32_t result = 0;
        ucc_status_t status = reduce(world->context, team, UCC_OP_SUM, 1, &result);
        if (status == UCC_OK) {
            sum = result;
            step++;
        }
        /* A sum may have finished on some ranks and failed on others, so all go back to the earliest step. */
        while (status != UCC_OK) {
            if (recover(world, &team) != UCC_OK)
                return 1;
            status = reduce(world->context, team, UCC_OP_MIN, step, &result);
            step = status == UCC_OK ? result : step;
        }
    }
    printf("rank %u: %d of %u ranks are left after %d steps\n", world->rank, sum, world->size, step);
    if (team != world->team)
        ucc_team_destroy(team);
    return tutti_world_destroy(world) != UCC_OK;
}
