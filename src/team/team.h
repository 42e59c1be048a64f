#ifndef TUTTI_TEAM_TEAM_H
#define TUTTI_TEAM_TEAM_H

#include "plan/group.h"

#include <stdatomic.h>

enum { FAILURE_TEXT = 256 };

enum team_state { TEAM_CREATING, TEAM_READY, TEAM_NOT_CREATED, TEAM_DESTROYED };

/* A ucc_team_h points at one. Each folder above wraps it in a struct with its own part. */
struct team {
    struct ucc_context *context;
    struct group *group; /* of all members; NULL unless the team is ready */
    ucc_status_t status; /* UCC_OK until it fails */
    /* Whether a post must look closer: it has failed, is to be aborted, or is freed or destroyed. */
    atomic_bool troubled;
    atomic_bool is_aborted;

    enum team_state state;
    rank_t size, rank;
    struct fabric *fabric;
    rank_t *peers; /* the fabric rank of each member; this and `pair_names` are sealed by team_open */

    /* Its names: see team_table.h. */
    uint32_t serial;
    uint64_t token;       /* 0 when it has no id */
    uint32_t *pair_names; /* for each member: the generation, or else that member's serial number */
    uint64_t members_hash;
    struct list same_id;
    bool unique_id; /* the id will not come again */
    bool accepts_short;
    tutti_reproducible_t reproducible;
    bool is_reproducible_given; /* and not that of the setting */
    bool has_private_fabric;    /* one that it makes is not kept for later teams */

    struct config *own_config; /* when sections of the config file apply to it */
    struct active_set *active_sets;
    struct list in_context, in_failing;

    /* While its members are being found, one of these is set. */
    struct oob_setup *oob_setup;
    struct agreement *agreement;

    struct list agreements; /* for the teams that come out of this one */
    uint64_t splits;
    bool shrunk;

    char failure[FAILURE_TEXT]; /* the message, once it has failed */
    rank_t culprit;             /* the member whose loss failed it, or NO_RANK */
    bool *blamed;               /* for each member: whether it counts among the failed ranks */
    bool has_withdrawn;         /* it has failed for this rank alone, and nobody is told */

    /* As the user gave them. */
    ucc_post_ordering_t ordering;
    uint64_t outstanding_colls, ep, *eps;
    ucc_ep_range_type_t ep_range;
    ucc_coll_sync_type_t sync_type;
    ucc_mem_map_params_t mem_params;
};

static inline struct team *team_of(ucc_team_h handle)
{
    return (struct team *)handle;
}

/* Without the lock. After UCC_OK from the test, the team has its fabric, members and names. */
ucc_status_t oob_setup_start(struct team *team, const ucc_oob_coll_t *oob);
ucc_status_t oob_setup_test(struct team *team);

/* All the rest under the context's lock. */

void oob_setup_release(struct team *team);

/* For a zeroed team. Gives it a serial number, and room for the peers and names of `size` members. */
ucc_status_t team_init(struct team *team, struct ucc_context *context, rank_t size);
void team_free(struct team *team);

/* Once it has its members. `hooks` get the failures of its tasks, which may use the components that `allowed` gives. */
ucc_status_t team_open(struct team *team, const struct failure_hooks *hooks,
                       unsigned (*allowed)(const struct config *config));
void team_close(struct team *team);

/* Only the first failure of a team counts, and is logged. It joins context->failing, to be wound up from there. */
void team_fail(struct team *team, ucc_status_t status, const char *format, ...) PRINTF_LIKE(3) COLD;

/* `activity` is what could not be finished without that member. */
void team_fail_loss(struct team *team, rank_t rank, const char *activity);

/* As team_table_find, for a message on this fabric. */
struct team *fabric_find_team(const struct fabric *fabric, rank_t peer, uint64_t token, bool *past);

const struct config *team_config(const struct team *team);

uint64_t team_hash_members(const struct team *team);

/* NO_RANK for a fabric rank that is no member. */
rank_t team_rank_of(const struct team *team, rank_t peer);

static inline uint64_t team_token_to(const struct team *team, rank_t rank)
{
    return team->token | team->pair_names[rank];
}

/* How messages name it: the same number on all members. */
uint32_t team_number(const struct team *team);

/* A new group of these members of the model's team. NULL when memory is short. */
struct group *team_create_group(const struct group *model, struct active_range range);

/* The group of an active set, made on first use. Logs a bad set. */
ucc_status_t team_active_set(struct team *team, const ucc_coll_args_t *args, struct group **group);

/* The group with this envelope.set, or NULL if it has not been used here. */
struct group *team_find_group(const struct team *team, uint64_t set);
void team_forget_active_sets(struct team *team);

#endif
