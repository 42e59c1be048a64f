/* Sets up a fabric: one allgather of identities, then the rounds of the transports that are needed, side by side. */
#include "team/fabric_setup.h"

#include "exec/exec_settings.h"
#include "team/context.h"
#include "team/tl.h"
#include "util/hash.h"
#include "util/log.h"
#include "util/module.h"
#include "util/random.h"
#include "util/shared_table.h"

#include <sys/stat.h>
#include <unistd.h>

/* What each rank tells all others. It is the same in every build that may share a job. */
struct identity {
    uint64_t protocol;
    uint64_t nonce;
    uint64_t kernel_key, host_key;
    uint64_t settings_hash, components_hash;
    uint32_t allowed_tls, wanted_tls;
    uint64_t cpus[8];
    char host_name[64];
    struct placement placement;
    uint16_t unused;
    uint64_t greeting[GREETING_BYTES / 8];
};

enum { PROTOCOL = 3 };

struct fabric_setup {
    bool introduced, is_explained;
    unsigned allowed_tls, wanted_tls;
    unsigned begun, connecting; /* a bit for each transport */
    struct exchange exchanges[MOST_COMPONENTS];
    size_t offsets[MOST_COMPONENTS]; /* within a row */
};

struct host_index {
    uint64_t key;
    uint32_t host;
    UT_hash_handle hh;
};

static uint64_t kernel_key(void)
{
    char boot_id[64] = "";
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (file) {
        if (!fgets(boot_id, sizeof boot_id, file))
            boot_id[0] = '\0';
        (void)fclose(file);
    }
    return hash_text(0, boot_id);
}

/* Ranks are on one host when they have one name, one running kernel and one network namespace. */
static uint64_t host_key(const struct identity *self)
{
    struct stat network = {0};
    (void)stat("/proc/self/ns/net", &network);
    return hash_word(hash_text(self->kernel_key, self->host_name), network.st_ino);
}

static void describe_self(struct fabric *fabric, struct identity *self)
{
    const struct host_settings *settings = fabric->context->host;
    topo_query(&fabric->topo, "", 0);
    *self = (struct identity){.protocol = PROTOCOL,
                              .nonce = random_word(),
                              .settings_hash = config_shared_hash(fabric->config),
                              .allowed_tls = fabric->context->components};
    if (settings->name[0])
        (void)snprintf(self->host_name, sizeof self->host_name, "%s", settings->name);
    else
        (void)gethostname(self->host_name, sizeof self->host_name - 1);
    self->kernel_key = kernel_key();
    self->host_key = host_key(self);
    memcpy(self->cpus, fabric->topo.cpus, sizeof self->cpus);
    /* A described machine may stand in for the real one, with each rank on the core of its number. */
    if (settings->synthetic_topology[0])
        topo_query(&fabric->topo, settings->synthetic_topology, fabric->rank);
    self->placement = fabric->topo.placement;
    bool may_greet = fabric->size > 1;
    for (unsigned left = fabric->context->components; left; left &= left - 1) {
        const struct component *component = components[__builtin_ctz(left)];
        const struct tl *tl = component->tl;
        if (may_greet && tl && tl->greet) {
            tl->greet(fabric, self->greeting);
            may_greet = false;
        }
        self->wanted_tls |= (unsigned)(tl && (!tl->wanted || tl->wanted(fabric->config))) << component->id;
        if (fabric->context->outside_components >> component->id & 1)
            self->components_hash = hash_text(self->components_hash + component->id, component->name);
    }
}

static ucc_status_t number_hosts(struct fabric *fabric, const struct identity *all)
{
    size_t most_hosts = 1;
    for (rank_t rank = 1; rank < fabric->size; rank++)
        most_hosts += all[rank].host_key != all[rank - 1].host_key;
    struct host_index *entries = malloc(most_hosts * sizeof *entries), *table = NULL, *entry = NULL;
    for (rank_t rank = 0; entries && rank < fabric->size; rank++) {
        if (!entry || entry->key != all[rank].host_key)
            HASH_FIND(hh, table, &all[rank].host_key, sizeof(uint64_t), entry);
        if (!entry) {
            entry = &entries[fabric->host_count];
            *entry = (struct host_index){.key = all[rank].host_key, .host = fabric->host_count++};
            HASH_ADD(hh, table, key, sizeof(uint64_t), entry);
            if (!entry->hh.tbl)
                break;
        }
        fabric->sites[rank].host = entry->host;
    }
    if (entry && entry->hh.tbl)
        fabric->hosts = shared_table_new(fabric->host_count * sizeof *fabric->hosts);
    HASH_CLEAR(hh, table);
    free(entries);
    return fabric->hosts ? UCC_OK : log_failure(UCC_ERR_NO_MEMORY, "no memory for the list of hosts");
}

