/* tl/ucp as the core sees it: its settings, the set-up and end of its worker, and the watch over peers. */
#include "health/health.h"
#include "tl/ucp/channel.h"
#include "tl/ucp/lifeline.h"
#include "tl/ucp/network.h"
#include "tl/ucp/sockets.h"
#include "util/clock.h"
#include "util/module.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

struct ucp_settings {
    uint64_t eager_bytes, credit_bytes, chunk_bytes, message_ids, device_bytes, rdma_bytes;
    double host_timeout;
};

#define AT(member) offsetof(struct ucp_settings, member)

static const struct setting settings[] = {
    {"HOST_TIMEOUT", "20s",
     "How long a host may leave us unanswered before its ranks count as dead; inf for ever, which is the default "
     "under an MPI.",
     SETTING_SECONDS, AT(host_timeout)},
    {"DEVICE_BYTES", "64k",
     "From this size on, messages between CUDA buffers are handed to a UCX that supports CUDA as device memory. "
     "Others go through pinned memory.",
     SETTING_BYTES, AT(device_bytes), SETTING_PER_TEAM, 1},
    {"RDMA_BYTES", "64k",
     "From this size on, a contiguous message is read straight from its source where the network has RDMA. With inf "
     "all are copied.",
     SETTING_BYTES, AT(rdma_bytes), .least = 1},
    {"EAGER_BYTES", "256k", "How much of a message is sent before its receiver has asked for it.", SETTING_BYTES,
     AT(eager_bytes), SETTING_HIDDEN},
    {"CREDIT_BYTES", "auto", "How many such bytes a rank may have to keep for one peer.", SETTING_BYTES,
     AT(credit_bytes), SETTING_HIDDEN},
    {"CHUNK_BYTES", "256k", "The longest UCP message.", SETTING_BYTES, AT(chunk_bytes), SETTING_HIDDEN, 1, 8ULL * MIB},
    {"MESSAGE_IDS", "32767", "How many message ids a rank can lease to one peer.", SETTING_COUNT, AT(message_ids),
     SETTING_HIDDEN, 1, MOST_MESSAGE_IDS},
    {NULL},
};

static const struct setting_table setting_table = {"tl/ucp", "TL_UCP_", sizeof(struct ucp_settings), settings};

size_t ucp_device_bytes(const struct config *config)
{
    return ((const struct ucp_settings *)config_values(config, &setting_table))->device_bytes;
}

static const double TEND_SECONDS = 0.25;

/* A few rails' worth. A longer address takes a second round, with a byte that says "ready" before it. */
enum { USUAL_ADDRESS = 448 };

/* What a rank tells the others. */
struct handshake {
    uint64_t address_bytes; /* 0 after a failure */
    uint32_t ids, eager, credit, chunk;
    uint64_t user;
    struct process process;
    struct listeners listeners;
    struct network network;
    struct lifeline_address lifeline;
    char address[USUAL_ADDRESS];
};

enum { LONGEST_ADDRESS = 64 * KIB, CHUNKS_PER_LEASE = 64 };

struct endpoints {
    struct protocol protocol; /* first, for `ucp_link` */
    struct handshake mine;
    char *row;                 /* for the second round */
    struct process *processes; /* by rank */
    struct sockets sockets;
    struct lifelines lifelines;
    struct wire_network found;
    struct network common;
    pid_t owner;
    rank_t tended_in_touch;
    double tended_at;
    bool connected, neighbour_ended;
};

static const struct wire *loaded_wire;

/* Loading libucs takes over SIGSEGV, SIGHUP and more. The application keeps its own, unless the user has asked. */
static void load_wire(void)
{
    static const int taken[] = {SIGHUP, SIGILL, SIGBUS, SIGFPE, SIGSEGV};
    struct sigaction actions[ARRAY_LENGTH(taken)];
    stack_t stack;
    bool saved = sigaltstack(NULL, &stack) == 0;
    for (size_t i = 0; i < ARRAY_LENGTH(taken); i++)
        saved &= sigaction(taken[i], NULL, &actions[i]) == 0;

    loaded_wire = module_open("ucp", LOG_ERROR);

    for (size_t i = 0; saved && i < ARRAY_LENGTH(taken); i++) {
        if (!getenv(taken[i] == SIGHUP ? "UCX_DEBUG_SIGNO" : "UCX_HANDLE_ERRORS"))
            sigaction(taken[i], &actions[i], NULL);
    }
    if (saved && !(stack.ss_flags & SS_DISABLE))
        sigaltstack(&stack, NULL);
}

