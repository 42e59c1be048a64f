// Runs the plans of all ranks on symbols in place of data, with no send ever buffered. Throws what it finds wrong.
#ifndef TUTTI_TEST_PLAN_CHECKER_H
#define TUTTI_TEST_PLAN_CHECKER_H

#include "scenario.h"

struct Measures {
    size_t rounds = 0;  // in the longest chain of any segment, where a sub-task counts as one
    size_t bytes = 0;   // the most that a rank sends or receives
    size_t peers = 0;   // the most that a rank talks to in one segment, counted up to 50
    size_t steps = 0;   // in the longest plan
    size_t scratch = 0; // in the largest
};

// Each send meets its receive, nothing deadlocks, no buffer is touched while it travels, every result is right,
// and nothing else is written. A sub-task does what its kind means, once all its members have reached it and agree
// on it; one that names its algorithm runs that plan. Calls need real data, and are refused.
Measures check_plans(const Scenario &scenario);

// For one segment whose plans are too long to build them all: measures a few ranks' plans, and finds the partners
// of some of their transfers.
Measures sample_plans(const Scenario &scenario);

#endif
