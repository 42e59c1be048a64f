/* A program may test whether MPI has a function, as mpi4py does, and it finds ours. So where the MPI lacks a newer one,
 * an older one stands in for it. Only Open MPI and MPICH's family can lack any. */
#ifndef TUTTI_MPI_STAND_IN_H
#define TUTTI_MPI_STAND_IN_H

#include "functions.h"

#include <stdbool.h>
#include <stdint.h>

/* Every argument of an intercepted function is an integer or a pointer, and so takes one word in a call. */
typedef uintptr_t word;
enum { MOST_WORDS = 11 };

/* Rewrites the arguments of `name`, such as "Ibcast_c", for the form without "_c". Returns NULL, or why it cannot. */
const char *narrow_arguments(void *mpi, const char *name, word arguments[MOST_WORDS]);

/* Serves MPI_Request_get_status_all, _any or _some. */
int get_statuses(void *mpi, any_function *get_status, enum mpi_function function, const word arguments[MOST_WORDS]);

#endif
