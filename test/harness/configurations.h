// The ways in which the suite runs the library: transports, forced fall-backs, algorithms and hosts.
#ifndef TUTTI_HARNESS_CONFIGURATIONS_H
#define TUTTI_HARNESS_CONFIGURATIONS_H

#include "harness/job.h"
#include "harness/memory.h"

namespace harness
{

struct Configuration {
    std::string name;
    Options options;
    std::string component; // what COLL_TRACE must name for an allreduce of 9 ranks; empty if that is open
    std::vector<std::pair<ucc_coll_type_t, std::string>> algorithms = {}; // those of tl/ucp that it forces
    const Memory *memory = nullptr;                                       // unless it is the program's usual one
};

const std::vector<Configuration> &configurations();

// Throws, listing the names, if there is none.
const Configuration &configuration(const std::string &name);

} // namespace harness

#endif
