#ifndef TUTTI_CORE_TEAM_H
#define TUTTI_CORE_TEAM_H

#include "plan/group.h"

#include <stdatomic.h>

struct request;

enum { FAILURE_TEXT = 256 };

enum roll { ROLL_ABSENT, ROLL_WAITING, ROLL_THROUGH };

enum team_state { TEAM_CREATING, TEAM_READY, TEAM_STILLBORN, TEAM_DESTROYED };

/* A ucc_team_h points at one. */
struct team {
    struct ucc_context *context;
    struct group *group; /* of all members; NULL unless the team is ready */
    /* UCC_OK until it fails. */
    ucc_status_t status;
    /* Whether a post must look closer: it has failed, is to be aborted, or is freed or destroyed. */
    atomic_bool troubled;
    unsigned request_flags; /* that each of its requests starts with */
    size_t requests;        /* made and not finalized; a destroyed team lingers for them */
    struct list running;    /* its requests in progress */

    struct recipe *recipes[COLL_KINDS][2]; /* for a root, and for any other rank */

    enum team_state state;
    rank_t size, rank;
    struct fabric *fabric;
    rank_t *peers; /* the fabric rank of each member */

    /* Its names: see roster.h. */
    uint32_t serial;
    uint64_t token;       /* 0 when it has no id */
    uint32_t *pair_names; /* for each member: the generation, or else that member's serial number */
    uint64_t members_hash;
    struct list same_id;
    bool unique_id; /* the id will not come again */

    /* For an MPI: see client.h. */
    void *communicator;      /* Open MPI's, or NULL */
    unsigned declined_types; /* of ucc_coll_type_t */
    bool is_freed;           /* it ends with its last request */

    struct config *own_config; /* when sections of the config file apply to it */
    struct active_set *active_sets;
    struct list in_context, in_failing;

    /* While it is being made: the next step, which returns as ucc_team_create_test does. */
    ucc_status_t (*creation_step)(struct team *team);
    struct introduction *introduction;
    struct muster *muster;

    struct list musters; /* for the teams that come out of this one */
    uint64_t splits;
    bool shrunk;

    char failure[FAILURE_TEXT]; /* the message, once it has failed */
    rank_t culprit;             /* the member whose loss failed it, or NO_RANK */
    bool failure_is_news;       /* found here, and not heard of */
    bool has_withdrawn;         /* it has failed for this rank alone, and nobody is told */

    /* The watchdog's. The arrays have an item for each member. */
    bool *blamed, *to_probe;
    uint8_t *roll; /* enum roll */
    struct request *roll_call_for;
    double roll_call_ends;
    struct refused_tags *refused_tags;
    bool refusals_lost;
    struct {
        rank_t rank; /* which may know more of the disagreement that failed the team, or NO_RANK */
        struct envelope signature;
    } last_word;
    struct journal_team *journal_slot;

    /* Only to be reported. */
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

/* All but team_create_by_oob are called under the context's lock. */

/* A team in the making, with a serial number and room for `size` members. Logs its failure. */
ucc_status_t team_new(struct ucc_context *context, rank_t size, struct team **result);

/* A team in the making that inherits its parameters from `parent`. */
ucc_status_t team_new_child(const struct team *parent, struct team **result);

/* The last step of every way to make a team, once it has its fabric, members and names. */
ucc_status_t team_open(struct team *team);

/* Ends the team, and frees it unless a request still points at it. */
void team_close(struct team *team);
void team_free(struct team *team);

ucc_status_t team_create_by_oob(struct team *team, const ucc_oob_coll_t *oob);
void introduction_release(struct team *team);

/* As roster_find, for a message on this fabric. */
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

/* A new group of these members. NULL when memory is short. */
struct group *team_create_group(struct team *team, struct active_range range);

/* The group of an active set, made on first use. Logs a bad set. */
ucc_status_t team_active_set(struct team *team, const ucc_coll_args_t *args, struct group **group);

/* The group with this envelope.set, or NULL if it has not been used here. */
struct group *team_find_group(const struct team *team, uint64_t set);
void team_forget_active_sets(struct team *team);

#endif
