/* A program may test whether MPI has the forms with large counts, as mpi4py does, and it finds ours. So where the MPI
 * lacks them, they are served by the forms with int counts. */
#ifndef TUTTI_MPI_NARROW_H
#define TUTTI_MPI_NARROW_H

#include "functions.h"

#include <stdbool.h>
#include <stdint.h>

/* Every argument of an intercepted function is an integer or a pointer, and so takes one word in a call. */
typedef uintptr_t word;
enum { MOST_WORDS = 11 };

/* Rewrites the arguments of `name`, such as "Ibcast_c", for the form without "_c". Returns NULL, or why it cannot. */
const char *narrow_arguments(void *mpi, const char *name, word arguments[MOST_WORDS]);

#endif
