/* A launcher started the processes of a job, and relays allgathers between them. A process joins one,
 * once, and stays until it exits. */
#ifndef TUTTI_ENTRY_WORLD_LAUNCHER_H
#define TUTTI_ENTRY_WORLD_LAUNCHER_H

#include "util/base.h"

struct job_allgather {
    const void *mine;
    void *all;
    size_t length; /* of one rank's part */
};

/* A function that fails explains why in `cause`, since a module cannot log. */
struct cause {
    char text[200];
};

struct launcher {
    ucc_status_t (*join)(rank_t *rank, rank_t *size, struct cause *cause);
    ucc_status_t (*start)(const struct job_allgather *exchange, struct cause *cause);
    /* May sleep for a millisecond, so that early ranks leave the cores to those that are still starting. */
    ucc_status_t (*test)(const struct job_allgather *exchange, struct cause *cause);
};

#define explain(cause, status, ...) (snprintf((cause)->text, sizeof(cause)->text, __VA_ARGS__), (status))

extern const struct launcher relay_launcher;

/* Finds the launcher, and gives an allgather through it. */
ucc_status_t job_join(ucc_oob_coll_t *oob);

#endif
