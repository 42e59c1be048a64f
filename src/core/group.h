/* The ranks that take part in a task: a whole team, an active set, or a level of a hierarchy. */
#ifndef TUTTI_CORE_GROUP_H
#define TUTTI_CORE_GROUP_H

#include "core/settings.h"
#include "core/tag_uses.h"
#include "core/task.h"

struct team;
struct fabric;

struct member {
    rank_t team_rank;
    rank_t peer; /* the fabric rank */
};

/* The last choice for one kind of collective. */
struct cached_choice {
    size_t bytes;
    const struct reduction *reduction;
    struct choice choice;
};

struct group {
    struct team *team;
    struct fabric *fabric;
    struct pool *pool; /* the context's */
    rank_t size, rank;
    struct team_traits traits;
    unsigned transports; /* a bit for each enum tl_id that reaches all members */

    /* Each transport and layer makes its own on first use, and frees it in its `forget_group`. */
    void *tl_state[TL_COUNT];
    void *cl_state[CL_COUNT];

    /* For the core, in a group that requests name. */
    uint64_t set;      /* as in struct envelope */
    uint64_t sequence; /* of the next untagged collective */
    /* Sums of hashes of the tags posted so far. Two ranks whose sums agree have used a tag equally often, provided
     * that the hash is far from linear: 16 + 64 is also 32 + 48. */
    uint64_t tag_sums[16];
    struct tag_uses tag_uses;

    uint64_t members_hash; /* the same on all members, for tools */

    struct cached_choice cached[COLL_KINDS];
    struct member members[];
};

/* Local. `team_ranks` includes the caller; NULL stands for the whole team. NULL when memory is short. */
struct group *group_create(struct team *team, const rank_t *team_ranks, rank_t size);
void group_destroy(struct group *group);

static inline uint64_t *group_tag_sum(struct group *group, uint64_t tag)
{
    return &group->tag_sums[tag % ARRAY_LENGTH(group->tag_sums)];
}

/* For envelope.team, in a message to and from a member. */
uint64_t group_token_to(const struct group *group, rank_t rank);
uint64_t group_token_from(const struct group *group, rank_t rank);

/* The context's settings with the config file's sections for this team applied. */
const struct config *group_config(const struct group *group);

bool group_failed(const struct group *group);

#endif
