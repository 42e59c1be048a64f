// Prints the simulated time of reproducible sums over that of the default, as a Markdown table.
//   simulate_reproducible [ordered|exact [HOSTSxRANKS...]]
#include "simulator/bounds.h"

#include <cstdio>

using namespace simulator;

int main(int argc, char **argv)
{
    Settings settings{{"REPRODUCIBLE", argc > 1 ? argv[1] : "ordered"}};
    std::vector<std::string> teams(argv + std::min(argc, 2), argv + argc);
    if (teams.empty())
        teams = {"2x8", "4x32", "33x4", "4x24", "11x6", "5x7", "33x1"};
    printf("| Hosts x ranks |");
    for (const std::string &team : teams)
        printf(" %s |", team.c_str());
    printf("\n|---|");
    for (size_t i = 0; i < teams.size(); i++)
        printf("--:|");
    for (const Pattern &pattern : {patterns[1], patterns[3], patterns[6], Pattern{"scan", TUTTI_COLL_TYPE_SCAN}}) {
        for (auto [name, floats] : {std::pair{"8 B", 2}, {"64 KiB", 16 << 10}, {"16 MiB", 4 << 20}}) {
            printf("\n| %s, %s |", pattern.name, name);
            for (const std::string &team : teams) {
                uint32_t hosts = std::stoul(team), width = std::stoul(team.substr(team.find('x') + 1));
                size_t count = std::max<size_t>(floats / blocks_of(pattern, size_t{hosts} * width), 2);
                printf(" %.2f |", simulated_time(pattern, hosts, width, count, settings) /
                                      simulated_time(pattern, hosts, width, count, {}));
                (void)fflush(stdout);
            }
        }
    }
    printf("\n");
}