/* Counts the ranks that compete for this one's cores, and the cores that they have between them. Hosts that only
 * differ in name or namespace share their cores. */
static bool is_crowded(const struct fabric *fabric, const struct identity *all)
{
    const struct host_settings *settings = fabric->context->host;
    if (settings->crowded != CROWDED_AUTO)
        return settings->crowded == CROWDED_ALWAYS;
    const struct identity *self = &all[fabric->rank];
    uint64_t shared_cpus[ARRAY_LENGTH(self->cpus)] = {0};
    unsigned rivals = 0, cores = 0;
    for (rank_t rank = 0; rank < fabric->size; rank++) {
        uint64_t overlap = 0;
        for (size_t i = 0; i < ARRAY_LENGTH(shared_cpus); i++)
            overlap |= all[rank].cpus[i] & self->cpus[i];
        if (!overlap || all[rank].kernel_key != self->kernel_key)
            continue;
        rivals++;
        for (size_t i = 0; i < ARRAY_LENGTH(shared_cpus); i++)
            shared_cpus[i] |= all[rank].cpus[i];
    }
    for (size_t i = 0; i < ARRAY_LENGTH(shared_cpus); i++)
        cores += (unsigned)__builtin_popcountll(shared_cpus[i]);
    unsigned quota = fabric->topo.cpu_quota;
    return rivals > cores || (quota && fabric->hosts[fabric->sites[fabric->rank].host].ranks > quota);
}

/* Only the members of one team must agree. */
static ucc_status_t keep_settings_hashes(struct fabric *fabric, const struct identity *all)
{
    fabric->settings_hashes = malloc(fabric->size * sizeof *fabric->settings_hashes);
    if (!fabric->settings_hashes)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory to compare the settings of %u ranks", fabric->size);
    for (rank_t rank = 0; rank < fabric->size; rank++)
        fabric->settings_hashes[rank] = all[rank].settings_hash;
    return UCC_OK;
}

static ucc_status_t read_identities(struct fabric *fabric, const struct identity *all)
{
    struct fabric_setup *setup = fabric->setup;
    TRY(number_hosts(fabric, all));
    setup->allowed_tls = UINT32_MAX;
    bool settings_differ = false;
    for (rank_t rank = 0; rank < fabric->size; rank++) {
        if (all[rank].protocol != PROTOCOL)
            return log_failure(UCC_ERR_NOT_SUPPORTED, "rank %u runs another version of this library", rank);
        if (all[rank].components_hash != all[0].components_hash)
            return log_failure(UCC_ERR_INVALID_PARAM, "ranks 0 and %u differ in what UCC_COMPONENTS has loaded", rank);
        struct site *site = &fabric->sites[rank];
        struct host *host = &fabric->hosts[site->host];
        if (!host->ranks)
            memcpy(host->name, all[rank].host_name, sizeof host->name - 1);
        site->host_rank = host->ranks++;
        settings_differ |= all[rank].settings_hash != all[0].settings_hash;
        site->placement = all[rank].placement;
        setup->allowed_tls &= all[rank].allowed_tls;
        setup->wanted_tls |= all[rank].wanted_tls;
    }
    for (unsigned left = setup->allowed_tls & setup->wanted_tls; left; left &= left - 1) {
        const struct tl *tl = components[__builtin_ctz(left)]->tl;
        fabric->has_fast_standby |= fabric->host_count > 1 && tl->outruns_tcp && tl->outruns_tcp(fabric);
    }
    fabric->id = all[0].nonce;
    fabric->crowded = is_crowded(fabric, all);
    setup->introduced = true;
    return settings_differ ? keep_settings_hashes(fabric, all) : UCC_OK;
}

/* By one transport that has notices. */
static bool all_reached(const struct fabric *fabric)
{
    for (unsigned left = fabric->started; left; left &= left - 1) {
        const struct component *component = components[__builtin_ctz(left)];
        rank_t rank = 1;
        while (component->tl->notify && rank < fabric->size && component->reaches(fabric, 0, rank))
            rank++;
        if (rank == fabric->size)
            return true;
    }
    return fabric->size == 1;
}

