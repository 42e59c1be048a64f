/* Starting without an out-of-band channel of your own: one call joins all processes of the job. */
#ifndef TUTTI_WORLD_H
#define TUTTI_WORLD_H

#include <ucc/api/tutti/progress.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Owned by the library, and read-only. */
typedef struct tutti_world {
    ucc_lib_h lib;
    ucc_context_h context;
    ucc_team_h team; /* all processes; a rank in it is also the rank in the context */
    uint32_t rank, size;
    /* The launcher's allgather, for further contexts and teams of all processes. A process runs one exchange at
     * a time. Once a process has died or left, exchanges fail. */
    ucc_oob_coll_t oob;
} tutti_world_t;

/* Blocks until every process of the job has called it. The job is what tutti_run or a PMIx launcher (mpirun,
 * srun --mpi=pmix) started, or else this process alone. `env_prefix` is that of ucc_lib_config_read, or NULL. */
ucc_status_t tutti_world_create(ucc_thread_mode_t thread_mode, const char *env_prefix, tutti_world_t **result);

/* Waits for no other process. Finalize your requests and destroy your own teams first: on an error the world
 * remains, and the call may be repeated. */
ucc_status_t tutti_world_destroy(tutti_world_t *world);

#pragma GCC visibility pop

/* Drives the context until a posted request has ended, and returns the request's status. It sleeps in a long wait. */
static inline ucc_status_t tutti_collective_wait(ucc_context_h context, ucc_coll_req_h request)
{
    const double an_hour = 3600;
    ucc_status_t status;
    (void)context;
    while ((status = ucc_collective_test(request)) == UCC_INPROGRESS)
        tutti_collective_wait_for(request, an_hour);
    return status;
}

/* A blocking collective: init, post, wait and finalize. */
static inline ucc_status_t tutti_collective_run(ucc_context_h context, ucc_team_h team, ucc_coll_args_t *args)
{
    ucc_coll_req_h request;
    ucc_status_t status = ucc_collective_init(args, &request, team);
    if (status != UCC_OK)
        return status;
    status = ucc_collective_post(request);
    if (status == UCC_OK)
        status = tutti_collective_wait(context, request);
    ucc_collective_finalize(request);
    return status;
}

#ifdef __cplusplus
}
#endif

#endif
