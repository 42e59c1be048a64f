/* cl/basic: the algorithms that treat a group as one level, and the choice among them. */
#ifndef TUTTI_CL_BASIC_BASIC_H
#define TUTTI_CL_BASIC_BASIC_H

#include "plan/cost.h"

/* The second has the algorithms that are only for one host. */
extern struct component cl_basic, cl_basic_host;

/* The flat algorithms for a kind; NULL past the last. */
const struct candidate *catalogue_at(enum coll_kind kind, unsigned index);

/* One of UCC's algorithms, and our nearest. A kind's entries are in the order of UCC's indices. */
struct alias {
    enum coll_kind kind;
    const char *theirs, *ours;
};

extern const struct alias aliases[];

extern const struct algorithm onesided_alltoallv, neighbor_linear;

/* The settings, with the figures of the shape's link for those that are automatic. */
struct model basic_model(const struct config *config, const struct shape *shape);

/* What the TUNE setting says of a collective. */
struct tuning {
    int score;
    const struct candidate *named; /* or NULL */
    bool is_onesided;
    const struct component *outside; /* or NULL; else it is its `algorithm` that is named */
    const struct algorithm *algorithm;
};

/* A bad `tune` is ignored as a whole. That, and each name that stands for another, is logged once in a process.
 * Thread-safe. */
struct tuning rules_apply(const char *tune, const struct shape *shape);

#endif
