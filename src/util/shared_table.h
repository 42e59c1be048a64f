/* A table with an entry for each rank never changes once it is filled, and teams with the same members have the same
 * ones. A process keeps one copy of each. Thread-safe. */
#ifndef TUTTI_UTIL_SHARED_TABLE_H
#define TUTTI_UTIL_SHARED_TABLE_H

#include "util/base.h"

/* Zeroed, and the caller's own to fill. NULL when memory is short. */
void *shared_table_new(size_t bytes);

/* Takes a new table, of which the first `bytes` count, and returns it or an equal one. That must not be written. */
void *shared_table_seal(void *entries, size_t bytes);

/* For a new table, a sealed one, or NULL. */
void shared_table_release(void *entries);

#endif
