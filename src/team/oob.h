/* One allgather at a time over the caller's out-of-band channel. Never called under the context's lock. */
#ifndef TUTTI_TEAM_OOB_H
#define TUTTI_TEAM_OOB_H

#include "util/base.h"

struct oob {
    ucc_oob_coll_t calls;
    void *request;
    bool pending;
    size_t bytes;
    char *mine; /* a copy, followed by the result */
    void *all;
};

/* Logs what is wrong with the caller's structure. */
ucc_status_t oob_init(struct oob *oob, const ucc_oob_coll_t *calls);

/* Replaces the last result. Nothing is sent before the next oob_test, so with NULL the caller fills oob->mine. */
ucc_status_t oob_prepare(struct oob *oob, const void *mine, size_t bytes);

/* With UCC_OK, `all` holds every rank's bytes. Logs a failure. */
ucc_status_t oob_test(struct oob *oob);

void oob_release(struct oob *oob);

#endif
