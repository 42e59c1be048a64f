/* This process's membership of its job, which all of its worlds share. */
#ifndef TUTTI_ENTRY_WORLD_JOB_H
#define TUTTI_ENTRY_WORLD_JOB_H

#include "util/base.h"

/* Finds the launcher, and gives an allgather through it. */
ucc_status_t job_join(ucc_oob_coll_t *oob);

#endif
