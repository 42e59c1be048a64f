/* Calls of the UCC interface that end the process when they fail. UCC's own library can run them too. */
#ifndef TUTTI_BENCH_CALLS_H
#define TUTTI_BENCH_CALLS_H

#include <err.h>
#include <ucc/api/ucc.h>

static inline void require(ucc_status_t status, const char *what)
{
    if (status != UCC_OK)
        errx(1, "%s: %s", what, ucc_status_string(status));
}

#endif
