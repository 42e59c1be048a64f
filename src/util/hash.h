/* uthash, set never to exit: after a failed HASH_ADD the item's hh.tbl is NULL. Keys are one 64-bit word. */
#ifndef TUTTI_UTIL_HASH_H
#define TUTTI_UTIL_HASH_H

#include "util/base.h"

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, length, hash) ((hash) = (unsigned)hash_word(0, *(const uint64_t *)(key)))
#include <uthash.h>

#endif
