#include "entry/world/job.h"
#include "util/log.h"

#include <stdlib.h>
#include <ucc/api/tutti.h>

static ucc_status_t create_lib(tutti_world_t *world, ucc_thread_mode_t thread_mode, const char *env_prefix)
{
    ucc_lib_config_h config;
    ucc_status_t status = pucc_lib_config_read(env_prefix, NULL, &config);
    if (status != UCC_OK)
        return status;
    ucc_lib_params_t params = {.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE, .thread_mode = thread_mode};
    status = pucc_init_version(UCC_API_MAJOR, UCC_API_MINOR, &params, config, &world->lib);
    pucc_lib_config_release(config);
    return status;
}

static ucc_status_t create_context(tutti_world_t *world)
{
    ucc_context_config_h config;
    ucc_status_t status = pucc_context_config_read(world->lib, NULL, &config);
    if (status != UCC_OK)
        return status;
    ucc_context_params_t params = {.mask = UCC_CONTEXT_PARAM_FIELD_OOB, .oob = world->oob};
    status = pucc_context_create(world->lib, &params, config, &world->context);
    pucc_context_config_release(config);
    return status;
}

/* Over the OOB and with no id, so that every id stays free for the program's own teams. */
static ucc_status_t create_team(tutti_world_t *world)
{
    ucc_team_params_t params = {.mask = UCC_TEAM_PARAM_FIELD_OOB, .oob = world->oob};
    ucc_status_t status = pucc_team_create_post(&world->context, 1, &params, &world->team);
    if (status != UCC_OK)
        return status;
    while ((status = pucc_team_create_test(world->team)) == UCC_INPROGRESS)
        pucc_context_progress(world->context);
    return status;
}

ucc_status_t tutti_world_create(ucc_thread_mode_t thread_mode, const char *env_prefix, tutti_world_t **result)
{
    if (!result)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_world_create: the pointer for the result is NULL");
    *result = NULL;
    tutti_world_t *world = calloc(1, sizeof *world);
    if (!world)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory for the world");
    ucc_status_t status = create_lib(world, thread_mode, env_prefix);
    if (status == UCC_OK)
        status = job_join(&world->oob);
    world->rank = world->oob.oob_ep;
    world->size = world->oob.n_oob_eps;
    if (status == UCC_OK)
        status = create_context(world);
    if (status == UCC_OK)
        status = create_team(world);
    if (status == UCC_OK)
        *result = world;
    else
        tutti_world_destroy(world);
    return status;
}

ucc_status_t tutti_world_destroy(tutti_world_t *world)
{
    if (!world)
        return log_failure(UCC_ERR_INVALID_PARAM, "tutti_world_destroy: the world is NULL");
    ucc_status_t status;
    if (world->team && (status = pucc_team_destroy(world->team)) != UCC_OK)
        return status;
    world->team = NULL;
    if (world->context && (status = pucc_context_destroy(world->context)) != UCC_OK)
        return status;
    world->context = NULL;
    if (world->lib && (status = pucc_finalize(world->lib)) != UCC_OK)
        return status;
    free(world);
    return UCC_OK;
}