static void propose_limits(struct handshake *mine, const struct ucp_settings *values, rank_t ranks)
{
    enum { ALL_CREDIT = 64 * MIB, LEAST_CREDIT = 32 * KIB, MOST_CREDIT = 2 * MIB };
    size_t credit = values->credit_bytes;
    if (credit == SETTING_AUTO)
        credit = min_size(max_size(ALL_CREDIT / ranks, LEAST_CREDIT), MOST_CREDIT);
    mine->ids = (uint32_t)values->message_ids;
    mine->chunk = (uint32_t)values->chunk_bytes;
    mine->eager = (uint32_t)min_size(values->eager_bytes, mine->chunk);
    mine->credit = (uint32_t)min_size(credit, INT32_MAX);
}

/* Whether a rank of this host has no other link. */
static bool needs_shared_memory(const struct fabric *fabric)
{
    const struct site *sites = fabric->sites;
    for (rank_t rank = 0; rank < fabric->size && !fabric->expects_host_link; rank++) {
        if (rank != fabric->rank && sites[rank].host == sites[fabric->rank].host && !sites[rank].link)
            return true;
    }
    return false;
}

static bool answer(void *fabric, const void *question, size_t bytes)
{
    return bytes == sizeof(struct notice) && tombstones_answer(fabric_tombstones(fabric), question);
}

static bool has_ended(const struct wire_endpoint *endpoint)
{
    const struct channel *channel = container_of(endpoint, struct channel, endpoint);
    return process_ended(&channel->protocol->processes[channel->peer]);
}

/* Leaves mine.address_bytes 0 if it fails. */
static void open_worker(struct endpoints *self, struct fabric *fabric)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_wire);
    const struct ucp_settings *values = config_values(fabric->config, &setting_table);
    struct protocol *protocol = &self->protocol;
    self->owner = getpid();
    self->mine.user = geteuid();
    propose_limits(&self->mine, values, fabric->size);

    self->processes = calloc(fabric->size, sizeof *self->processes);
    if (protocol_init(protocol, fabric, loaded_wire) != UCC_OK || !self->processes ||
        addresses_reserve(&protocol->addresses, fabric->size, USUAL_ADDRESS) != UCC_OK ||
        sockets_init(&self->sockets, fabric->rank, fabric->size, values->host_timeout) != UCC_OK) {
        log_message(LOG_ERROR, "no memory for tl/ucp");
        return;
    }
    if (!loaded_wire)
        return;
    protocol->rdma_bytes = values->rdma_bytes;

    struct foreign_listeners foreign;
    sockets_find_foreign(&foreign);
    const struct site *site = &fabric->sites[fabric->rank];
    struct wire_needs needs = {max_size(self->mine.chunk, LONGEST_CONTROL),
                               needs_shared_memory(fabric),
                               .patience = values->host_timeout,
                               .reconnects =
                                   isinf(values->host_timeout) && client_is_mpi(context_client(fabric->context)),
                               .sleeps = fabric->context->host->wait_policy != WAIT_SPIN,
                               .filler_tag = make_tag(MESSAGE_HELLO, 0, fabric->rank, 0),
                               .goodbye_tag = make_tag(MESSAGE_GOODBYE, 0, fabric->rank, 0),
                               .answer_tag = make_tag(MESSAGE_NOTICE, 0, fabric->rank, 0),
                               .answer = answer,
                               .has_ended = has_ended,
                               .argument = fabric,
                               .copy = copy_longer,
                               .ranks = fabric->size,
                               .ranks_here = fabric->hosts[site->host].ranks,
                               .estimates = site->host_rank == 0,
                               .network = &self->found};
    const char *failure = loaded_wire->open(&protocol->events, needs, &protocol->worker);
    if (failure) {
        log_message(LOG_ERROR, "cannot start UCX: %s", failure);
        return;
    }
    if (self->found.has_datagrams && !isinf(values->host_timeout) &&
        lifelines_open(&self->lifelines, fabric->size, values->host_timeout, &self->mine.lifeline) != UCC_OK) {
        log_message(LOG_ERROR, "no memory for tl/ucp");
        return;
    }
    self->common = self->mine.network = network_describe(&self->found);
    self->sockets.has_own_probes = self->found.has_own_probes;
    process_identify(&self->mine.process, loaded_wire->thread_id(protocol->worker));
    size_t bytes = 0;
    const void *address = loaded_wire->address(protocol->worker, false, &bytes);
    sockets_find_own(&self->mine.listeners, &foreign, address, bytes);
    self->mine.address_bytes = bytes;
    memcpy(self->mine.address, address, min_size(bytes, USUAL_ADDRESS));
}

/* A rank that is short of memory still takes part in each round, with this. */
static const char not_ready[1 + LONGEST_ADDRESS];

