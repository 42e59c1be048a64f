/* A fabric is the set of ranks that one out-of-band channel introduced, with the transports that join them.
 * A context with an OOB has exactly one. Teams borrow it, so they need no resources of their own. */
#ifndef TUTTI_TEAM_FABRIC_H
#define TUTTI_TEAM_FABRIC_H

#include "plan/group.h"
#include "team/tombstones.h"

struct match_table;
struct ucc_context;
struct pool;

enum peer_state { PEER_PRESENT, PEER_GONE };

struct peer {
    uint8_t state;   /* enum peer_state */
    bool is_awaited; /* as the watchdog has just found */
    uint16_t unanswered_probes;
};

struct host {
    char name[64];
    rank_t ranks;
};

struct fabric {
    struct ucc_context *context;
    struct pool *pool;
    const struct config *config;
    rank_t size, rank;
    struct peer *peers;
    struct site *sites;        /* this and `hosts` are shared tables, sealed once the fabric is ready */
    uint64_t *settings_hashes; /* by rank, or NULL if all are equal */
    uint32_t host_count;
    struct host *hosts;
    struct topo topo;
    bool expects_host_link; /* in set-up: one is still connecting */
    bool has_fast_standby;  /* in set-up: a transport that outruns TCP starts if those before it decline */
    bool uses_messenger;    /* the context's */
    bool crowded;           /* more ranks than cores where this one runs; ranks may differ in this */

    void *tl_state[MOST_COMPONENTS]; /* NULL on all ranks, or on none */
    const struct match_table
        *early[MOST_COMPONENTS]; /* each transport's messages that wait for their receive, or NULL */
    unsigned started;            /* a bit for the id of each transport that has a state */
    bool (*polls[MOST_COMPONENTS + 1])(struct fabric *); /* the `progress` of those, and then NULL */

    uint64_t id;                /* the same on all its ranks */
    bool has_awaited, has_held; /* as the watchdog has found */
    bool is_private;            /* see SHARED_FABRICS */
    struct list in_context;
    struct list early_notices;  /* for teams that are not ready here */
    struct fabric_setup *setup; /* until it is ready */

    struct tombstones *shared_tombstones; /* where a transport has a place for it that the host can read */
    struct tombstones own_tombstones;
};

static inline struct tombstones *fabric_tombstones(struct fabric *fabric)
{
    return fabric->shared_tombstones ? fabric->shared_tombstones : &fabric->own_tombstones;
}

/* A small control message between ranks, outside any collective. Only the core looks inside. */
struct notice {
    uint64_t words[24];
};

/* What transports tell the core. None of these calls back into a transport. `peer` is a fabric rank. */
void fabric_notice_arrived(struct fabric *fabric, rank_t peer, const struct notice *notice)
    EXPORTED(fabric_notice_arrived);

/* The peer has died, exited or become unreachable, and all that it sent and that will ever arrive has been taken
 * in. That is no failure yet: the core fails the teams whose tasks still await it. */
void fabric_peer_gone(struct fabric *fabric, rank_t peer) EXPORTED(fabric_peer_gone);

/* Whether a message with this envelope.team belongs to a team that has failed or been destroyed here, and so must
 * be dropped. False for a team that does not exist yet. */
bool fabric_team_ended(const struct fabric *fabric, rank_t peer, uint64_t token) EXPORTED(fabric_team_ended);

#endif
