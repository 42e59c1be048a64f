#ifndef TUTTI_UTIL_ANONYMOUS_FILE_H
#define TUTTI_UTIL_ANONYMOUS_FILE_H

#include <stddef.h>

/* A file in memory that has no path, so it vanishes with its last user, however that ends. Only its owner may open
 * it, and nobody can shrink it under a mapping. Returns the descriptor, or -1 with errno set. */
int anonymous_file(const char *name, size_t bytes);

#endif
