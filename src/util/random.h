#ifndef TUTTI_UTIL_RANDOM_H
#define TUTTI_UTIL_RANDOM_H

#include "util/base.h"
#include "util/clock.h"

#include <sys/random.h>

/* For names that must differ between processes and runs. */
static inline uint64_t random_word(void)
{
    uint64_t word = 0;
    ssize_t got = getrandom(&word, sizeof word, GRND_NONBLOCK);
    return hash_word(hash_word(word + (uint64_t)got, (uint64_t)(clock_now() * 1e9)), (uintptr_t)&word);
}

#endif
