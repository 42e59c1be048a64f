/* The core's side of a fabric: making it, and the calls that go to all its transports. */
#ifndef TUTTI_TEAM_FABRIC_SETUP_H
#define TUTTI_TEAM_FABRIC_SETUP_H

#include "team/fabric.h"
#include "team/oob.h"

/* A context keeps this many fabrics for later teams. Any further one is private to the teams that it has. */
enum { SHARED_FABRICS = 8 };

/* These two are called without the lock. After UCC_OK from the test, the fabric is in the context's list. */
ucc_status_t fabric_setup_start(struct ucc_context *context, struct oob *oob, struct fabric **result);
ucc_status_t fabric_setup_test(struct fabric *fabric, struct oob *oob);

/* A fabric for a team of one: any that is shared, or else a new one. */
ucc_status_t fabric_any(struct ucc_context *context, struct fabric **result);

void fabric_destroy(struct fabric *fabric);
void fabric_release_if_private(struct fabric *fabric);

void fabric_notify(struct fabric *fabric, rank_t peer, const struct notice *notice);
void fabric_inquire(struct fabric *fabric, rank_t peer, const struct notice *question);
bool fabric_is_in_touch(const struct fabric *fabric, rank_t peer);
void fabric_watch(struct fabric *fabric, rank_t peer);
void fabric_purge(struct fabric *fabric);

static inline const char *fabric_host_name(const struct fabric *fabric, rank_t peer)
{
    return fabric->hosts[fabric->sites[peer].host].name;
}

#endif
