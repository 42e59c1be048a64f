/* Applies a TUNE setting and the cost model to a transport's table of plans. */
#ifndef TUTTI_SELECT_TUNING_H
#define TUTTI_SELECT_TUNING_H

#include "select/cost.h"

/* One of UCC's algorithms, and our nearest. A kind's entries are in the order of UCC's indices. */
struct alias {
    enum coll_kind kind;
    const char *theirs, *ours;
};

struct catalogue {
    const char *setting; /* its name, for messages */
    int score;           /* where no rule gives one */
    const struct candidate *candidates;
    size_t candidate_count;
    const struct alias *aliases;
    size_t alias_count;
};

/* NULL past the last. */
const struct candidate *catalogue_at(const struct catalogue *catalogue, enum coll_kind kind, unsigned index);

/* Returns the score. A bad `tune` is ignored as a whole. That, and each name that stands for another, is logged once
 * in a process. Thread-safe. */
int catalogue_offer(const struct catalogue *catalogue, const char *tune, const struct model *model,
                    const struct shape *shape, struct choice *choice);

/* Whether some rule gives a score above the catalogue's own. */
bool catalogue_promoted(const struct catalogue *catalogue, const char *tune);

#endif
