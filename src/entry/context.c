#include "entry/context.h"

#include "health/failure.h"
#include "team/agreement.h"
#include "team/fabric_setup.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/random.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <ucc/api/tutti.h>

/* No algorithm uses the buffer, but clients allocate as many words as this says. */
enum { WORK_BUFFER_WORDS = 5 };

static pthread_mutex_t contexts_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list contexts = {&contexts, &contexts};

static void lock_contexts(void)
{
    pthread_mutex_lock(&contexts_lock);
}

static void unlock_contexts(void)
{
    pthread_mutex_unlock(&contexts_lock);
}

static bool owes_notices(const struct ucc_context *context)
{
    return atomic_load(&context_health(context)->abort_requested) || atomic_load(&context->owed_votes);
}

/* An abort that no call has followed must not look like a death, and nor must staying out of a split. A thread that
 * still drives the context shows within the pause. */
static void send_last_notices(void)
{
    enum { PAUSE_US = 50000 };
    lock_contexts();
    list_for_each (node, &contexts) {
        struct ucc_context *context = (ucc_context_h)container_of(node, struct context_handle, in_process);
        if (context_is_inherited(context) || !owes_notices(context))
            continue;
        unsigned polls = __atomic_load_n(&context_requests(context)->polls, __ATOMIC_RELAXED);
        usleep(PAUSE_US);
        bool is_driven =
            !context->locking && __atomic_load_n(&context_requests(context)->polls, __ATOMIC_RELAXED) != polls;
        if (is_driven || !owes_notices(context) || pthread_mutex_trylock(&context->lock))
            continue;
        failures_announce(context);
        list_for_each (team, &context->teams)
            agreements_announce(container_of(team, struct team, in_context));
        pthread_mutex_unlock(&context->lock);
    }
    unlock_contexts();
}

static void handle_exit(void)
{
    pthread_atfork(lock_contexts, unlock_contexts, unlock_contexts);
    (void)atexit(send_last_notices);
}

static void context_free(struct ucc_context *context)
{
    lock_contexts();
    list_remove(&context_handle(context)->in_process);
    unlock_contexts();
    progress_thread_stop(context);
    while (!list_empty(&context->fabrics))
        fabric_destroy(container_of(context->fabrics.next, struct fabric, in_context));
    journal_close(context_health(context)->journal, context_health(context)->journal_file);
    team_table_destroy(&context->team_table);
    match_destroy(&context_health(context)->tags);
    pool_destroy(&context->pool);
    config_release(context->config);
    sleep_destroy(context);
    pthread_mutex_destroy(&context->lock);
    atomic_fetch_sub(&context_handle(context)->lib->contexts, 1);
    free(context);
}

static struct ucc_context *context_new(ucc_lib_h lib, const ucc_context_params_t *params, const struct config *config)
{
    struct context_handle *handle = calloc(1, sizeof *handle);
    if (!handle)
        return NULL;
    struct ucc_context *context = &handle->requests.health.context;
    atomic_fetch_add(&lib->contexts, 1);
    handle->lib = lib;
    handle->process = getpid();
    context->locking = context->is_multithreaded = lib->thread_mode == UCC_THREAD_MULTIPLE;
    handle->type = params->mask & UCC_CONTEXT_PARAM_FIELD_TYPE ? params->type : UCC_CONTEXT_SHARED;
    handle->sync_type = params->mask & UCC_CONTEXT_PARAM_FIELD_SYNC_TYPE ? params->sync_type : lib->sync_type;
    handle->address = random_word();
    context_health(context)->next_deadline = INFINITY;
    pthread_mutex_init(&context->lock, NULL);
    sleep_init(context);
    struct list *lists[] = {
        &context->fabrics, &context->teams,   &context->finished,        &handle->requests.completed,
        &context->notices, &context->failing, &handle->requests.streams, &handle->requests.unmatched};
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++)
        list_init(lists[i]);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, handle_exit);
    lock_contexts();
    list_append(&contexts, &handle->in_process);
    unlock_contexts();
    pool_init(&context->pool);
    context_health(context)->journal = journal_open(&context_health(context)->journal_file);
    context->config = config_clone(config);
    context->outside_components = lib->outside_components;
    context->components = components_allowed(config) | lib->outside_components;
    if (match_init(&context_health(context)->tags) == UCC_OK && context_health(context)->journal && context->config)
        return context;
    context_free(context);
    return NULL;
}

