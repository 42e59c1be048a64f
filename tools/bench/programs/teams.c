/* Prints the microseconds that 2 ranks need to create a team from a map and an id, as Open MPI does for each
 * communicator, run one 8-byte allreduce on it and destroy it. UCC's own library can run this too. */
#include "../harness/ranks.h"
#include "../harness/timing.h"

enum { BATCHES = 15, TEAMS_IN_BATCH = 200, FIRST_ID = 100 };

static ucc_team_h create(const struct rank *rank, uint64_t id)
{
    ucc_team_params_t params = {
        .mask = UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE | UCC_TEAM_PARAM_FIELD_EP_MAP |
                UCC_TEAM_PARAM_FIELD_ID,
        .ep = rank->index,
        .ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG,
        .ep_map = {.type = UCC_EP_MAP_FULL, .ep_num = rank->count},
        .id = id,
    };
    ucc_context_h context = rank->context;
    ucc_team_h team;
    ucc_status_t status = ucc_team_create_post(&context, 1, &params, &team);
    while (status >= UCC_OK && (status = ucc_team_create_test(team)) == UCC_INPROGRESS)
        ucc_context_progress(context);
    require(status, "team");
    return team;
}

static void use_one_team(const struct rank *rank, int64_t id)
{
    ucc_team_h team = create(rank, id);
    int64_t in = id + rank->index, out = 0;
    ucc_coll_args_t args = {.coll_type = UCC_COLL_TYPE_ALLREDUCE,
                            .src.info = {&in, 1, UCC_DT_INT64, UCC_MEMORY_TYPE_HOST},
                            .dst.info = {&out, 1, UCC_DT_INT64, UCC_MEMORY_TYPE_HOST},
                            .op = UCC_OP_SUM};
    ucc_coll_req_h request;
    require(ucc_collective_init(&args, &request, team), "init");
    require(ucc_collective_post(request), "post");
    ucc_status_t status;
    while ((status = ucc_collective_test(request)) == UCC_INPROGRESS)
        ucc_context_progress(rank->context);
    require(status, "allreduce");
    require(out == 2 * id + 1 ? UCC_OK : UCC_ERR_NO_MESSAGE, "a sum is wrong");
    require(ucc_collective_finalize(request), "finalize");
    while ((status = ucc_team_destroy(team)) == UCC_INPROGRESS)
        ucc_context_progress(rank->context);
    require(status, "destroy");
}

static void time_teams(const struct rank *rank, size_t teams)
{
    double times[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = now();
        for (size_t team = 0; team < teams; team++)
            use_one_team(rank, FIRST_ID + (int64_t)team);
        times[batch] = (now() - start) / (double)teams;
    }
    double slowest = largest(rank, median(times, BATCHES));
    if (rank->index == 0)
        printf("team 8 %.3f\n", slowest);
}

int main(void)
{
    return run_ranks(2, time_teams, TEAMS_IN_BATCH);
}
