/* The requests of non-blocking and persistent calls. They are made once and reused, with their handles. */
#include "offload.h"

#include <stdlib.h>
#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

struct entry {
    struct request request; /* first, so that a request is its entry */
    bool in_use;
    struct entry *next; /* among the unused */
    UT_hash_handle hh;
};

static struct entry *by_handle, *unused;
static atomic_long held;

bool requests_exist(void)
{
    return atomic_load_explicit(&held, memory_order_relaxed) != 0;
}

static struct request *find(MPI_Request handle)
{
    struct entry *entry = NULL;
    if (!requests_exist())
        return NULL;
    lock_tables();
    HASH_FIND(hh, by_handle, &handle, sizeof handle, entry);
    unlock_tables();
    return entry ? &entry->request : NULL;
}

struct request *request_find_active(MPI_Request handle)
{
    struct request *request = find(handle);
    return request && request->active ? request : NULL;
}

static struct entry *make_entry(void)
{
    struct entry *entry = malloc(sizeof *entry);
    if (!entry || PMPI_Recv_init(NULL, 0, MPI_BYTE, 0, 0, offload.own_world, &entry->request.handle) != MPI_SUCCESS) {
        free(entry);
        return NULL;
    }
    entry->in_use = entry->request.active = false;
    lock_tables();
    HASH_ADD(hh, by_handle, request.handle, sizeof(MPI_Request), entry);
    unlock_tables();
    if (entry->hh.tbl)
        return entry;
    PMPI_Request_free(&entry->request.handle);
    free(entry);
    return NULL;
}

static struct entry *take_entry(void)
{
    lock_tables();
    struct entry *entry = unused;
    if (entry)
        LL_DELETE(unused, entry);
    unlock_tables();
    return entry ? entry : make_entry();
}

static void return_entry(struct entry *entry)
{
    lock_tables();
    LL_PREPEND(unused, entry);
    unlock_tables();
}

static void release(struct request *request)
{
    struct entry *entry = (struct entry *)request;
    operation_release(&request->operation);
    communicator_release(request->operation.communicator);
    entry->in_use = request->active = false;
    held--;
    return_entry(entry);
}

static int raise_error(const struct request *request, int error)
{
    MPI_Comm comm = request->operation.communicator->comm;
    if (error)
        PMPI_Comm_call_errhandler(comm == MPI_COMM_NULL ? MPI_COMM_WORLD : comm, error);
    return error;
}

/* The program may block in the MPI from now on, so a thread must move the collective. */
static int start(struct request *request)
{
    static atomic_bool has_thread;
    int error = has_thread ? MPI_SUCCESS : error_of(tutti_context_start_progress_thread(offload.context));
    if (error)
        return error;
    if (!has_thread)
        has_thread = true;
    error = operation_start(&request->operation);
    request->active = !error;
    request->finished = false;
    return error;
}

static int create(const struct call *call, bool persistent, struct request **result)
{
    struct communicator *communicator;
    int outcome = communicator_find(call->comm, persistent, &communicator);
    if (outcome)
        return outcome;
    struct entry *entry = take_entry();
    if (!entry) {
        tutti_team_abort(communicator->team); /* as in operation_init */
        return MPI_ERR_NO_MEM;
    }
    struct request *request = *result = &entry->request;
    request->operation.communicator = communicator;
    request->persistent = persistent;
    uint64_t flags = persistent ? UCC_COLL_ARGS_FLAG_PERSISTENT : UCC_COLL_ARGS_HINT_OPTIMIZE_OVERLAP_CPU;
    if ((outcome = operation_init(&request->operation, call, flags))) {
        return_entry(entry);
        return outcome;
    }
    communicator->holders++;
    entry->in_use = true;
    held++;
    if ((outcome = side_hold_type(&request->operation.send)) ||
        (outcome = side_hold_type(&request->operation.receive)) || (!persistent && (outcome = start(request))))
        release(request);
    return outcome;
}

int run_with_request(const struct call *call, bool persistent, MPI_Request *handle)
{
    struct request *request;
    int outcome = handle ? create(call, persistent, &request) : PASS_INVALID;
    if (!outcome)
        *handle = request->handle;
    return conclude(call, outcome);
}

bool request_test(struct request *request)
{
    if (!request->finished && ucc_collective_test(request->operation.request) != UCC_INPROGRESS) {
        request->error = operation_finish(&request->operation);
        request->finished = true;
    }
    return request->finished;
}

int request_retire(struct request *request, MPI_Request *handle)
{
    int error = raise_error(request, request->error);
    request->active = false;
    if (!request->persistent) {
        release(request);
        *handle = MPI_REQUEST_NULL;
    }
    return error;
}

void requests_stop(void)
{
    struct entry *entry = by_handle, *next;
    HASH_CLEAR(hh, by_handle);
    for (; entry; entry = next) {
        next = entry->hh.next;
        if (entry->in_use && ucc_collective_test(entry->request.operation.request) == UCC_INPROGRESS)
            continue; /* the program's mistake; Tutti may still use its buffers */
        if (entry->in_use)
            release(&entry->request);
        unused = NULL;
        PMPI_Request_free(&entry->request.handle);
        free(entry);
    }
}

int MPI_Start(MPI_Request *request)
{
    struct request *ours = request ? find(*request) : NULL;
    if (!ours)
        return PMPI_Start(request);
    return raise_error(ours, ours->active || !ours->persistent ? MPI_ERR_REQUEST : start(ours));
}

int MPI_Startall(int count, MPI_Request array_of_requests[])
{
    if (!requests_exist() || count < 0 || !array_of_requests)
        return PMPI_Startall(count, array_of_requests);
    int error = MPI_SUCCESS;
    for (int i = 0; !error && i < count; i++)
        error = MPI_Start(&array_of_requests[i]);
    return error;
}

int MPI_Request_free(MPI_Request *request)
{
    struct request *ours = request ? find(*request) : NULL;
    if (!ours)
        return PMPI_Request_free(request);
    if (ours->active || !ours->persistent) /* MPI forbids it for a collective */
        return raise_error(ours, MPI_ERR_REQUEST);
    release(ours);
    *request = MPI_REQUEST_NULL;
    return MPI_SUCCESS;
}
