#include "entry/world/launcher.h"
#include "util/log.h"

#include <stdlib.h>
#include <ucc/api/tutti.h>

static ucc_status_t build(tutti_world_t *world, ucc_thread_mode_t thread_mode, const char *env_prefix)
{
    ucc_lib_config_h config;
    TRY(pucc_lib_config_read(env_prefix, NULL, &config));
    ucc_lib_params_t for_lib = {.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE, .thread_mode = thread_mode};
    ucc_status_t status = pucc_init_version(UCC_API_MAJOR, UCC_API_MINOR, &for_lib, config, &world->lib);
    pucc_lib_config_release(config);
    TRY(status);

    TRY(job_join(&world->oob));
    world->rank = world->oob.oob_ep;
    world->size = world->oob.n_oob_eps;
    ucc_context_params_t for_context = {.mask = UCC_CONTEXT_PARAM_FIELD_OOB, .oob = world->oob};
    TRY(pucc_context_create(world->lib, &for_context, NULL, &world->context));

    /* Over the OOB and with no id, so that every id stays free for the program's own teams. */
    ucc_team_params_t for_team = {.mask = UCC_TEAM_PARAM_FIELD_OOB, .oob = world->oob};
    TRY(pucc_team_create_post(&world->context, 1, &for_team, &world->team));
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
    ucc_status_t status = build(world, thread_mode, env_prefix);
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
    if (world->team)
        TRY(pucc_team_destroy(world->team));
    world->team = NULL;
    if (world->context)
        TRY(pucc_context_destroy(world->context));
    world->context = NULL;
    if (world->lib)
        TRY(pucc_finalize(world->lib));
    free(world);
    return UCC_OK;
}