/* An out-of-band channel cannot wake us, and an MPI's may take one of thousands of steps in each test. */
static void await_oob(const struct ucc_context *context, double waited)
{
    const double usual_seconds = 0.1;
    if (waited < usual_seconds || client_is_mpi(context_client(context)) || context->host->wait_policy == WAIT_SPIN) {
        sched_yield();
        return;
    }
    struct timespec nap = timespec_of(nap_after(waited - usual_seconds));
    nanosleep(&nap, NULL);
}

static ucc_status_t connect_ranks(struct ucc_context *context, const ucc_oob_coll_t *calls)
{
    struct oob oob;
    ucc_status_t status = oob_init(&oob, calls);
    if (status == UCC_OK)
        status = fabric_setup_start(context, &oob, &context->fabric);
    if (status == UCC_OK) {
        for (double start = clock_now(); (status = fabric_setup_test(context->fabric, &oob)) == UCC_INPROGRESS;)
            await_oob(context, clock_now() - start);
    }
    oob_release(&oob);
    if (status != UCC_OK && context->fabric)
        fabric_destroy(context->fabric);
    return status;
}

ucc_status_t pucc_context_create(ucc_lib_h lib, const ucc_context_params_t *params, ucc_context_config_h config,
                                 ucc_context_h *result)
{
    if (!lib || !params)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_context_create: %s is NULL", lib ? "params" : "lib");
    if (!result)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_context_create: the place for the context is NULL");
    struct ucc_context *context = context_new(lib, params, config ? config_of(config) : lib->config);
    if (!context)
        return log_failure(UCC_ERR_NO_MEMORY, "ucc_context_create: no memory");
    const struct context_settings *settings = config_values(context->config, &context_setting_table);
    const struct lib_settings *of_lib = config_values(context->config, &lib_setting_table);
    context->host = &settings->host;
    context_requests(context)->scratch_limit = settings->scratch_limit;
    const ucc_oob_coll_t *oob = params->mask & UCC_CONTEXT_PARAM_FIELD_OOB ? &params->oob : NULL;
    if (oob && lib->messenger) {
        context->messenger = lib->messenger;
        lib->messenger = NULL;
    }
    ucc_status_t status = client_recognise(&context_health(context)->client, &of_lib->client, context->config, oob);
    if (status == UCC_OK && oob)
        status = connect_ranks(context, oob);
    if (status == UCC_OK && settings->progress_thread)
        status = tutti_context_start_progress_thread(context);
    if (status == UCC_OK)
        *result = context;
    else
        context_free(context);
    return status;
}

static const char *what_remains(const struct ucc_context *context)
{
    list_for_each (node, &context->teams) {
        if (container_of(node, struct team, in_context)->state != TEAM_DESTROYED)
            return "a team of the context has not been destroyed";
    }
    if (!list_empty(&context->teams))
        return "a request of the context has not been finalized";
    return context_requests(context)->engines ? "an execution engine of the context has not been destroyed" : NULL;
}

ucc_status_t pucc_context_destroy(ucc_context_h context)
{
    if (!context)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_context_destroy: the context is NULL");
    if (context_is_inherited(context)) {
        atomic_fetch_sub(&context_handle(context)->lib->contexts, 1);
        return UCC_OK;
    }
    context_lock(context);
    const char *misuse = what_remains(context);
    context_unlock(context);
    if (!misuse)
        context_free(context);
    else if (client_is_mpi(context_client(context))) /* its communicators may outlive MPI_Finalize */
        atomic_fetch_sub(&context_handle(context)->lib->contexts, 1);
    else
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_context_destroy: %s", misuse);
    return UCC_OK;
}

ucc_status_t pucc_context_get_attr(ucc_context_h context, ucc_context_attr_t *attr)
{
    if (!context || !attr)
        return log_failure(UCC_ERR_INVALID_PARAM, "ucc_context_get_attr: %s is NULL", context ? "attr" : "the context");
    if (attr->mask & UCC_CONTEXT_ATTR_FIELD_TYPE)
        attr->type = context_handle(context)->type;
    if (attr->mask & UCC_CONTEXT_ATTR_FIELD_SYNC_TYPE)
        attr->sync_type = context_handle(context)->sync_type;
    if (attr->mask & UCC_CONTEXT_ATTR_FIELD_CTX_ADDR)
        attr->ctx_addr = &context_handle(context)->address;
    if (attr->mask & UCC_CONTEXT_ATTR_FIELD_CTX_ADDR_LEN)
        attr->ctx_addr_len = sizeof context_handle(context)->address;
    if (attr->mask & UCC_CONTEXT_ATTR_FIELD_WORK_BUFFER_SIZE)
        attr->global_work_buffer_size = WORK_BUFFER_WORDS;
    return UCC_OK;
}
