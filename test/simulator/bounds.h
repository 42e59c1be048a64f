// The yardstick's collectives beside a lower bound: see docs/performance.md.
#ifndef TUTTI_TEST_SIMULATOR_BOUNDS_H
#define TUTTI_TEST_SIMULATOR_BOUNDS_H

#include "simulator/arguments.h"
#include "simulator/simulator.h"

#include <algorithm>
#include <cmath>

namespace simulator
{

struct Pattern {
    const char *name;
    ucc_coll_type_t type;
    bool src_has_blocks, dst_has_blocks;
};

inline const Pattern patterns[] = {{"barrier", UCC_COLL_TYPE_BARRIER},
                                   {"allreduce", UCC_COLL_TYPE_ALLREDUCE},
                                   {"bcast", UCC_COLL_TYPE_BCAST},
                                   {"reduce", UCC_COLL_TYPE_REDUCE},
                                   {"allgather", UCC_COLL_TYPE_ALLGATHER, false, true},
                                   {"alltoall", UCC_COLL_TYPE_ALLTOALL, true, true},
                                   {"reduce_scatter", UCC_COLL_TYPE_REDUCE_SCATTER, true, false},
                                   {"gather", UCC_COLL_TYPE_GATHER, false, true},
                                   {"scatter", UCC_COLL_TYPE_SCATTER, true, false}};

// Of a vector or a block of `bytes`: what must pass the busiest port in one direction.
inline double port_bytes(const Pattern &pattern, double hosts, double width, double bytes)
{
    if (pattern.src_has_blocks || pattern.dst_has_blocks)
        return (hosts - 1) * width * bytes * (pattern.src_has_blocks && pattern.dst_has_blocks ? width : 1);
    return pattern.type == UCC_COLL_TYPE_BARRIER     ? 0
           : pattern.type == UCC_COLL_TYPE_ALLREDUCE ? 2 * bytes * (hosts - 1) / hosts
                                                     : bytes;
}

using Settings = std::map<std::string, std::string>;

inline size_t blocks_of(const Pattern &pattern, size_t ranks)
{
    return pattern.src_has_blocks || pattern.dst_has_blocks ? ranks : 1;
}

// For a vector or blocks of so many floats. The root is not rank 0.
inline double simulated_time(const Pattern &pattern, uint32_t hosts, uint32_t width, size_t count,
                             const Settings &settings)
{
    Options options{hosts * width, width};
    options.held_bytes = 0;
    options.overhead = 0.2e-6;
    options.settings = settings;
    size_t blocks = blocks_of(pattern, options.ranks);
    ucc_coll_args_t args = arguments(pattern.type, unheld_buffer(0), count * (pattern.src_has_blocks ? blocks : 1),
                                     unheld_buffer(1), count * (pattern.dst_has_blocks ? blocks : 1));
    args.src.info.datatype = args.dst.info.datatype = UCC_DT_FLOAT32;
    args.root = options.ranks / 2 + 1;
    args.root %= options.ranks;
    double time = 0;
    Result result = simulate(options, [&](Rank &self) {
        self.meet();
        double start = self.now();
        time = self.run(args) == UCC_OK ? std::max(time, self.now() - start) : INFINITY;
    });
    return result.unfinished.empty() ? time : INFINITY;
}

// Short is 8 bytes for each block, and long 64 MiB for all of them.
inline double time_over_bound(const Pattern &pattern, uint32_t hosts, uint32_t width, bool is_long,
                              const Settings &settings = {})
{
    Options links;
    size_t count = is_long ? (size_t{16} << 20) / blocks_of(pattern, size_t{hosts} * width) : 2;
    double latency =
        std::ceil(std::log2(hosts)) * links.network.latency + std::ceil(std::log2(width)) * links.host.latency;
    double bound =
        latency + port_bytes(pattern, hosts, width, 4.0 * static_cast<double>(count)) / links.network.bandwidth;
    return simulated_time(pattern, hosts, width, count, settings) / bound;
}

} // namespace simulator

#endif
