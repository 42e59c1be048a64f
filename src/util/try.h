#ifndef TUTTI_UTIL_TRY_H
#define TUTTI_UTIL_TRY_H

#include "util/base.h"

/* Returns the status of a call that fails. */
#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        ucc_status_t tried = (call);                                                                                   \
        if (unlikely(tried != UCC_OK))                                                                                 \
            return tried;                                                                                              \
    } while (0)

#endif
