/* The interface of a transport. All calls come under the context's lock, where it has one, from any thread. */
#ifndef TUTTI_TEAM_TL_H
#define TUTTI_TEAM_TL_H

#include "plan/link.h"
#include "team/fabric.h"

/* One out-of-band allgather during set-up, which the transports share. */
struct exchange {
    unsigned round;  /* 0 in the first call of `connect` */
    const void *all; /* every rank's last contribution, or in round 0 its greeting: see exchange_row */
    const void *mine;
    size_t bytes; /* the same on all ranks */
    size_t stride;
};

enum { GREETING_BYTES = 40 };

/* Aligned to 8. */
static inline const void *exchange_row(const struct exchange *exchange, rank_t rank)
{
    return (const char *)exchange->all + rank * exchange->stride;
}

enum sleep_kind {
    SLEEP_NOT_YET,     /* `progress` has work, or has just done some */
    SLEEP_BRIEFLY,     /* there may be work that cannot wake the rank */
    SLEEP_UNTIL_WOKEN, /* whatever gives `progress` work from now on makes the descriptor readable */
};

struct tl {
    /* Called on all ranks, by turns with the other transports, until it stops returning UCC_INPROGRESS, which asks for
     * an allgather of `mine`. It keeps its state in fabric->tl_state[id] from the first call, and goes through the same
     * rounds on all ranks even after a local failure. Its last result is the same everywhere: UCC_OK, or an error,
     * after which the core calls `close` and does without it. With UCC_ERR_INVALID_PARAM it has told every rank
     * which setting is at fault. */
    ucc_status_t (*connect)(struct fabric *fabric, struct exchange *exchange);

    /* Saves a round, by saying something before the hosts are known. Only the first transport that has this gets the
     * call, which `connect` or `close` follows. May be NULL. */
    void (*greet)(struct fabric *fabric, void *greeting);

    /* Only for one that has no notices: whether its settings ask for it. NULL for always. */
    bool (*wanted)(const struct config *config);

    /* Returns in bounded time whatever the peers do. Also after a `connect` that was left half-way. */
    void (*close)(struct fabric *fabric);

    /* Returns whether anything moved. Called constantly while a request is pending, and seldom otherwise: so a
     * task must not finish while its peers still need this rank to call progress. */
    bool (*progress)(struct fabric *fabric);

    /* A team has ended: drop the unmatched messages for which fabric_team_ended now holds. May be NULL. */
    void (*purge)(struct fabric *fabric);

    /* The rest may be NULL, all together. One with notices starts unless an earlier such one reaches all ranks.
     * One without must not be overtaken by them: once a send is complete, the peer's next `progress` takes it in. */

    /* Never waits, and needs no further call: the notice arrives even if this rank computes or exits. It comes after
     * the earlier notices to that peer, and after the messages of the tasks that have finished. */
    void (*notify)(struct fabric *fabric, rank_t peer, const struct notice *notice);

    /* Puts the question to the peer's tombstones, with no help from its application; a yes arrives as a notice. */
    void (*inquire)(struct fabric *fabric, rank_t peer, const struct notice *question);

    /* Whether a notice needs no new connection. NULL for always. */
    bool (*is_in_touch)(const struct fabric *fabric, rank_t peer);

    /* Called every 100 ms or so for a peer that is awaited: see to it that fabric_peer_gone comes if it is. */
    void (*watch)(struct fabric *fabric, rank_t peer);

    /* The rank is about to sleep, or may leave it. Sets *descriptor if it has one, which stays open until `close`.
     * Any transport may have this, and NULL stands for SLEEP_BRIEFLY. */
    enum sleep_kind (*arm)(struct fabric *fabric, int *descriptor);

    /* Whether it has a faster network than TCP, so that an earlier transport with only that should decline. The same on
     * all ranks. May be NULL by itself. */
    bool (*outruns_tcp)(const struct fabric *fabric);

    /* This host memory will hold messages, so it is worth registering now. May be NULL by itself. */
    void (*preregister)(struct fabric *fabric, void *address, size_t bytes);

    /* For one that can put a whole collective on a stream: see request/enqueue.h. May be NULL by itself. */
    const struct enqueuer *enqueuer;
};

/* The `connect` of a transport that has only shortcuts, and for its state a list of the tasks that it polls. One round,
 * so that a rank that cannot take part makes all do without. */
ucc_status_t shortcut_connect(struct fabric *fabric, struct exchange *exchange, unsigned id, bool can_take_part);

/* For envelope.team, in a message to and from a member. */
uint64_t group_token_to(const struct group *group, rank_t rank) EXPORTED(group_token_to);
uint64_t group_token_from(const struct group *group, rank_t rank) EXPORTED(group_token_from);

#endif
