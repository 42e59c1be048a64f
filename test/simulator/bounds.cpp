// Prints the simulated time of the default choice over a lower bound, as a Markdown table.
//   simulate_bounds [MOST RANKS [HOSTS,... [COLLECTIVE|short]]]
// A long alltoall takes memory in the square of the ranks: a gigabyte for 256.
#include "simulator/bounds.h"

#include <cstdio>
#include <sstream>

using namespace simulator;

int main(int argc, char **argv)
{
    uint32_t most_ranks = argc > 1 ? std::stoul(argv[1]) : 256;
    std::vector<uint32_t> host_counts;
    std::istringstream list(argc > 2 ? argv[2] : "2,3,4,33,256");
    for (std::string number; std::getline(list, number, ',');)
        host_counts.push_back(std::stoul(number));
    auto width_of = [&](uint32_t hosts) { return std::clamp(most_ranks / hosts, 1U, 64U); };

    printf("| Hosts x ranks |");
    for (uint32_t hosts : host_counts)
        printf(" %u x %u |", hosts, width_of(hosts));
    printf("\n|---|");
    for (size_t i = 0; i < host_counts.size(); i++)
        printf("--:|");
    for (bool is_long : {false, true}) {
        for (const Pattern &pattern : patterns) {
            bool is_wanted =
                argc <= 3 || std::string(argv[3]) == pattern.name || (argv[3] == std::string("short") && !is_long);
            if ((is_long && pattern.type == UCC_COLL_TYPE_BARRIER) || !is_wanted)
                continue;
            printf("\n| %s, %s |", pattern.name, is_long ? "long" : "short");
            for (uint32_t hosts : host_counts) {
                printf(" %.2f |", time_over_bound(pattern, hosts, width_of(hosts), is_long));
                (void)fflush(stdout);
            }
        }
    }
    printf("\n");
}
