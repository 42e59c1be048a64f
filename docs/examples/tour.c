/* Teams, callbacks, persistent requests and tags: tutti_run -n 5 ./tour */
#include <stdio.h>
#include <stdlib.h>
#include <ucc/api/tutti.h>

static ucc_context_h context;
static ucc_team_h team;
static int64_t members;

static void require(int holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "failed: %s\n", what);
        exit(1);
    }
}

static ucc_coll_args_t sum_in_place(int64_t *number)
{
    return (ucc_coll_args_t){.mask = UCC_COLL_ARGS_FIELD_FLAGS,
                             .flags = UCC_COLL_ARGS_FLAG_IN_PLACE,
                             .coll_type = UCC_COLL_TYPE_ALLREDUCE,
                             .dst.info = {number, 1, UCC_DT_INT64, UCC_MEMORY_TYPE_HOST},
                             .op = UCC_OP_SUM};
}

/* The even ranks form one team, and the odd ranks another. */
static void join_team(uint32_t rank, uint32_t size)
{
    members = (size + 1 - rank % 2) / 2;
    ucc_team_params_t params = {.mask = UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE |
                                        UCC_TEAM_PARAM_FIELD_EP_MAP | UCC_TEAM_PARAM_FIELD_ID,
                                .ep = rank / 2,
                                .ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG,
                                .ep_map = {.type = UCC_EP_MAP_STRIDED, .ep_num = members, .strided = {rank % 2, 2}},
                                .id = 1};
    ucc_status_t status;
    require(ucc_team_create_post(&context, 1, &params, &team) == UCC_OK, "starting the team");
    while ((status = ucc_team_create_test(team)) == UCC_INPROGRESS)
        ucc_context_progress(context);
    require(status == UCC_OK, "finishing the team");
}

static void note_end(void *outcome, ucc_status_t status)
{
    *(ucc_status_t *)outcome = status;
}

static void use_a_callback(void)
{
    int64_t number = 1;
    ucc_status_t outcome = UCC_INPROGRESS;
    ucc_coll_req_h request;
    ucc_coll_args_t args = sum_in_place(&number);
    args.mask |= UCC_COLL_ARGS_FIELD_CB;
    args.cb = (ucc_coll_callback_t){note_end, &outcome};
    require(ucc_collective_init_and_post(&args, &request, team) == UCC_OK, "posting");
    while (outcome == UCC_INPROGRESS)
        ucc_context_progress(context);
    ucc_collective_finalize(request);
    require(outcome == UCC_OK && number == members, "the sum with a callback");
}

static void use_a_persistent_request(void)
{
    int64_t number;
    ucc_coll_req_h request;
    ucc_coll_args_t args = sum_in_place(&number);
    args.flags |= UCC_COLL_ARGS_FLAG_PERSISTENT;
    require(ucc_collective_init(&args, &request, team) == UCC_OK, "making the request");
    for (int step = 0; step < 10; step++) {
        number = step;
        require(ucc_collective_post(request) == UCC_OK, "posting");
        require(tutti_collective_wait(context, request) == UCC_OK && number == step * members, "the persistent sum");
    }
    ucc_collective_finalize(request);
}

/* Each rank begins with another layer. */
static void use_tags(uint32_t rank)
{
    enum { LAYERS = 3 };
    int64_t numbers[LAYERS] = {1, 2, 3};
    ucc_coll_req_h requests[LAYERS];
    for (uint32_t step = 0; step < LAYERS; step++) {
        uint32_t layer = (rank + step) % LAYERS;
        ucc_coll_args_t args = sum_in_place(&numbers[layer]);
        args.mask |= UCC_COLL_ARGS_FIELD_TAG;
        args.tag = 0xfeed000000000000 + layer;
        require(ucc_collective_init_and_post(&args, &requests[layer], team) == UCC_OK, "posting");
    }
    for (int layer = 0; layer < LAYERS; layer++) {
        require(tutti_collective_wait(context, requests[layer]) == UCC_OK, "waiting");
        require(numbers[layer] == (layer + 1) * members, "the tagged sum");
        ucc_collective_finalize(requests[layer]);
    }
}

int main(void)
{
    tutti_world_t *world;
    require(tutti_world_create(UCC_THREAD_SINGLE, NULL, &world) == UCC_OK, "starting");
    context = world->context;
    join_team(world->rank, world->size);
    use_a_callback();
    use_a_persistent_request();
    use_tags(world->rank);
    printf("rank %u: all sums are right\n", world->rank);
    ucc_team_destroy(team);
    return tutti_world_destroy(world) != UCC_OK;
}
