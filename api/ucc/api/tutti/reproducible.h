/* Reductions whose bits do not change with the count, the placement or the transport. */
#ifndef TUTTI_API_REPRODUCIBLE_H
#define TUTTI_API_REPRODUCIBLE_H

#include <ucc/api/ucc.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* What an element's result depends on. A team has that of UCC_REPRODUCIBLE, unless a flag or its parent gave it one. */
typedef enum tutti_reproducible {
    TUTTI_REPRODUCIBLE_NO,      /* its operands, and also the count, the placement and the settings */
    TUTTI_REPRODUCIBLE_ORDERED, /* only its operands and their ranks */
    TUTTI_REPRODUCIBLE_EXACT    /* a sum or average only on the set of its operands; the rest as with ORDERED */
} tutti_reproducible_t;

/* Local. It holds for the collectives that are initialised from now on, and fails those in which ranks differ. */
ucc_status_t tutti_team_set_reproducible(ucc_team_h team, tutti_reproducible_t reproducible);
tutti_reproducible_t tutti_team_reproducible(ucc_team_h team);

/* How many values this process has summed exactly in long integers, which is far slower than the vector kernels. */
uint64_t tutti_exact_slow_count(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
