/* The module for launchers that speak PMIx. An exchange is a put, a fence that collects, and a get for each rank. */
#include "entry/world/launcher.h"
#include "util/clock.h"
#include "util/module.h"

#include <pmix.h>
#include <stdatomic.h>
#include <unistd.h>

enum { FENCE_PENDING = 1 }; /* PMIx's own codes are zero or negative */

static pmix_proc_t self, everyone;
static rank_t job_size;
static pid_t member; /* the process that joined; its forked children share the connection */
static pmix_key_t key;
static atomic_int fence_status; /* written by PMIx's thread */
static double next_inquiry;
static rank_t ended_rank; /* at the last inquiry */

/* In seconds. Each answer lists the whole job, so large jobs ask seldom. */
static double inquiry_interval(void)
{
    return 0.75 + job_size / 64.0;
}

static ucc_status_t pmix_failure(struct cause *cause, const char *call, pmix_status_t status)
{
    return explain(cause, UCC_ERR_IO_ERROR, "%s: %s", call, PMIx_Error_string(status));
}

/* Only at exit: a launcher counts a process that finalizes out of the fences that others have begun, even if it
 * comes back. And mpirun takes a process that never finalizes for a failure. */
static void leave(void)
{
    if (member == getpid())
        PMIx_Finalize(NULL, 0);
}

static pmix_status_t learn_size(void)
{
    pmix_value_t *size;
    PMIX_LOAD_PROCID(&everyone, self.nspace, PMIX_RANK_WILDCARD);
    pmix_status_t status = PMIx_Get(&everyone, PMIX_JOB_SIZE, NULL, 0, &size);
    if (status != PMIX_SUCCESS)
        return status;
    job_size = size->type == PMIX_UINT32 ? size->data.uint32 : 0;
    PMIX_VALUE_RELEASE(size);
    return self.rank < job_size ? PMIX_SUCCESS : PMIX_ERR_BAD_PARAM;
}

static ucc_status_t pmix_join(rank_t *rank, rank_t *size, struct cause *cause)
{
    pmix_status_t status = PMIx_Init(&self, NULL, 0);
    if (status != PMIX_SUCCESS)
        return pmix_failure(cause, "PMIx_Init", status);
    if ((status = learn_size()) != PMIX_SUCCESS || atexit(leave) != 0) {
        PMIx_Finalize(NULL, 0);
        return pmix_failure(cause, "asking PMIx about the job", status ? status : PMIX_ERR_NOMEM);
    }
    member = getpid();
    *rank = self.rank;
    *size = job_size;
    return UCC_OK;
}

/* Open MPI 4 wraps each row in an info, and 5 does not. */
static const pmix_proc_info_t *row_of(const pmix_data_array_t *table, rank_t rank)
{
    const pmix_proc_info_t *row = NULL;
    if (table && rank < table->size && table->type == PMIX_PROC_INFO)
        row = (const pmix_proc_info_t *)table->array + rank;
    if (table && rank < table->size && table->type == PMIX_INFO) {
        const pmix_value_t *value = &((const pmix_info_t *)table->array)[rank].value;
        row = value->type == PMIX_PROC_INFO ? value->data.pinfo : NULL;
    }
    return row && row->proc.rank == rank ? row : NULL;
}

/* Open MPI calls the state undefined once a process has ended, but also once it has closed its output. */
static bool has_ended(const pmix_proc_info_t *row, const pmix_proc_info_t *own)
{
    if (!row || row->state != PMIX_PROC_STATE_UNDEF)
        return row && row->state > PMIX_PROC_STATE_UNTERMINATED;
    bool here = row->hostname && own->hostname && strcmp(row->hostname, own->hostname) == 0;
    return here && row->pid > 0 && getpgid(row->pid) < 0;
}

/* The first rank that the launcher says has ended. NO_RANK when there is none, or it does not say. */
static rank_t find_ended_rank(void)
{
    pmix_info_t qualifiers[] = {{.key = PMIX_NSPACE, .value = {.type = PMIX_STRING, .data.string = self.nspace}},
                                {.key = PMIX_QUERY_REFRESH_CACHE, .value = {.type = PMIX_BOOL, .data.flag = true}}};
    pmix_query_t query = {(char *[]){PMIX_QUERY_PROC_TABLE, NULL}, qualifiers, ARRAY_LENGTH(qualifiers)};
    pmix_info_t *answers = NULL;
    size_t count = 0;
    rank_t ended = NO_RANK;
    if (PMIx_Query_info(&query, 1, &answers, &count) != PMIX_SUCCESS)
        return NO_RANK;
    const pmix_data_array_t *table =
        count && answers->value.type == PMIX_DATA_ARRAY ? answers->value.data.darray : NULL;
    const pmix_proc_info_t *own = row_of(table, self.rank);
    for (rank_t rank = 0; own && rank < job_size && ended == NO_RANK; rank++)
        if (has_ended(row_of(table, rank), own))
            ended = rank;
    PMIX_INFO_FREE(answers, count);
    return ended;
}

