/* What a layer or a transport tells the library, and the choice among their offers. */
#ifndef TUTTI_PLAN_COMPONENT_H
#define TUTTI_PLAN_COMPONENT_H

#include "plan/task.h"
#include "util/config.h"

struct fabric;

enum { MOST_COMPONENTS = 18 };

/* What a link says that a message costs. A figure of 0 is unknown. */
struct link_cost {
    double latency;     /* seconds that a round takes besides its messages */
    double overhead;    /* seconds that a rank spends on a message */
    uint64_t bandwidth; /* bytes a second, in each direction at once */
};

/* All that may steer the choice of an algorithm: it is the same on every member. */
struct shape {
    enum coll_kind kind;
    size_t bytes;                      /* as in struct collective */
    const struct reduction *reduction; /* for its element size and `wide` */
    struct team_traits traits;
    unsigned components;  /* a bit for the id of each that may serve the group */
    bool shares_memory;   /* every member does with every other */
    bool has_domains;     /* they lie in several sockets, NUMA domains or L3s, and some share one */
    bool is_interleaved;  /* some host's members are not consecutive */
    bool is_subtask;      /* a step of another algorithm, which has already dealt with hosts and devices */
    bool may_be_onesided; /* an alltoallv with all that UCC's one-sided form needs */

    struct link_cost cost; /* of the best link that joins all members */
};

/* The highest score runs a collective, and of equal ones that of the lowest id. 0 declines it. */
enum {
    SCORE_NONE = 0,
    SCORE_FLAT = 10,
    SCORE_LEVELS = 20,
    SCORE_HOST = 40,
    SCORE_DEVICE = 45,
    SCORE_DEVICES = 47,
    SCORE_ALONE = 50,
    SCORE_FORCED = INT32_MAX
};

/* All but the name may be NULL. */
struct component {
    const char *name;                     /* "cl/hier", "tl/shm" */
    const char *purpose;                  /* for ucc_info */
    const struct setting_table *settings; /* only a built-in component has them */

    /* Its plans or shortcuts for this kind, by index; NULL past the last. */
    const struct algorithm *(*algorithm_at)(enum coll_kind kind, unsigned index);

    /* A pure function of its arguments, so ucc_info can ask too. Returns the score, and need not set *choice unless
     * that is above `to_beat`. An outside one finds in choice->algorithm the one that TUNE names, or NULL. */
    int (*offer)(const struct shape *shape, const struct config *config, int to_beat, struct choice *choice);

    /* Frees group->state[id], which it has made on first use. */
    void (*forget_group)(struct group *group);

    /* A transport's. Whether it joins these two ranks: transitive, and the same answer on every rank. */
    bool (*reaches)(const struct fabric *fabric, rank_t a, rank_t b);
    const struct tl *tl;
    const struct link *link;
    bool works_on_devices; /* its shortcuts have work for a stream that waits for them */

    /* Of its link. It chooses the order of reductions, so it must be the same on every rank and in every run. */
    struct link_cost (*link_cost)(const struct fabric *fabric);

    bool is_outside; /* set by the loader */
    unsigned id;     /* set by component_register */
};

/* By id, and NULL past the last. Entries are only ever added. */
extern const struct component *components[MOST_COMPONENTS + 1];

/* One thread at a time. Logs what it refuses, naming `origin`. A second call for a component does nothing. */
ucc_status_t component_register(struct component *component, const char *origin);

/* The best offer. Returns its score. */
int choose_algorithm(const struct shape *shape, const struct config *config, struct choice *choice);

#endif
