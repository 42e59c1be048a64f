/* What the files of mpi_semantics share. */
#ifndef TUTTI_TEST_SCENARIOS_H
#define TUTTI_TEST_SCENARIOS_H

#include <mpi.h>
#include <stdbool.h>

#define EXPECT(condition) expect(condition, #condition, __FILE__, __LINE__)
#define WORLD MPI_COMM_WORLD

extern int rank, size, rank_sum, next, previous;

void expect(bool holds, const char *condition, const char *file, int line);
void sum_ranks(MPI_Comm comm, int expected);

void mixed_requests(void);
void communicators(void);
void constructors(void);
void late_clean_up(void);
void teams_are_freed(void);

#endif