static bool is_needed(const struct fabric *fabric, unsigned id)
{
    const struct fabric_setup *setup = fabric->setup;
    return fabric->size > 1 && (setup->allowed_tls & setup->wanted_tls) >> id & 1 &&
           !(components[id]->tl->notify && all_reached(fabric));
}

static void add_transport(struct fabric *fabric, const struct component *component)
{
    fabric->polls[__builtin_popcount(fabric->started)] = component->tl->progress;
    fabric->started |= 1U << component->id;
    for (rank_t rank = 0; component->link && rank < fabric->size; rank++) {
        const struct link **link = &fabric->sites[rank].link;
        if ((!*link || component->link->score > (*link)->score) && component->reaches(fabric, fabric->rank, rank))
            *link = component->link;
    }
}

/* Whether one with notices is still connecting that may make any further such one needless. */
static bool may_be_preempted(const struct fabric *fabric, unsigned id)
{
    for (unsigned left = fabric->setup->connecting; left && components[id]->tl->notify; left &= left - 1) {
        const struct component *earlier = components[__builtin_ctz(left)];
        if (earlier->tl->notify && (fabric->host_count == 1 || !earlier->link->is_shared_memory))
            return true;
    }
    return false;
}

static void close_transport(struct fabric *fabric, unsigned id)
{
    components[id]->tl->close(fabric);
    fabric->tl_state[id] = NULL;
}

static void take_turn(struct fabric *fabric, unsigned id)
{
    struct fabric_setup *setup = fabric->setup;
    const struct component *component = components[id];
    ucc_status_t status = component->tl->connect(fabric, &setup->exchanges[id]);
    setup->exchanges[id].round++;
    setup->connecting = (setup->connecting & ~(1U << id)) | (unsigned)(status == UCC_INPROGRESS) << id;
    if (component->link && component->link->is_shared_memory)
        fabric->expects_host_link = status == UCC_INPROGRESS;
    setup->is_explained |= status == UCC_ERR_INVALID_PARAM;
    if (status == UCC_OK)
        add_transport(fabric, component);
    else if (status != UCC_INPROGRESS)
        close_transport(fabric, id);
}

static ucc_status_t prepare_round(struct fabric_setup *setup, struct oob *oob)
{
    size_t bytes = 0;
    for (unsigned left = setup->connecting; left; left &= left - 1) {
        setup->offsets[__builtin_ctz(left)] = bytes;
        bytes += round_up(setup->exchanges[__builtin_ctz(left)].bytes, sizeof(uint64_t));
    }
    TRY(oob_prepare(oob, NULL, bytes));
    for (unsigned left = setup->connecting; left; left &= left - 1) {
        const struct exchange *exchange = &setup->exchanges[__builtin_ctz(left)];
        memcpy(oob->mine + setup->offsets[__builtin_ctz(left)], exchange->mine, exchange->bytes);
    }
    return UCC_INPROGRESS;
}

/* UCC_INPROGRESS: another allgather has been prepared. */
static ucc_status_t connect_transports(struct fabric *fabric, struct oob *oob)
{
    struct fabric_setup *setup = fabric->setup;
    for (unsigned id = 0; id < MOST_COMPONENTS; id++) {
        bool is_connecting = setup->connecting >> id & 1;
        if (!is_connecting && !is_needed(fabric, id) && fabric->tl_state[id] && !(fabric->started >> id & 1))
            close_transport(fabric, id);
        if (!is_connecting && (setup->begun >> id & 1 || !is_needed(fabric, id) || may_be_preempted(fabric, id)))
            continue;
        setup->begun |= 1U << id;
        setup->exchanges[id].all =
            (const char *)oob->all + (is_connecting ? setup->offsets[id] : offsetof(struct identity, greeting));
        setup->exchanges[id].stride = oob->bytes;
        take_turn(fabric, id);
    }
    if (setup->connecting)
        return prepare_round(setup, oob);
    if (!all_reached(fabric) && setup->is_explained)
        return UCC_ERR_NO_RESOURCE;
    if (!all_reached(fabric))
        return log_failure(UCC_ERR_NO_RESOURCE,
                           "no transport that UCC_TLS allows could be started between all %u ranks on %u hosts",
                           fabric->size, fabric->host_count);
    return UCC_OK;
}

