#include "health/client.h"

#include "health/watchdog.h"
#include "util/clock.h"
#include "util/config_store.h"
#include "util/log.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

static void *symbol(const struct client *client, const char *name)
{
    return client->library ? dlsym(client->library, name) : NULL;
}

/* Calls a function of Open MPI, whose handles are pointers. True on success. */
static bool call(const struct client *client, const char *name, void *first, void *second, void *third)
{
    void *address = symbol(client, name);
    if (!address)
        return false;
    if (third)
        return !((int (*)(void *, void *, void *))address)(first, second, third);
    return second ? !((int (*)(void *, void *))address)(first, second) : !((int (*)(void *))address)(first);
}

/* MPICH passes no prefix. But its OOB lies in the library that is the MPI, where no program's own does. */
static bool find_glue(struct client *client, const ucc_oob_coll_t *oob)
{
    Dl_info glue, mpi;
    if (!oob || !dladdr((void *)oob->allgather, &glue))
        return false;
    client->oob_context = oob->coll_info;
    client->library = dlopen(glue.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (client->library)
        dlclose(client->library); /* the caller keeps it loaded */
    void *init = symbol(client, "PMPI_Init");
    return init && dladdr(init, &mpi) && mpi.dli_fbase == glue.dli_fbase;
}

ucc_status_t client_recognise(struct client *client, const struct client_settings *settings, struct config *config,
                              const ucc_oob_coll_t *oob)
{
    bool is_in_mpi = find_glue(client, oob);
    client->kind = settings->kind != CLIENT_AUTO        ? settings->kind
                   : !strcmp(config->prefix, "OMPI_")   ? CLIENT_OPEN_MPI
                   : !strcmp(config->prefix, "OSHMEM_") ? CLIENT_OPEN_SHMEM
                   : is_in_mpi                          ? CLIENT_MPI
                                                        : CLIENT_API;
    bool automatic = settings->on_failure == ON_FAILURE_AUTO;
    bool checks = client->kind == CLIENT_API || client->kind == CLIENT_CHECKED_MPI;
    const bool *ulfm = symbol(client, "ompi_ftmpi_enabled");
    client->exits = automatic ? !checks : settings->on_failure == ON_FAILURE_EXIT;
    client->has_ulfm = automatic && client->kind == CLIENT_OPEN_MPI && ulfm && *ulfm;
    /* A job under ULFM is to outlive a host, so it must not wait for one for ever. */
    if (!client_is_mpi(client) || (ulfm && *ulfm))
        return UCC_OK;
    return config_assign(config, &(struct assignment){"", "", "HOST_TIMEOUT", "inf", SOURCE_DEFAULT});
}

/* No exit handlers: they would call the MPI, from inside a call of ours. */
static _Noreturn void end_process(const char *cause)
{
    (void)fflush(stdout);
    (void)dprintf(STDERR_FILENO,
                  "tutti: ending process %d, lest it go on with wrong data (UCC_ON_FAILURE=return forbids that): %s\n",
                  (int)getpid(), cause);
    _exit(EXIT_FAILURE);
}

ucc_status_t client_check(const struct client *client, ucc_status_t status, const char *function)
{
    if (status >= 0 || status == UCC_ERR_NOT_SUPPORTED || !client->exits)
        return status;
    char cause[FAILURE_TEXT];
    (void)snprintf(cause, sizeof cause, "%s failed with \"%s\"; the log says why", function, status_text(status));
    end_process(cause);
}

/* Open MPI passes communicators as the contexts of its callbacks, but does not promise to. Its objects begin with
 * their class, or in a debug build with a number and the class. */
static void *as_communicator(const struct client *client, void **object)
{
    void *class = symbol(client, "ompi_communicator_t_class");
    return class && object && (object[0] == class || object[1] == class) ? object : NULL;
}

/* Frees the group. */
static bool has_members(const struct client *client, void *group)
{
    int size = 0;
    return call(client, "PMPI_Group_size", group, &size, NULL) && call(client, "PMPI_Group_free", &group, NULL, NULL) &&
           size;
}

/* After a spawn or a connect, Open MPI names each member by its rank in its own job. */
static bool spans_jobs(const struct client *client, void *communicator)
{
    const int *dynamic_communicators = symbol(client, "ompi_comm_num_dyncomm");
    void *world = as_communicator(client, client->oob_context), *members = NULL, *known = NULL, *strangers = NULL;
    /* Comparing groups takes Open MPI quadratic time. */
    if (!world || (dynamic_communicators && !*dynamic_communicators) ||
        !call(client, "PMPI_Comm_group", communicator, &members, NULL) ||
        !call(client, "PMPI_Comm_group", world, &known, NULL))
        return false;
    bool spans = call(client, "PMPI_Group_difference", members, known, &strangers) && has_members(client, strangers);
    call(client, "PMPI_Group_free", &members, NULL, NULL);
    call(client, "PMPI_Group_free", &known, NULL, NULL);
    return spans;
}

void client_examine_team(struct team *team, ucc_team_params_t *params)
{
    const struct client *client = context_client(team->context);
    if (client->kind != CLIENT_OPEN_MPI || !(params->mask & UCC_TEAM_PARAM_FIELD_EP_MAP))
        return;
    bool is_world = params->ep_map.type == UCC_EP_MAP_FULL;
    if (is_world || params->ep_map.type == UCC_EP_MAP_CB)
        team_health(team)->communicator =
            as_communicator(client, is_world ? client->oob_context : params->ep_map.cb.cb_ctx);
    if (is_world || !team_health(team)->communicator)
        return;
    if (spans_jobs(client, team_health(team)->communicator))
        team_health(team)->declined_types = ALL_COLL_TYPES;
    /* A communicator that is made from a session's group has another id on each rank, and a common name in hex. */
    const char *(*name_of)(void *) = (const char *(*)(void *))symbol(client, "ompi_comm_print_cid");
    const char *name = name_of ? name_of(team_health(team)->communicator) : "";
    if (!strncmp(name, "0x", 2)) {
        params->mask |= UCC_TEAM_PARAM_FIELD_ID;
        params->id = hash_text(0, name);
    }
}

bool client_declines(const struct team *team, const ucc_coll_args_t *args)
{
    if (context_client(team->context)->kind != CLIENT_OPEN_SHMEM)
        return args->coll_type & team_health(team)->declined_types;
    /* It names a root by its number among all PEs, and passes -1 for what UCC has no name for. */
    if (args->coll_type == UCC_COLL_TYPE_BCAST)
        return team->size != team->fabric->size;
    return args->coll_type == UCC_COLL_TYPE_ALLREDUCE &&
           ((int)args->dst.info.datatype == -1 || (unsigned)args->op >= UCC_OP_LAST);
}

static bool is_revoked(const struct team *team)
{
    const struct client *client = context_client(team->context);
    int revoked = false;
    return client->has_ulfm && team_health(team)->communicator &&
           call(client, "PMPIX_Comm_is_revoked", team_health(team)->communicator, &revoked, NULL) && revoked;
}

/* The MPI tells the other ranks by itself. */
void client_watch(struct team *team)
{
    if (team->status != UCC_OK || list_empty(&team_health(team)->running) || !is_revoked(team))
        return;
    team->has_withdrawn = true;
    team_fail(team, UCC_ERR_NO_RESOURCE, "its communicator has been revoked");
}

void client_team_failed(const struct team *team)
{
    const struct client *client = context_client(team->context);
    if (client->exits && !is_revoked(team) &&
        !(client->has_ulfm && team_health(team)->communicator && team->culprit != NO_RANK))
        end_process(team->failure);
}

/* Open MPI is about to run the collective again. Once it knows of the death itself, that fails as ULFM says. Before,
 * it could match a later collective of a rank that had finished this one. */
bool client_request_failed(struct team *team, bool has_callback)
{
    const struct client *client = context_client(team->context);
    if (!client->has_ulfm)
        return false;
    const struct watchdog_settings *settings = config_values(team->context->config, &watchdog_setting_table);
    int (*progress)(void) = (int (*)(void))symbol(client, "opal_progress");
    double deadline = clock_now() + settings->stall_report_delay;
    for (void *failed = NULL;; progress()) {
        if (has_callback || !progress || clock_now() > deadline ||
            !call(client, "PMPIX_Comm_get_failed", team_health(team)->communicator, &failed, NULL))
            end_process(team->failure);
        if (has_members(client, failed) || is_revoked(team))
            break;
    }
    return true;
}
