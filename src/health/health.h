/* What this folder keeps of a context, a team and a request. All under the context's lock. */
#ifndef TUTTI_HEALTH_HEALTH_H
#define TUTTI_HEALTH_HEALTH_H

#include "collective/match.h"
#include "health/client.h"
#include "health/journal.h"
#include "team/context.h"
#include "team/notice.h"
#include "team/team.h"

struct context_health {
    struct ucc_context context;
    /* Read without the lock, by an idle ucc_context_progress. */
    atomic_size_t running;       /* requests between post and completion */
    atomic_bool abort_requested; /* for one of its teams */

    double next_deadline; /* no request times out earlier */
    double next_watch, next_leftover_search, next_release;
    struct match_table tags; /* tagged or watched posts in progress: the oldest of each key runs */
    struct journal *journal;
    int journal_file;
    struct client client;
};

/* See stall.c. */
struct stall {
    struct post *post; /* the one that members are asked about, or NULL */
    double answers_due, changed_at;
    struct absentees absentees;
    bool is_untold, is_reported;
};

struct team_health {
    struct team team;
    size_t requests;     /* made and not finalized; a destroyed team lingers for them */
    struct list running; /* its posts in progress */
    struct list held;    /* of the owners of those with POST_HELD */
    bool is_strict;
    rank_t deserter; /* a member that has answered that it has destroyed the team, or NO_RANK */

    /* For an MPI: see client.h. */
    void *communicator;      /* Open MPI's, or NULL */
    unsigned declined_types; /* of ucc_coll_type_t */

    /* The arrays have an item for each member. */
    bool *to_probe;
    uint8_t *arrivals; /* in stall.post */

    struct stall stall;
    struct refused_tags *refused_tags;
    bool refusals_lost;
    struct {
        rank_t rank; /* which may know more of the disagreement that failed the team, or NO_RANK */
        struct envelope signature;
    } last_word;
    struct journal_team *journal_slot;
};

enum post_flags {
    POST_PERSISTENT = 1 << 0,
    POST_TAGGED = 1 << 1,
    POST_TIMEOUT = 1 << 2,
    POST_STANDS_BY = 1 << 3, /* the watchdog leaves it in peace until somebody waits for it */
    POST_LIMITED = 1 << 4,   /* its members may hold it back */
    /* For one run. */
    POST_QUEUED = 1 << 5,     /* its task has not started */
    POST_HELD = 1 << 6,       /* with the last, for want of scratch; task.done starts it */
    POST_WATCHED = 1 << 7,    /* the watchdog has set `watch` */
    POST_OWNER_FLAG = 1 << 8, /* this and the higher bits are its owner's */
};

/* A run of a request. To end it early, cancel its task and call task.done. */
struct post {
    unsigned flags;
    struct team *team;
    struct task task;
    struct list link; /* in the team's `running` */
    double timeout, deadline;
    struct {
        double since, next_probe;
        double lost_since, denied_since; /* a peer that it needs has gone, or has said that it will not come */
        double until;                    /* while it stands by */
    } watch;
    struct match_entry key; /* in the context's `tags` */
};

static inline struct context_health *context_health(const struct ucc_context *context)
{
    return (struct context_health *)context;
}

static inline struct team_health *team_health(const struct team *team)
{
    return (struct team_health *)team;
}

static inline struct journal *team_journal(const struct team *team)
{
    return context_health(team->context)->journal;
}

static inline const struct client *context_client(const struct ucc_context *context)
{
    return &context_health(context)->client;
}

static inline size_t context_running(const struct ucc_context *context)
{
    return atomic_load_explicit(&context_health(context)->running, memory_order_relaxed);
}

static inline bool context_must_abort(const struct ucc_context *context)
{
    return atomic_load_explicit(&context_health(context)->abort_requested, memory_order_relaxed);
}

#endif