/* After the transports, one of which may have brought another rank's calibration. */
static void choose_kernels(const struct fabric *fabric)
{
    const struct site *self = &fabric->sites[fabric->rank];
    size_t l3_ranks = 0;
    for (const struct site *site = fabric->sites; site < fabric->sites + fabric->size; site++)
        l3_ranks += site->host == self->host && site->placement.l3 == self->placement.l3;
    exec_configure(config_values(fabric->config, &exec_setting_table), &fabric->topo,
                   (rank_t)min_size(l3_ranks, fabric->topo.l3_cores));
}

/* Once in a process, and from one rank of the job. */
static void announce(const struct fabric *fabric)
{
    static atomic_flag is_announced = ATOMIC_FLAG_INIT;
    if (fabric->rank != 0 || atomic_flag_test_and_set(&is_announced))
        return;
    char transports[256] = "";
    for (unsigned left = fabric->started; left; left &= left - 1)
        text_append(transports, sizeof transports, "%s%s", *transports ? ", " : "",
                    components[__builtin_ctz(left)]->name);
    const char *files = config_files(fabric->config);
    log_message(LOG_INFO, "Tutti %s from %s; ranks: %u; hosts: %u; transports: %s; settings files: %s",
                TUTTI_VERSION_STRING, module_library_folder(), fabric->size, fabric->host_count,
                *transports ? transports : "none", *files ? files : "none");
}

static void join_context(struct fabric *fabric)
{
    struct ucc_context *context = fabric->context;
    unsigned shared = 0;
    list_for_each (node, &context->fabrics)
        shared += !container_of(node, struct fabric, in_context)->is_private;
    fabric->is_private |= shared == SHARED_FABRICS;
    list_append(&context->fabrics, &fabric->in_context);
    context->crowded |= fabric->crowded;
    announce(fabric);
    choose_kernels(fabric);
    fabric->sites = shared_table_seal(fabric->sites, fabric->size * sizeof *fabric->sites);
    fabric->hosts = shared_table_seal(fabric->hosts, fabric->host_count * sizeof *fabric->hosts);
    free(fabric->setup);
    fabric->setup = NULL;
}

/* Under the lock. UCC_INPROGRESS: another allgather has been prepared. */
static ucc_status_t take_round(struct fabric *fabric, struct oob *oob)
{
    if (!fabric->setup->introduced)
        TRY(read_identities(fabric, oob->all));
    TRY(connect_transports(fabric, oob));
    join_context(fabric);
    return UCC_OK;
}

ucc_status_t fabric_setup_start(struct ucc_context *context, struct oob *oob, struct fabric **result)
{
    struct fabric *fabric = malloc(sizeof *fabric);
    if (!fabric)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory to connect the ranks");
    *fabric = (struct fabric){.context = context,
                              .pool = &context->pool,
                              .config = context->config,
                              .size = oob->calls.n_oob_eps,
                              .rank = oob->calls.oob_ep,
                              .peers = calloc(oob->calls.n_oob_eps, sizeof(struct peer)),
                              .sites = shared_table_new(oob->calls.n_oob_eps * sizeof(struct site)),
                              .setup = calloc(1, sizeof(struct fabric_setup))};
    list_init(&fabric->in_context);
    list_init(&fabric->early_notices);
    *result = fabric;
    if (!fabric->peers || !fabric->sites || !fabric->setup)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory to connect %u ranks", fabric->size);
    struct identity self;
    describe_self(fabric, &self);
    return oob_prepare(oob, &self, sizeof self);
}

ucc_status_t fabric_setup_test(struct fabric *fabric, struct oob *oob)
{
    ucc_status_t status = UCC_INPROGRESS;
    while (status == UCC_INPROGRESS) {
        TRY(oob_test(oob));
        context_lock(fabric->context);
        status = take_round(fabric, oob);
        context_unlock(fabric->context);
    }
    return status;
}

ucc_status_t fabric_any(struct ucc_context *context, struct fabric **result)
{
    if (!list_empty(&context->fabrics)) {
        *result = container_of(context->fabrics.next, struct fabric, in_context);
        return UCC_OK;
    }
    struct oob oob = {.calls.n_oob_eps = 1};
    struct fabric *fabric = NULL;
    ucc_status_t status = fabric_setup_start(context, &oob, &fabric);
    if (status == UCC_OK)
        status = oob_test(&oob);
    if (status == UCC_OK)
        status = take_round(fabric, &oob);
    oob_release(&oob);
    if (status == UCC_OK)
        *result = fabric;
    else if (fabric)
        fabric_destroy(fabric);
    return status;
}
