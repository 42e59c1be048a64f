/* Stands in for MPICH, whose packages are built without UCC: a shared library that is the MPI, holds the OOB, and
 * reads its settings with no prefix. Without -DIS_MPI it is any other library that calls us. */
#include <string.h>
#include <ucc/api/ucc.h>

#ifdef IS_MPI
int PMPI_Init(void)
{
    return 0;
}
#endif

static ucc_status_t allgather(void *mine, void *all, size_t bytes, void *context, void **request)
{
    memcpy(all, mine, bytes);
    *request = context;
    return UCC_OK;
}

static ucc_status_t done(void *request)
{
    (void)request;
    return UCC_OK;
}

/* Returns the status of an init whose buffer is missing, or 1. */
int init_without_buffer(void)
{
    ucc_oob_coll_t oob = {allgather, done, done, NULL, 1, 0};
    ucc_coll_args_t args = {.coll_type = UCC_COLL_TYPE_BCAST, .src.info = {NULL, 1, UCC_DT_INT8}};
    ucc_lib_h lib;
    ucc_context_h context;
    ucc_team_h team;
    ucc_coll_req_h request;
    if (ucc_init(&(ucc_lib_params_t){0}, NULL, &lib) ||
        ucc_context_create(lib, &(ucc_context_params_t){UCC_CONTEXT_PARAM_FIELD_OOB, .oob = oob}, NULL, &context) ||
        ucc_team_create_post(&context, 1, &(ucc_team_params_t){UCC_TEAM_PARAM_FIELD_OOB, .oob = oob}, &team) ||
        ucc_team_create_test(team))
        return 1;
    return ucc_collective_init(&args, &request, team);
}