static ucc_status_t introduce(struct fabric *fabric, struct exchange *exchange)
{
    struct endpoints *self = calloc(1, sizeof *self);
    fabric->tl_state[tl_ucp.id] = self;
    if (self)
        open_worker(self, fabric);
    else
        log_message(LOG_ERROR, "no memory for tl/ucp");
    exchange->mine = self ? (const void *)&self->mine : not_ready;
    exchange->bytes = sizeof self->mine;
    return UCC_INPROGRESS;
}

static void agree_on_limits(struct limits *limits, const struct handshake *theirs)
{
    limits->ids = (uint32_t)min_size(limits->ids, theirs->ids);
    limits->eager = (uint32_t)min_size(limits->eager, theirs->eager);
    limits->credit = (uint32_t)min_size(limits->credit, theirs->credit);
    limits->chunk = (uint32_t)min_size(limits->chunk, theirs->chunk);
}

static ucc_status_t keep_addresses(struct fabric *fabric, const struct exchange *exchange, size_t offset)
{
    struct endpoints *self = ucp_of(fabric);
    for (rank_t rank = 0; rank < fabric->size; rank++)
        addresses_add(&self->protocol.addresses, (const char *)exchange_row(exchange, rank) + offset);
    addresses_trim(&self->protocol.addresses);
    sockets_guard(&self->sockets);
    self->tended_in_touch = NO_RANK;
    self->connected = true;
    fabric->early[tl_ucp.id] = &self->protocol.early;
    return UCC_OK;
}

static ucc_status_t share_address(struct fabric *fabric, struct exchange *exchange, size_t longest, bool only_network)
{
    struct endpoints *self = ucp_of(fabric);
    exchange->bytes = 1 + longest;
    exchange->mine = not_ready;
    self->row = calloc(1, exchange->bytes);
    if (!self->row || addresses_reserve(&self->protocol.addresses, fabric->size, longest) != UCC_OK)
        return log_failure(UCC_INPROGRESS, "no memory for the addresses of tl/ucp");
    size_t bytes = 0;
    const void *address = loaded_wire->address(self->protocol.worker, only_network, &bytes);
    self->row[0] = true;
    memcpy(self->row + 1, address, bytes);
    exchange->mine = self->row;
    return UCC_INPROGRESS;
}

static ucc_status_t take_handshakes(struct fabric *fabric, struct exchange *exchange)
{
    struct endpoints *self = ucp_of(fabric);
    struct limits limits = {UINT32_MAX, UINT32_MAX, UINT32_MAX, INLINE_BYTES, UINT32_MAX};
    size_t longest = 0;
    bool has_other_user = false; /* on this host, which may not attach our shared memory */
    bool users_differ = false, shares_memory = false;
    if (!self || !self->mine.address_bytes)
        return UCC_ERR_NO_RESOURCE;
    for (rank_t rank = 0; rank < fabric->size; rank++) {
        struct handshake theirs;
        memcpy(&theirs, exchange_row(exchange, rank), offsetof(struct handshake, address));
        users_differ |= theirs.user != self->mine.user;
        shares_memory |= theirs.network.keys[PATH_SHARED_MEMORY] != 0;
        if (!theirs.address_bytes || theirs.address_bytes > LONGEST_ADDRESS || !theirs.ids || !theirs.chunk)
            return UCC_ERR_NO_RESOURCE;
        longest = max_size(longest, theirs.address_bytes);
        agree_on_limits(&limits, &theirs);
        if (self->lifelines.addresses)
            self->lifelines.addresses[rank] = theirs.lifeline;
        network_merge(&self->common, &theirs.network);
        has_other_user |=
            theirs.user != self->mine.user && (fabric->sites[rank].host == fabric->sites[fabric->rank].host ||
                                               theirs.process.space == self->mine.process.space);
        self->processes[rank] = theirs.process;
        process_adopt(&self->processes[rank], &self->mine.process);
        sockets_add(&self->sockets, rank, &theirs.listeners);
    }
    if (fabric->has_fast_standby && !self->common.keys[PATH_RDMA]) {
        if (fabric->rank == 0)
            log_message(LOG_INFO,
                        "tl/ucp is not used: UCX has no RDMA between the hosts, and they have a faster network");
        return UCC_ERR_NOT_SUPPORTED;
    }
    TRY(network_conclude(&self->common, &self->found, fabric->rank));
    limits.segment = limits.chunk * CHUNKS_PER_LEASE;
    self->protocol.limits = limits;
    self->protocol.processes = self->processes;
    self->protocol.has_shared_queue = self->found.has[PATH_SHARED_MEMORY];
    if (longest > USUAL_ADDRESS || (users_differ && shares_memory))
        return share_address(fabric, exchange, longest, has_other_user);
    return keep_addresses(fabric, exchange, offsetof(struct handshake, address));
}

