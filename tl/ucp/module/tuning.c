/* Our UCX settings. They go through ucp_config_modify, since the environment would also reach the MPI's own UCX. */
#include "tl/ucp/module/worker.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Room in a TCP segment for UCX's own headers, and too little for a control message as well: if one read took in a
 * push together with its header, the receive would come too late to save UCX a copy. */
enum { HEADER_ROOM = 32 };

/* A key that UCX refuses only leaves its default in place. */
static void prefer(ucp_config_t *config, const char *key, const char *value)
{
    if (!site_sets("", key))
        ucp_config_modify(config, key, value);
}

static void prefer_for_tcp(ucp_config_t *config, const char *key, const char *value)
{
    unsigned major = 0, minor = 0, release = 0;
    ucp_get_version(&major, &minor, &release);
    char name[64];
    snprintf(name, sizeof name, "%s%s", major > 1 || minor >= 17 ? "TCP_" : "", key);
    if (!site_sets("TCP_", key))
        prefer(config, name, value);
}

static void tune_tcp(ucp_config_t *config, struct wire_needs needs)
{
    /* A message that fits a segment takes one system call, straight from its source. UCX ties the two sizes. */
    if (!site_sets("TCP_", "TX_SEG_SIZE") && !site_sets("TCP_", "RX_SEG_SIZE")) {
        char bytes[32];
        snprintf(bytes, sizeof bytes, "%zu", needs.largest + HEADER_ROOM);
        prefer_for_tcp(config, "TX_SEG_SIZE", bytes);
        prefer_for_tcp(config, "RX_SEG_SIZE", bytes);
    }
    /* Else the first message to a silent host would block its caller for minutes. */
    prefer_for_tcp(config, "CONN_NB", "y");
    /* UCX's probes would end a connection after 28 s, and sockets.c may come too late to lift that limit. */
    if (isinf(needs.patience))
        prefer_for_tcp(config, "KEEPINTVL", "32767s");
    /* Handling one event may close a dead peer's socket. UCX 1.13 asserts if that one is later in the same batch. */
    prefer_for_tcp(config, "MAX_POLL", "1");
}

static void tune_shared_memory(ucp_config_t *config, bool has_rdma)
{
    /* UCX's check takes a process that /proc hides for dead. We have our own, and TCP has the kernel's. */
    if (!has_rdma)
        prefer(config, "KEEPALIVE_INTERVAL", "inf");
    /* Without it, peer error mode sends to ranks of the same host through TCP. */
    if (!site_sets("POSIX_", "ERROR_HANDLING") && !site_sets("SYSV_", "ERROR_HANDLING"))
        prefer(config, "MM_ERROR_HANDLING", "y");
    /* Data goes round one buffer for each entry, and the 256 of newer versions outgrow the cache. */
    if (!site_sets("POSIX_", "FIFO_SIZE") && !site_sets("SYSV_", "FIFO_SIZE"))
        prefer(config, "MM_FIFO_SIZE", "64");
}

/* A stopped process acknowledges no datagram, and RC connects by datagrams too. lifeline.c tells it from a dead one. */
static void tune_datagrams(ucp_config_t *config)
{
    if (!site_sets("UD_VERBS_", "TIMEOUT") && !site_sets("UD_MLX5_", "TIMEOUT"))
        prefer(config, "UD_TIMEOUT", "31536000s");
}

/* Where the processor moves every byte anyway, UCX's rendezvous and zero copy only add messages and system calls. */
static void tune_without_rdma(ucp_config_t *config)
{
    prefer(config, "RNDV_THRESH", "inf");
    prefer(config, "ZCOPY_THRESH", "inf");
    /* Else UCX 1.22 copies all but the shortest messages before it hands them to the kernel. */
    prefer(config, "BCOPY_THRESH", "inf");
}

/* RDMA and device memory need UCX's rendezvous. Sends that must stay eager ask for fast completion, and that has a
 * threshold of its own as long as the general one is automatic. */
static void keep_rendezvous(ucp_config_t *config)
{
    prefer(config, "RNDV_THRESH", "auto");
    prefer(config, "RNDV_SEND_NBR_THRESH", "inf");
}

static ucs_status_t init_context(ucp_config_t *config, struct wire_needs needs, rank_t ranks_here,
                                 ucp_context_h *context)
{
    /* UCX's shared memory does not bear a kill: one may leave a segment behind, or block the queue of a survivor.
     * POSIX segments are filled before they are unlinked, so those of System V run the smaller risk. */
    prefer(config, "TLS", needs.shared_memory ? "^posix" : "^posix,sysv");
    /* By the number of endpoints UCX chooses among RC, DC and UD. */
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS |
                                         UCP_PARAM_FIELD_ESTIMATED_NUM_PPN,
                           .features = UCP_FEATURE_TAG | UCP_FEATURE_AM,
                           .estimated_num_eps = needs.ranks,
                           .estimated_num_ppn = ranks_here};
    params.features |= needs.sleeps ? UCP_FEATURE_WAKEUP : 0;
    params.features |= needs.network->has[PATH_RDMA] ? UCP_FEATURE_RMA : 0;
    ucs_status_t status = ucp_init(&params, config, context);
    ucp_config_release(config);
    return status;
}

ucs_status_t open_plain_context(struct wire_needs needs, ucp_context_h *context)
{
    ucp_config_t *config = NULL;
    ucs_status_t status = ucp_config_read(NULL, NULL, &config);
    if (status != UCS_OK)
        return status;
    /* In that mode ucp_ep_evaluate_perf of UCX 1.13 looks at the wrong interface. */
    ucp_config_modify(config, "UNIFIED_MODE", "n");
    return init_context(config, needs, 1, context);
}

/* UCX warns about a setting for a transport that is not in use. */
ucs_status_t open_tuned_context(struct wire_needs needs, ucp_context_h *context)
{
    const struct wire_network *network = needs.network;
    ucp_config_t *config = NULL;
    ucs_status_t status = ucp_config_read(NULL, NULL, &config);
    if (status != UCS_OK)
        return status;

    /* We flush the worker only to ask whether UCX holds anything. Flushing an endpoint would wait for its peer. */
    prefer(config, "FLUSH_WORKER_EPS", "n");
    if (network->has[PATH_TCP] || network->has[PATH_LOOPBACK])
        tune_tcp(config, needs);
    if (network->has[PATH_SHARED_MEMORY])
        tune_shared_memory(config, network->has[PATH_RDMA]);
    if (network->has_datagrams)
        tune_datagrams(config);
    if (!network->has[PATH_RDMA])
        tune_without_rdma(config);
    if (network->has[PATH_RDMA] || network->has_cuda)
        keep_rendezvous(config);
    return init_context(config, needs, needs.ranks_here, context);
}
