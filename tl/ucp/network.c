#include "tl/ucp/network.h"

#include "tl/ucp/process.h"
#include "util/log.h"

#include <math.h>

struct network network_describe(const struct wire_network *found)
{
    struct network mine = {.cost = {found->latency, found->overhead, found->bandwidth}};
    const uint64_t keys[PATH_KINDS] = {
        [PATH_SHARED_MEMORY] = process_namespace("ipc"), [PATH_LOOPBACK] = process_namespace("net")};
    for (unsigned path = 0; path < PATH_KINDS; path++)
        mine.keys[path] = found->has[path] ? (uint32_t)keys[path] | 1 : 0;
    return mine;
}

void network_merge(struct network *common, const struct network *theirs)
{
    for (unsigned path = 0; path < PATH_KINDS; path++)
        common->keys[path] = common->keys[path] == theirs->keys[path] ? common->keys[path] : 0;
    struct link_cost *cost = &common->cost;
    cost->latency = fmax(cost->latency, theirs->cost.latency);
    cost->overhead = fmax(cost->overhead, theirs->cost.overhead);
    if (theirs->cost.bandwidth && (!cost->bandwidth || theirs->cost.bandwidth < cost->bandwidth))
        cost->bandwidth = theirs->cost.bandwidth;
}

ucc_status_t network_conclude(const struct network *common, const struct wire_network *found, rank_t rank)
{
    static const char *const names[PATH_KINDS] = {"shared memory", "TCP on loopback", "TCP", "RDMA"};
    char here[64] = "";
    const char *best = NULL;
    for (unsigned path = 0; path < PATH_KINDS; path++) {
        best = common->keys[path] ? names[path] : best;
        if (found->has[path])
            text_append(here, sizeof here, "%s%s", *here ? ", " : "", names[path]);
    }
    if (!best)
        return log_failure(UCC_ERR_INVALID_PARAM,
                           "UCX has no transport that joins all ranks; rank %u has %s. Check UCX_TLS and "
                           "UCX_NET_DEVICES, in the environment and in ucx.conf",
                           rank, *here ? here : "none");
    const struct link_cost *cost = &common->cost;
    if (rank == 0 && cost->bandwidth)
        log_message(LOG_INFO, "tl/ucp: %s; by UCX's estimate latency %.3g us, overhead %.3g us, %.3g GB/s", best,
                    cost->latency * 1e6, cost->overhead * 1e6, (double)cost->bandwidth / 1e9);
    else if (rank == 0)
        log_message(LOG_INFO, "tl/ucp: %s; UCX does not know its speed", best);
    return UCC_OK;
}
