/* What the files of mpi_semantics share. */
#ifndef TUTTI_TEST_SCENARIOS_H
#define TUTTI_TEST_SCENARIOS_H

#ifdef TUTTI_MPI_HEADER
#include TUTTI_MPI_HEADER
#else
#include <mpi.h>
#endif

#include <stdbool.h>

#define EXPECT(condition) expect(condition, #condition, __FILE__, __LINE__)
#define WORLD MPI_COMM_WORLD
/* Open MPI 5 has sessions and persistent collectives, though it says 3.1. */
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define HAS_MPI_4 1
#else
#define HAS_MPI_4 0
#endif

extern int rank, size, rank_sum, next, previous;

void expect(bool holds, const char *condition, const char *file, int line);
void sum_ranks(MPI_Comm comm, int expected);

void mixed_requests(void);
void lone_requests(void);
void failed_requests(void);
void persistent_requests(void);
void fortran_requests(void);
void datatypes(void);
void odd_blocks(void);
void huge(void);
void random_types(void);
void operations(void);
void neighbors(void);
void long_counts(void);
void only_sessions(void);
void lengths(void);
void reproducible(void);
void alloc_mem(void);
void last_words(void);
void sessions(void);
void communicators(void);
void constructors(void);
void late_clean_up(void);
void teams_are_freed(void);

#endif
