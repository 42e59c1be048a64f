#ifndef TUTTI_UTIL_STANDARD_DESCRIPTORS_H
#define TUTTI_UTIL_STANDARD_DESCRIPTORS_H

#include <fcntl.h>
#include <unistd.h>

/* If descriptor 0, 1 or 2 is closed, the next file or socket that we, UCX or PMIx open becomes it, and whatever the
 * program prints goes there. This fills such gaps with descriptors that act as closed ones: reading and writing fail
 * with EBADF, and exec drops them. */
static inline void reserve_standard_descriptors(void)
{
    int filler;
    do
        filler = open("/dev/null", O_PATH | O_CLOEXEC);
    while (filler >= 0 && filler <= STDERR_FILENO);
    if (filler >= 0)
        close(filler);
}

#endif
