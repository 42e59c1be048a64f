#ifndef TUTTI_CORE_STRICT_H
#define TUTTI_CORE_STRICT_H

#include "core/task.h"

/* Has every pair of ranks compare their arguments, and only then runs the collective. */
extern const struct algorithm strict_algorithm;

#endif
