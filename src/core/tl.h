/* The interface of a transport. All calls come under the context's lock, where it has one, from any thread. */
#ifndef TUTTI_CORE_TL_H
#define TUTTI_CORE_TL_H

#include "core/fabric.h"
#include "core/group.h"

/* All that may steer the choice of an algorithm: it is the same on every member. */
struct shape {
    enum coll_kind kind;
    size_t bytes;                      /* as in struct collective */
    const struct reduction *reduction; /* for its element size and `wide` */
    struct team_traits traits;
    unsigned transports; /* as in struct group */
};

/* The highest score runs a collective. 0 declines it. */
enum { SCORE_NONE = 0, SCORE_UCP = 10, SCORE_SHM = 40, SCORE_CUDA = 45, SCORE_SELF = 50, SCORE_FORCED = INT32_MAX };

/* One out-of-band allgather during set-up. */
struct exchange {
    unsigned round;  /* 0 in the first call of `connect` */
    const void *all; /* from round 1: every rank's last contribution, `bytes` each */
    const void *mine;
    size_t bytes; /* the same on all ranks */
};

struct tl {
    const char *name;
    const struct setting_table *settings; /* or NULL */

    /* Every algorithm for this kind, by index; NULL past the last. */
    const struct algorithm *(*algorithm_at)(enum coll_kind kind, unsigned index);

    /* A pure function of its arguments, so ucc_info can ask too. Returns the score. */
    int (*offer)(const struct shape *shape, const struct config *config, struct choice *choice);

    /* The rest is NULL in a transport that has no peers. */

    /* Called on all ranks, in order of enum tl_id, until it stops returning UCC_INPROGRESS, which asks for an
     * allgather of `mine`. It keeps its state in fabric->tl_state from the first call, and goes through the same
     * rounds on all ranks even after a local failure. Its last result is the same everywhere: UCC_OK, or an error,
     * after which the core calls `close` and does without it. */
    ucc_status_t (*connect)(struct fabric *fabric, struct exchange *exchange);

    /* Whether its settings ask for it even when an earlier transport reaches all ranks. May be NULL. */
    bool (*wanted)(const struct config *config);

    /* Whether it joins these two ranks. Transitive, and the same answer on every rank. */
    bool (*reaches)(const struct fabric *fabric, rank_t a, rank_t b);

    /* Returns in bounded time whatever the peers do. Also after a `connect` that was left half-way. */
    void (*close)(struct fabric *fabric);

    /* Returns whether anything moved. Called constantly while a request is pending, and seldom otherwise: so a
     * task must not finish while its peers still need this rank to call progress. */
    bool (*progress)(struct fabric *fabric);

    /* These four are NULL in a transport that leaves its messages to the others; it starts only if `wanted`. */

    /* Never waits, and needs no further call: the notice arrives even if this rank computes or exits. It comes after
     * the earlier notices to that peer, and after the messages of the tasks that have finished. */
    void (*notify)(struct fabric *fabric, rank_t peer, const struct notice *notice);

    /* Puts the question to the peer's bulletin, with no help from its application; a yes arrives as a notice. */
    void (*inquire)(struct fabric *fabric, rank_t peer, const struct notice *question);

    /* Whether a notice needs no new connection. NULL for always. */
    bool (*is_in_touch)(const struct fabric *fabric, rank_t peer);

    /* Called every 100 ms or so for a peer that is awaited: see to it that fabric_peer_gone comes if it is. */
    void (*watch)(struct fabric *fabric, rank_t peer);

    /* A team has ended: drop the unmatched messages for which fabric_team_ended now holds. */
    void (*purge)(struct fabric *fabric);

    void (*forget_group)(struct group *group);
};

/* The first of those that have started which reaches this peer. */
const struct tl *fabric_transport_to(const struct fabric *fabric, rank_t peer);

extern const struct tl tl_self, tl_shm, tl_ucp, tl_cuda;

#endif
