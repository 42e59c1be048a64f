#include "harness/configurations.h"

#include <stdexcept>

namespace harness
{

static Options on_hosts(Options options, Hosts hosts)
{
    options.hosts = hosts;
    return options;
}

const std::vector<Configuration> &configurations()
{
    static const Options plain{{{"UCX_NET_DEVICES", "lo"}}};
    static const Options ucp = plain.with({{"UCC_TLS", "ucp,self"}});
    static const Options tcp = ucp.with({{"UCX_TLS", "tcp,self"}});
    static const Options no_single_copy = plain.with({{"UCC_TL_SHM_SINGLE_COPY", "never"}});
    static const Options mapping = plain.with({{"UCC_TL_SHM_MAPPED_BYTES", "16k"}});
    static const std::vector<Setting> starved_ucp = {{"UCC_TL_UCP_MESSAGE_IDS", "2"},
                                                     {"UCC_TL_UCP_EAGER_BYTES", "64"},
                                                     {"UCC_TL_UCP_CREDIT_BYTES", "256"},
                                                     {"UCC_SCRATCH_LIMIT", "0"}};
    // As if each rank's calibration had come out another way.
    static const std::vector<Setting> unlike_choices = {
        {"UCC_TL_SHM_CHUNK_BYTES", "16k", 0}, {"UCC_TL_SHM_STREAMING", "always", 0}, {"UCC_VECTOR_BITS", "128", 1},
        {"UCC_TL_SHM_STREAMING", "never", 1}, {"UCC_COPY_NEAR", "streaming", 2},     {"UCC_COPY_FAR_BYTES", "4k", 3}};
    // A core for each rank, and caches that the tests' messages outgrow.
    static const char small_caches[] = "l3:1(size=512KB) l2:64(size=128KB) core:1 pu:1";
    static const std::vector<Configuration> all = {
        {"environment", {}, ""},
        {"shm", plain, "tl/shm"},
        {"shm_single_copy", plain.with({{"UCC_TL_SHM_SINGLE_COPY", "always"}}), "tl/shm"},
        {"shm_chunks", no_single_copy.with(unlike_choices), "tl/shm"},
        {"shm_two_chunks", no_single_copy.with({{"UCC_TL_SHM_POOL_CHUNKS", "2"}, {"UCC_TL_SHM_EAGER_BYTES", "64"}}),
         "tl/shm"},
        {"shm_starved", no_single_copy.with({{"UCC_TL_SHM_POOL_CHUNKS", "0"}, {"UCC_TL_SHM_CREDIT_BYTES", "0"}}),
         "tl/shm"},
        {"shm_roomy", plain.with({{"UCC_CROWDED", "never"}, {"UCC_SYNTHETIC_TOPOLOGY", small_caches}}), "tl/shm"},
        {"shm_trees", plain.with({{"UCC_TL_SHM_FLAT_RANKS", "2"}}), "tl/shm"},
        {"shm_heap", mapping.with({{"UCC_TL_SHM_EVICTION", "always", 1}}), "tl/shm", {}, &heap_memory},
        {"shm_mixed",
         mapping.with({{"UCC_CROWDED", "never"}, {"UCC_SYNTHETIC_TOPOLOGY", small_caches}}),
         "tl/shm",
         {},
         &mixed_memory},
        {"hier_mixed", on_hosts(mapping, Hosts::unequal), "cl/hier", {}, &mixed_memory},
        {"shm_domains",
         plain.with({{"UCC_SYNTHETIC_TOPOLOGY", "package:2 l3:2 core:2 pu:1"},
                     {"UCC_TL_SHM_FLAT_RANKS", "4"},
                     {"UCC_TL_SHM_SLICE_BYTES", "16k"}}),
         "tl/shm"},
        {"ucp", ucp, "tl/ucp"},
        {"ucp_starved", ucp.with(starved_ucp), "tl/ucp"},
        {"tcp", tcp, "tl/ucp"},
        {"hier_blocked", on_hosts(plain, Hosts::blocked), "cl/hier"},
        {"hier_round_robin", on_hosts(plain, Hosts::round_robin), "cl/hier"},
        {"hier_unequal", on_hosts(plain.with(starved_ucp), Hosts::unequal), "cl/hier"},
        {"hosts_basic", on_hosts(plain.with({{"UCC_CLS", "basic"}}), Hosts::unequal), "tl/ucp"},
    };
    return all;
}

const Configuration &configuration(const std::string &name)
{
    std::string names;
    for (const Configuration &each : configurations()) {
        if (each.name == name)
            return each;
        names += " " + each.name;
    }
    throw std::runtime_error("no configuration " + name + "; there are:" + names);
}

} // namespace harness