/* Not every launcher ends a fence that a rank will never join. An ended rank may also have seen the end of this
 * fence before us, so that gets one more interval. */
static ucc_status_t watch_for_ended_ranks(struct cause *cause)
{
    if (clock_now() < next_inquiry)
        return UCC_INPROGRESS;
    if (ended_rank != NO_RANK)
        return explain(cause, UCC_ERR_IO_ERROR, "rank %u has died or left", ended_rank);
    ended_rank = find_ended_rank();
    next_inquiry = clock_now() + inquiry_interval();
    return UCC_INPROGRESS;
}

static void fence_ended(pmix_status_t status, void *unused)
{
    (void)unused;
    fence_status = status;
}

static ucc_status_t pmix_start(const struct job_allgather *exchange, struct cause *cause)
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
    ended_rank = NO_RANK;
    next_inquiry = clock_now() + inquiry_interval();
    status = PMIx_Fence_nb(&everyone, 1, &collect, 1, fence_ended, NULL);
    if (status != PMIX_SUCCESS)
        fence_status = status == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : status;
    return UCC_INPROGRESS;
}

static bool is_on_this_host(const pmix_proc_t *peer)
{
    pmix_value_t *hosts[2] = {NULL, NULL};
    bool same = PMIx_Get(&self, PMIX_HOSTNAME, NULL, 0, &hosts[0]) == PMIX_SUCCESS &&
                PMIx_Get(peer, PMIX_HOSTNAME, NULL, 0, &hosts[1]) == PMIX_SUCCESS && hosts[0]->type == PMIX_STRING &&
                hosts[1]->type == PMIX_STRING && strcmp(hosts[0]->data.string, hosts[1]->data.string) == 0;
    for (int i = 0; i < 2; i++)
        if (hosts[i])
            PMIX_VALUE_RELEASE(hosts[i]);
    return same;
}

/* A fence may succeed without a dead rank, and a get from one on this host would then wait for ever. But between
 * versions of PMIx a fence may also leave the data of other hosts to be fetched. */
static ucc_status_t fetch_part(const struct job_allgather *exchange, rank_t rank, struct cause *cause)
{
    static const pmix_info_t at_once = {.key = PMIX_IMMEDIATE, .value = {.type = PMIX_BOOL, .data.flag = true}};
    static const pmix_info_t patiently = {.key = PMIX_TIMEOUT, .value = {.type = PMIX_INT, .data.integer = 60}};
    pmix_proc_t peer = self;
    peer.rank = rank;
    pmix_value_t *part;
    pmix_status_t status = PMIx_Get(&peer, key, &at_once, 1, &part);
    if (status != PMIX_SUCCESS && !is_on_this_host(&peer))
        status = PMIx_Get(&peer, key, &patiently, 1, &part);
    if (status != PMIX_SUCCESS)
        return explain(cause, UCC_ERR_IO_ERROR, "rank %u may have died or left: PMIx_Get: %s", rank,
                       PMIx_Error_string(status));
    bool fits = part->type == PMIX_BYTE_OBJECT && part->data.bo.size == exchange->length;
    if (fits && exchange->length)
        memcpy((char *)exchange->all + rank * exchange->length, part->data.bo.bytes, exchange->length);
    PMIX_VALUE_RELEASE(part);
    return fits ? UCC_OK : explain(cause, UCC_ERR_INVALID_PARAM, "rank %u gave another length", rank);
}

static ucc_status_t pmix_test(const struct job_allgather *exchange, struct cause *cause)
{
    if (fence_status == FENCE_PENDING)
        nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    pmix_status_t fence = fence_status;
    if (fence == FENCE_PENDING)
        return watch_for_ended_ranks(cause);
    if (fence != PMIX_SUCCESS)
        return pmix_failure(cause, "a rank may have died or left: PMIx_Fence", fence);
    ucc_status_t status = UCC_OK;
    for (rank_t rank = 0; rank < job_size && status == UCC_OK; rank++)
        status = fetch_part(exchange, rank, cause);
    return status;
}

MODULE_EXPORT const struct launcher tutti_module = {pmix_join, pmix_start, pmix_test};
