/* The module for launchers that speak PMIx. An exchange is a put, a fence that collects, and a get for each rank. */
#include "util/module.h"
#include "world/launcher.h"

#include <pmix.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

enum { FENCE_PENDING = 1 }; /* PMIx's own codes are zero or negative */

static pmix_proc_t self, everyone;
static rank_t job_size;
static pid_t member; /* the process that joined and has not left; its forked children share the connection */
static size_t handler;
static pmix_key_t key;

/* Written by PMIx's thread. */
static atomic_int fence_status, loss;
static atomic_uint lost_rank;

static ucc_status_t pmix_failure(struct cause *cause, const char *call, pmix_status_t status)
{
    return explain(cause, UCC_ERR_IO_ERROR, "%s: %s", call, PMIx_Error_string(status));
}

static void note_loss(size_t id, pmix_status_t status, const pmix_proc_t *source, pmix_info_t info[], size_t count,
                      pmix_info_t results[], size_t result_count, pmix_event_notification_cbfunc_fn_t done, void *data)
{
    (void)id, (void)source, (void)results, (void)result_count;
    for (size_t i = 0; i < count; i++)
        if (PMIX_CHECK_KEY(&info[i], PMIX_EVENT_AFFECTED_PROC) && info[i].value.type == PMIX_PROC)
            lost_rank = info[i].value.data.proc->rank;
    loss = status;
    if (done) /* an MPI in this process may want the event too */
        done(PMIX_EVENT_NO_ACTION_TAKEN, NULL, 0, NULL, NULL, data);
}

/* Also at exit, since mpirun takes a process that ends without it for a failure. */
static void pmix_leave(void)
{
    if (member != getpid())
        return;
    member = 0;
    PMIx_Deregister_event_handler(handler, NULL, NULL);
    PMIx_Finalize(NULL, 0);
}

static pmix_status_t learn_job(void)
{
    pmix_value_t *size;
    PMIX_LOAD_PROCID(&everyone, self.nspace, PMIX_RANK_WILDCARD);
    pmix_status_t status = PMIx_Get(&everyone, PMIX_JOB_SIZE, NULL, 0, &size);
    if (status != PMIX_SUCCESS)
        return status;
    job_size = size->type == PMIX_UINT32 ? size->data.uint32 : 0;
    PMIX_VALUE_RELEASE(size);
    if (self.rank >= job_size)
        return PMIX_ERR_BAD_PARAM;

    pmix_status_t losses[] = {PMIX_ERR_PROC_ABORTED, PMIX_ERR_PROC_ABORTED_BY_SIG, PMIX_ERR_PROC_TERM_WO_SYNC,
                              PMIX_ERR_EXIT_NONZERO_TERM, PMIX_ERR_LOST_CONNECTION};
    lost_rank = NO_RANK;
    status = PMIx_Register_event_handler(losses, ARRAY_LENGTH(losses), NULL, 0, note_loss, NULL, NULL);
    handler = (size_t)status;
    return status < 0 ? status : PMIX_SUCCESS;
}

static ucc_status_t pmix_join(rank_t *rank, rank_t *size, struct cause *cause)
{
    static bool leaves_at_exit;
    pmix_status_t status = PMIx_Init(&self, NULL, 0);
    if (status != PMIX_SUCCESS)
        return pmix_failure(cause, "PMIx_Init", status);
    if ((status = learn_job()) != PMIX_SUCCESS) {
        PMIx_Finalize(NULL, 0);
        return pmix_failure(cause, "asking PMIx about the job", status);
    }
    member = getpid();
    leaves_at_exit = leaves_at_exit || atexit(pmix_leave) == 0;
    *rank = self.rank;
    *size = job_size;
    return UCC_OK;
}

static void fence_ended(pmix_status_t status, void *unused)
{
    (void)unused;
    fence_status = status;
}

static ucc_status_t pmix_start(const struct exchange *exchange, struct cause *cause)
{
    static unsigned long exchanges;
    static const pmix_info_t collect = {.key = PMIX_COLLECT_DATA, .value = {.type = PMIX_BOOL, .data.flag = true}};
    snprintf(key, sizeof key, "tutti.%lu", exchanges++);
    pmix_value_t part = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)exchange->mine, exchange->length}};
    pmix_status_t status = PMIx_Put(PMIX_GLOBAL, key, &part);
    if (status == PMIX_SUCCESS)
        status = PMIx_Commit();
    if (status != PMIX_SUCCESS)
        return pmix_failure(cause, "PMIx_Put", status);
    fence_status = FENCE_PENDING;
    status = PMIx_Fence_nb(&everyone, 1, &collect, 1, fence_ended, NULL);
    if (status != PMIX_SUCCESS)
        fence_status = status == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : status;
    return UCC_INPROGRESS;
}

static ucc_status_t fetch_part(const struct exchange *exchange, rank_t rank, struct cause *cause)
{
    pmix_proc_t peer = self;
    peer.rank = rank;
    pmix_value_t *part;
    pmix_status_t status = PMIx_Get(&peer, key, NULL, 0, &part);
    if (status != PMIX_SUCCESS)
        return explain(cause, UCC_ERR_IO_ERROR, "nothing came from rank %u: %s", rank, PMIx_Error_string(status));
    bool fits = part->type == PMIX_BYTE_OBJECT && part->data.bo.size == exchange->length;
    if (fits && exchange->length)
        memcpy((char *)exchange->all + rank * exchange->length, part->data.bo.bytes, exchange->length);
    PMIX_VALUE_RELEASE(part);
    return fits ? UCC_OK : explain(cause, UCC_ERR_INVALID_PARAM, "rank %u gave another length", rank);
}

static ucc_status_t pmix_test(const struct exchange *exchange, struct cause *cause)
{
    if (fence_status == FENCE_PENDING)
        nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    pmix_status_t fence = fence_status;
    if (fence != PMIX_SUCCESS && loss)
        return lost_rank < job_size ? explain(cause, UCC_ERR_IO_ERROR, "rank %u has died or left", lost_rank)
                                    : pmix_failure(cause, "the launcher reports", loss);
    if (fence == FENCE_PENDING)
        return UCC_INPROGRESS;
    if (fence != PMIX_SUCCESS)
        return pmix_failure(cause, "a rank may have died or left: PMIx_Fence", fence);
    ucc_status_t status = UCC_OK;
    for (rank_t rank = 0; rank < job_size && status == UCC_OK; rank++)
        status = fetch_part(exchange, rank, cause);
    return status;
}

MODULE_EXPORT const struct launcher tutti_module = {pmix_join, pmix_start, pmix_test, pmix_leave};
