#ifndef TUTTI_ENTRY_CONTEXT_H
#define TUTTI_ENTRY_CONTEXT_H

#include "entry/lib.h"
#include "request/progress.h"

#include <unistd.h>

/* All of a context. */
struct context_handle {
    struct context_requests requests;
    struct ucc_lib_info *lib;
    ucc_context_type_t type;
    ucc_coll_sync_type_t sync_type;
    pid_t process;
    struct list in_process;
    uint64_t address; /* tells it from every other context */
};

static inline struct context_handle *context_handle(const struct ucc_context *context)
{
    return (struct context_handle *)context;
}

/* Whether this is a forked child, whose exit handlers must not touch what it shares with its parent. */
static inline bool context_is_inherited(const struct ucc_context *context)
{
    return context_handle(context)->process != getpid();
}

/* In team.c, under the context's lock: the first and the last step of all ways to make a team. Each logs its failure.
 * The first leaves room for `size` members; the second needs the fabric, the members and the names. */
ucc_status_t team_new(struct ucc_context *context, rank_t size, struct team **result);
ucc_status_t team_make_ready(struct team *team);

/* What a team passes on to those that come out of it. It has no padding, since it travels. */
struct team_manner {
    ucc_post_ordering_t ordering;
    ucc_coll_sync_type_t sync_type;
    uint64_t outstanding_colls;
    uint32_t reproducible, is_reproducible_given;
};

static inline struct team_manner team_manner(const struct team *team)
{
    return (struct team_manner){team->ordering, team->sync_type, team->outstanding_colls, team->reproducible,
                                team->is_reproducible_given};
}

static inline void team_set_manner(struct team *team, struct team_manner manner)
{
    team->ordering = manner.ordering;
    team->sync_type = manner.sync_type;
    team->outstanding_colls = manner.outstanding_colls;
    team->reproducible = manner.reproducible;
    team->is_reproducible_given = manner.is_reproducible_given;
}

#endif
