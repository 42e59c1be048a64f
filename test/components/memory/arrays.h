// Arrays in random layouts, and the check of one random collective on them against a plain loop.
#ifndef TUTTI_TEST_VIEWS_ARRAYS_H
#define TUTTI_TEST_VIEWS_ARRAYS_H

#include "components/memory/records.h"
#include "harness/job.h"

// Inits and posts `args`, one for each rank, `runs` times; `before` and `after` get the number of each run.
// Returns the ranks' last statuses.
std::vector<ucc_status_t> run_collective(const harness::Team &team, std::vector<ucc_coll_args_t> args, int runs = 1,
                                         const std::function<void(int)> &before = {},
                                         const std::function<void(int)> &after = {});

// What went wrong, or "".
std::string check_random_collective(const harness::Team &team, uint64_t seed, bool generic);

#endif
