/* Our UCX settings. They go through ucp_config_modify, since the environment would also reach the MPI's own UCX. */
#include "tl/ucp/module/worker.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Room in a TCP segment for UCX's own headers, and too little for a control message as well: if one read took in a
 * push together with its header, the receive would come too late to save UCX a copy. */
enum { HEADER_ROOM = 32 };

static bool user_set(const char *prefix, const char *key)
{
    char name[128];
    snprintf(name, sizeof name, "UCX_%s%s", prefix, key);
    return getenv(name) != NULL;
}

/* A key that UCX refuses only leaves its default in place. */
static void prefer(ucp_config_t *config, const char *key, const char *value)
{
    if (!user_set("", key))
        ucp_config_modify(config, key, value);
}

static void prefer_for_tcp(ucp_config_t *config, const char *key, const char *value)
{
    unsigned major = 0, minor = 0, release = 0;
    ucp_get_version(&major, &minor, &release);
    char name[64];
    snprintf(name, sizeof name, "%s%s", major > 1 || minor >= 17 ? "TCP_" : "", key);
    if (!user_set("TCP_", key))
        prefer(config, name, value);
}

static void tune_tcp(ucp_config_t *config, struct wire_needs needs)
{
    /* A message that fits a segment takes one system call, straight from its source. UCX ties the two sizes. */
    if (!user_set("TCP_", "TX_SEG_SIZE") && !user_set("TCP_", "RX_SEG_SIZE")) {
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
    if (!user_set("POSIX_", "ERROR_HANDLING") && !user_set("SYSV_", "ERROR_HANDLING"))
        prefer(config, "MM_ERROR_HANDLING", "y");
    /* Data goes round one buffer for each entry, and the 256 of newer versions outgrow the cache. */
    if (!user_set("POSIX_", "FIFO_SIZE") && !user_set("SYSV_", "FIFO_SIZE"))
        prefer(config, "MM_FIFO_SIZE", "64");
}

bool supports_cuda(ucp_context_h context)
{
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    return ucp_context_query(context, &attributes) == UCS_OK && attributes.memory_types >> UCS_MEMORY_TYPE_CUDA & 1;
}

/* Only a rendezvous moves device memory without the host. Sends from the host ask for fast completion, and that has a
 * threshold of its own as long as the general one is automatic. */
static void tune_cuda(ucp_config_t *config)
{
    prefer(config, "RNDV_THRESH", "auto");
    prefer(config, "RNDV_SEND_NBR_THRESH", "inf");
}

/* `resources` is what ucp_context_print_info says, or "" for none of our settings of a transport. */
static ucs_status_t open_context(const char *resources, bool has_cuda, struct wire_needs needs, ucp_context_h *context)
{
    ucp_config_t *config = NULL;
    ucs_status_t status = ucp_config_read(NULL, NULL, &config);
    if (status != UCS_OK)
        return status;

    /* The protocol has its own rendezvous, and never lends UCX the user's memory. */
    prefer(config, "RNDV_THRESH", "inf");
    prefer(config, "ZCOPY_THRESH", "inf");
    /* Else UCX 1.22 copies all but the shortest messages before it hands them to the kernel. */
    prefer(config, "BCOPY_THRESH", "inf");
    /* UCX's shared memory does not bear a kill: one may leave a segment behind, or block the queue of a survivor.
     * POSIX segments are filled before they are unlinked, so those of System V run the smaller risk. */
    prefer(config, "TLS", needs.shared_memory ? "^posix" : "^posix,sysv");
    /* We flush the worker only to ask whether UCX holds anything. Flushing an endpoint would wait for its peer. */
    prefer(config, "FLUSH_WORKER_EPS", "n");
    if (strstr(resources, " tcp/"))
        tune_tcp(config, needs);
    if (strstr(resources, " posix/") || strstr(resources, " sysv/"))
        tune_shared_memory(config, strstr(resources, " rc_") || strstr(resources, " ud_") || strstr(resources, " dc_"));
    if (has_cuda)
        tune_cuda(config);

    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG | UCP_FEATURE_AM};
    params.features |= needs.sleeps ? UCP_FEATURE_WAKEUP : 0;
    status = ucp_init(&params, config, context);
    ucp_config_release(config);
    return status;
}

/* UCX warns about a setting for a transport that is not in use, and only a context can tell which are. */
static ucs_status_t list_resources(struct wire_needs needs, char **resources, bool *has_cuda)
{
    ucp_context_h trial = NULL;
    ucs_status_t status = open_context("", false, needs, &trial);
    if (status != UCS_OK)
        return status;
    size_t length = 0;
    FILE *stream = open_memstream(resources, &length);
    if (stream)
        ucp_context_print_info(trial, stream);
    *has_cuda = supports_cuda(trial);
    ucp_cleanup(trial);
    return stream && fclose(stream) == 0 && *resources ? UCS_OK : UCS_ERR_NO_MEMORY;
}

ucs_status_t open_tuned_context(struct wire_needs needs, ucp_context_h *context)
{
    char *resources = NULL;
    bool has_cuda = false;
    ucs_status_t status = list_resources(needs, &resources, &has_cuda);
    if (status == UCS_OK)
        status = open_context(resources, has_cuda, needs, context);
    free(resources);
    return status;
}
