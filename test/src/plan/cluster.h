// Ranks on hosts, with the settings that they share. All of them reach each other through the mock link.
#ifndef TUTTI_TEST_PLAN_CLUSTER_H
#define TUTTI_TEST_PLAN_CLUSTER_H

#include "scenario.h"

#include <map>
#include <random>

using Settings = std::map<std::string, std::string>; // by names without UCC_

class Cluster
{
public:
    static constexpr rank_t FIRST_PEER = 100; // so that a fabric rank cannot pass for a team rank

    // `hosts` has one for each rank. The seed spreads the ranks over sockets, NUMA domains and caches.
    explicit Cluster(const std::vector<uint32_t> &hosts, const Settings &settings = {}, uint64_t seed = 0);
    Cluster(const Cluster &) = delete;
    ~Cluster();

    // Of `model` it takes the pool, the status, the list of finished tasks and the hooks.
    group *create_group(group model, rank_t rank) const;

    std::string description;

private:
    std::vector<site> sites;
    config *values = nullptr;
    uint32_t host_count = 0;
};

// Every algorithm that is made of sub-tasks or that depends on the placement, for each of its kinds.
const std::vector<candidate> &placed_candidates();

// Whether its plan has steps that only the executor can run.
bool has_calls(const candidate &algorithm);
bool is_ordered(const candidate &algorithm);

// Makes the scenario's choice the one that the algorithm's component offers. False if it offers another, or none.
bool take_offer(Scenario &scenario);

// A scenario that the algorithm is offered for, on hosts of uneven widths whose ranks are blocked or interleaved.
// `size` is at least 3.
Scenario draw_placed(const candidate &algorithm, rank_t size, const reduction *operation, std::mt19937_64 &random);

#endif
