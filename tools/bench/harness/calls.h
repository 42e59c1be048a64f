/* Calls of the UCC interface that end the process when they fail. UCC's own library can run them too. */
#ifndef TUTTI_BENCH_CALLS_H
#define TUTTI_BENCH_CALLS_H

#include <err.h>
#include <ucc/api/ucc.h>

static inline void require(ucc_status_t status, const char *what)
{
    if (status != UCC_OK)
        errx(1, "%s: %s", what, ucc_status_string(status));
}

static inline ucc_coll_args_t sum_of(void *in, void *out, size_t count, ucc_datatype_t type)
{
    return (ucc_coll_args_t){.coll_type = UCC_COLL_TYPE_ALLREDUCE,
                             .src.info = {in, count, type, UCC_MEMORY_TYPE_HOST},
                             .dst.info = {out, count, type, UCC_MEMORY_TYPE_HOST},
                             .op = UCC_OP_SUM};
}

static inline ucc_coll_req_h post_collective(ucc_team_h team, ucc_coll_args_t args)
{
    ucc_coll_req_h request;
    require(ucc_collective_init(&args, &request, team), "init");
    require(ucc_collective_post(request), "post");
    return request;
}

static inline void finish_collective(ucc_context_h context, ucc_coll_req_h request)
{
    while (ucc_collective_test(request) == UCC_INPROGRESS)
        ucc_context_progress(context);
    require(ucc_collective_test(request), "collective");
    require(ucc_collective_finalize(request), "finalize");
}

/* As Open MPI describes the team of a communicator. */
static inline ucc_team_params_t mapped_team(uint64_t rank, ucc_ep_map_t map, uint64_t id)
{
    return (ucc_team_params_t){.mask = UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE |
                                       UCC_TEAM_PARAM_FIELD_EP_MAP | UCC_TEAM_PARAM_FIELD_ID,
                               .ep = rank,
                               .ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG,
                               .ep_map = map,
                               .id = id};
}

static inline ucc_team_h create_team(ucc_context_h context, ucc_team_params_t params)
{
    ucc_team_h team;
    ucc_status_t status = ucc_team_create_post(&context, 1, &params, &team);
    while (status >= UCC_OK && (status = ucc_team_create_test(team)) == UCC_INPROGRESS)
        ucc_context_progress(context);
    require(status, "team");
    return team;
}

static inline void destroy_team(ucc_context_h context, ucc_team_h team)
{
    ucc_status_t status;
    while ((status = ucc_team_destroy(team)) == UCC_INPROGRESS)
        ucc_context_progress(context);
    require(status, "destroy");
}

#endif
