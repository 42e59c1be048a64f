/* The ranks that take part in a task: a whole team, an active set, or a level of a hierarchy. */
#ifndef TUTTI_PLAN_GROUP_H
#define TUTTI_PLAN_GROUP_H

#include "collective/tag_uses.h"
#include "plan/component.h"
#include "plan/edges.h"
#include "topo/topo.h"

/* Where a rank of the fabric runs, and how this one reaches it. */
struct site {
    uint32_t host;    /* numbered from 0 in the order of first appearance */
    rank_t host_rank; /* among the ranks of that host */
    struct placement placement;
    const struct link *link;
};

struct member {
    rank_t team_rank;
    rank_t peer; /* the fabric rank */
};

enum { PLAN_CACHE_BITS = 5 };

/* The last choice for one kind of collective. */
struct cached_choice {
    size_t bytes;
    const struct reduction *reduction;
    bool is_subtask;
    struct choice choice;
};

struct group {
    /* The same in all groups of a team. Plans look into neither of the first two. */
    struct team *team;
    struct fabric *fabric;
    const struct site *sites; /* by fabric rank */
    uint32_t host_count;      /* of the fabric */
    unsigned components;      /* a bit for the id of each that the team may use */
    struct pool *pool;
    const struct config *config; /* with the sections for this team applied */
    const ucc_status_t *status;  /* UCC_OK until the team fails */
    struct list *finished;       /* tasks whose `done` is still to run */
    const struct failure_hooks *hooks;
    uint64_t fabric_id;
    bool accepts_short; /* see task_takes_short */

    rank_t size, rank;
    struct shape shape;      /* what all its collectives have in common */
    size_t link_state_bytes; /* the most that a link to a member needs */
    void *state[MOST_COMPONENTS];

    /* In a group that requests name. */
    uint64_t set;      /* as in struct envelope */
    uint64_t sequence; /* of the next untagged collective */
    struct tag_uses tag_uses;
    uint64_t members_hash; /* the same on all members, for tools */
    struct edges *edges;   /* or NULL */

    struct cached_choice cached[COLL_KINDS];
    struct plan *plans[1 << PLAN_CACHE_BITS]; /* see cache.h */
    struct member *members;                   /* a shared table */
};

/* Local. A group of the same team as `model`, of which only the first part counts. `member_at` lists its members,
 * and `rank` is the caller's place among them. NULL when memory is short. */
struct group *group_create(const struct group *model, rank_t size, rank_t rank,
                           struct member (*member_at)(rank_t rank, const void *argument), const void *argument)
    EXPORTED(group_create);
void group_destroy(struct group *group) EXPORTED(group_destroy);

static inline bool group_failed(const struct group *group)
{
    return *group->status != UCC_OK;
}

static inline const struct site *group_site(const struct group *group, rank_t rank)
{
    return &group->sites[group->members[rank].peer];
}

/* How many blocks a side with counts has. */
static inline rank_t group_blocks(const struct group *group, enum coll_kind kind, enum side side)
{
    return coll_has_edges(kind) ? group->edges->counts[side] : group->size;
}

/* Sets task->choice from task->group and task->coll, as for a collective of `bytes`. False if all decline. */
bool task_choose(struct task *task, size_t bytes, bool is_subtask);

#endif