static ucc_status_t ucp_connect(struct fabric *fabric, struct exchange *exchange)
{
    if (exchange->round < 2)
        return (exchange->round ? take_handshakes : introduce)(fabric, exchange);
    for (rank_t rank = 0; rank < fabric->size; rank++) {
        if (!*(const char *)exchange_row(exchange, rank))
            return UCC_ERR_NO_MEMORY;
    }
    return keep_addresses(fabric, exchange, 1);
}

static bool ucp_reaches(const struct fabric *fabric, rank_t a, rank_t b)
{
    (void)fabric, (void)a, (void)b;
    return true;
}

static struct link_cost ucp_link_cost(const struct fabric *fabric)
{
    return ((const struct endpoints *)ucp_of(fabric))->common.cost;
}

static void ucp_close(struct fabric *fabric)
{
    struct endpoints *self = ucp_of(fabric);
    fabric->tl_state[tl_ucp.id] = NULL;
    /* In a forked child the worker's connections and shared memory are still the parent's. */
    if (!self || self->owner != getpid())
        return;
    if (self->connected)
        protocol_leave(&self->protocol);
    protocol_destroy(&self->protocol);
    sockets_destroy(&self->sockets);
    lifelines_close(&self->lifelines);
    free(self->processes);
    free(self->row);
    free(self);
}

static void lose_silent(rank_t peer, void *protocol)
{
    channel_lose(channel_to(protocol, peer));
}

static COLD void tend_sockets(struct endpoints *self)
{
    sockets_tend(&self->sockets, lose_silent, &self->protocol);
    self->tended_at = clock_now();
    self->tended_in_touch = self->protocol.in_touch;
}

/* A round looks at every descriptor, so past the first few peers it waits for several new ones. */
static bool has_new_sockets(const struct endpoints *self)
{
    rank_t now = self->protocol.in_touch;
    return now != self->tended_in_touch && (rank_t)(now - self->tended_in_touch) > now / 64;
}

static bool ucp_progress(struct fabric *fabric)
{
    struct endpoints *self = ucp_of(fabric);
    bool moved = protocol_progress(&self->protocol);
    if (unlikely(has_new_sockets(self)))
        tend_sockets(self);
    return moved;
}

static bool ucp_is_in_touch(const struct fabric *fabric, rank_t peer)
{
    const struct channel *channel = &((const struct protocol *)ucp_of(fabric))->channels[peer];
    return channel->in_touch || channel->endpoint.handle;
}

/* A process that dies while it writes into UCX's shared queue blocks it for all writers, and so for this rank's
 * message to itself. The other ranks of the host are then out of reach for good. */
static void check_shared_queue(struct endpoints *self, const struct fabric *fabric)
{
    enum { MOST_MISSES = 4 };
    for (rank_t rank = 0; rank < fabric->size && !self->neighbour_ended; rank++)
        self->neighbour_ended = process_ended(&self->processes[rank]);
    if (!self->neighbour_ended || protocol_echo(&self->protocol) != MOST_MISSES)
        return;
    log_message(LOG_ERROR, "a rank died while writing to UCX's shared memory, which cuts this rank off from its host");
    for (rank_t rank = 0; rank < fabric->size; rank++) {
        if (self->processes[rank].space && rank != fabric->rank)
            channel_lose(channel_to(&self->protocol, rank));
    }
}

static void ucp_watch(struct fabric *fabric, rank_t peer)
{
    struct endpoints *self = ucp_of(fabric);
    protocol_watch(&self->protocol, peer);
    struct channel *channel = channel_to(&self->protocol, peer);
    if (!self->processes[peer].space && lifeline_is_cut(&self->lifelines, peer, loaded_wire, &channel->endpoint))
        channel_lose(channel);
    if (clock_now() - self->tended_at > TEND_SECONDS) {
        tend_sockets(self);
        if (self->protocol.has_shared_queue)
            check_shared_queue(self, fabric);
    }
}

static void ucp_purge(struct fabric *fabric)
{
    receive_purge(ucp_of(fabric));
}

static const struct tl tl = {
    .connect = ucp_connect,
    .close = ucp_close,
    .progress = ucp_progress,
    .notify = ucp_notify,
    .inquire = ucp_inquire,
    .is_in_touch = ucp_is_in_touch,
    .watch = ucp_watch,
    .preregister = ucp_preregister,
    .purge = ucp_purge,
    .arm = ucp_arm,
};

struct component tl_ucp = {
    "tl/ucp",  "any ranks, through UCX", .settings = &setting_table, .reaches = ucp_reaches,
    .tl = &tl, .link = &ucp_link,        .link_cost = ucp_link_cost,
};
