/* What depends on who calls. The UCC glue of an MPI takes a failed collective for done or runs it again, and decides
 * on each rank alone whether to fall back. So it must never see an error that another rank does not see. */
#ifndef TUTTI_HEALTH_CLIENT_H
#define TUTTI_HEALTH_CLIENT_H

#include "util/config.h"

struct team;

/* The first four are the values of UCC_CLIENT. */
enum client_kind { CLIENT_AUTO, CLIENT_API, CLIENT_MPI, CLIENT_CHECKED_MPI, CLIENT_OPEN_MPI, CLIENT_OPEN_SHMEM };
enum on_failure { ON_FAILURE_AUTO, ON_FAILURE_RETURN, ON_FAILURE_EXIT };

#define ALL_COLL_TYPES (~0U)

struct client_settings {
    unsigned kind, on_failure; /* of those two enums */
};

struct client {
    enum client_kind kind;
    bool exits;        /* a failure ends the process */
    bool has_ulfm;     /* unless Open MPI will report it */
    void *library;     /* that holds the glue, or NULL */
    void *oob_context; /* Open MPI's communicator of all ranks of the context */
};

/* It passes displacements as int, and may destroy a team that has requests, or a context that has teams. */
static inline bool client_is_mpi(const struct client *client)
{
    return client->kind != CLIENT_API;
}

/* Also gives `config` the client's defaults. `oob` may be NULL. */
ucc_status_t client_recognise(struct client *client, const struct client_settings *settings, struct config *config,
                              const ucc_oob_coll_t *oob);

/* Ends the process if the client must not see this status; else returns it. */
ucc_status_t client_check(const struct client *client, ucc_status_t status, const char *function) COLD;

/* Sets the team's `communicator` and `declined_types`, and corrects the id. Without the lock. */
void client_examine_team(struct team *team, ucc_team_params_t *params);

/* Whether the client must run this collective itself. The same on all members. */
bool client_declines(const struct team *team, const ucc_coll_args_t *args);

/* Fails a team that waits on a communicator which the MPI knows to be revoked. */
void client_watch(struct team *team);

/* Under the lock, before any request of a failed team completes. */
void client_team_failed(const struct team *team) COLD;

/* Without the lock, when the client finalizes a request that has failed. True if the team must decline all
 * further collectives. */
bool client_request_failed(struct team *team, bool has_callback) COLD;

#endif
