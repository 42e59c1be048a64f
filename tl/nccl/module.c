/* All calls of NCCL. Its communicators are non-blocking, so that a lost peer holds up no thread of ours. */
#include "tl/nccl/module.h"

#include "util/module.h"
#include "util/thread.h"

#include <nccl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct nccl_comm {
    ncclComm_t handle;
    rank_t rank, size;
    pthread_mutex_t lock; /* keeps the handle */
    atomic_bool is_over;
    bool aborts;
    atomic_uint users;
};

static _Thread_local ncclResult_t last_result;
static atomic_uint closing; /* threads */

static bool succeeded(ncclResult_t result)
{
    bool is_fine = result == ncclSuccess || result == ncclInProgress;
    last_result = is_fine ? last_result : result;
    return is_fine;
}

static const char *last_error(void)
{
    return ncclGetErrorString(last_result);
}

static int type_of(ucc_datatype_t datatype)
{
    switch (datatype) {
    case UCC_DT_INT8: return ncclInt8;
    case UCC_DT_UINT8: return ncclUint8;
    case UCC_DT_INT32: return ncclInt32;
    case UCC_DT_UINT32: return ncclUint32;
    case UCC_DT_INT64: return ncclInt64;
    case UCC_DT_UINT64: return ncclUint64;
    case UCC_DT_FLOAT16: return ncclFloat16;
    case UCC_DT_BFLOAT16: return ncclBfloat16;
    case UCC_DT_FLOAT32: return ncclFloat32;
    case UCC_DT_FLOAT64: return ncclFloat64;
    default: return -1;
    }
}

static int op_of(ucc_reduction_op_t op)
{
    switch (op) {
    case UCC_OP_SUM: return ncclSum;
    case UCC_OP_PROD: return ncclProd;
    case UCC_OP_MAX: return ncclMax;
    case UCC_OP_MIN: return ncclMin;
    case UCC_OP_AVG: return ncclAvg;
    default: return -1;
    }
}

static bool can_reduce(ucc_datatype_t datatype, ucc_reduction_op_t op)
{
    return type_of(datatype) >= 0 && op_of(op) >= 0;
}

static bool make_id(struct nccl_id *id)
{
    static_assert(sizeof *id == sizeof(ncclUniqueId), "an id must fit");
    return succeeded(ncclGetUniqueId((ncclUniqueId *)id));
}

/* NCCL's threads must not outlive CUDA's own exit handlers. */
static void await_closing(void)
{
    enum { PAUSE_US = 10000, MOST_PAUSES = 200 };
    for (int pauses = 0; closing && pauses < MOST_PAUSES; pauses++)
        usleep(PAUSE_US);
}

static struct nccl_comm *start(const struct nccl_id *id, rank_t rank, rank_t size)
{
    static atomic_flag has_handler = ATOMIC_FLAG_INIT;
    struct nccl_comm *comm = malloc(sizeof *comm);
    if (!succeeded(comm ? ncclSuccess : ncclSystemError))
        return NULL;
    *comm = (struct nccl_comm){NULL, rank, size, PTHREAD_MUTEX_INITIALIZER, .users = 1};
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    ncclUniqueId unique;
    memcpy(&unique, id, sizeof unique);
    if (!succeeded(ncclCommInitRankConfig(&comm->handle, (int)size, unique, (int)rank, &config))) {
        free(comm);
        return NULL;
    }
    if (!atomic_flag_test_and_set(&has_handler))
        (void)atexit(await_closing);
    return comm;
}

static bool exchange_blocks(const struct nccl_comm *comm, const struct collective *coll, cudaStream_t stream)
{
    bool is_fine = succeeded(ncclGroupStart());
    for (rank_t peer = 0; is_fine && peer < comm->size; peer++) {
        struct block sent = collective_exchanged(coll, SIDE_SRC, comm->size, comm->rank, peer);
        struct block received = collective_exchanged(coll, SIDE_DST, comm->size, comm->rank, peer);
        char *from = buffer_address(buffer_at(coll->src, sent.offset));
        char *to = buffer_address(buffer_at(coll->dst, received.offset));
        if (peer == comm->rank && from == to)
            continue;
        is_fine =
            (!sent.bytes || succeeded(ncclSend(from, sent.bytes, ncclUint8, (int)peer, comm->handle, stream))) &&
            (!received.bytes || succeeded(ncclRecv(to, received.bytes, ncclUint8, (int)peer, comm->handle, stream)));
    }
    return succeeded(ncclGroupEnd()) && is_fine;
}

static bool call(const struct nccl_comm *comm, const struct collective *coll, ncclDataType_t type, ncclRedOp_t op,
                 cudaStream_t stream)
{
    char *src = buffer_address(coll->src), *dst = buffer_address(coll->dst);
    size_t count = coll->reduction ? coll->bytes / coll->reduction->element_size : coll->bytes;
    int root = (int)coll->root;
    switch (coll->kind) {
    case COLL_ALLREDUCE: return succeeded(ncclAllReduce(src, dst, count, type, op, comm->handle, stream));
    case COLL_REDUCE: return succeeded(ncclReduce(src, dst, count, type, op, root, comm->handle, stream));
    case COLL_REDUCE_SCATTER:
        return succeeded(ncclReduceScatter(src, dst, count / comm->size, type, op, comm->handle, stream));
    case COLL_BCAST: return succeeded(ncclBroadcast(src, dst, count, ncclUint8, root, comm->handle, stream));
    case COLL_ALLGATHER: return succeeded(ncclAllGather(src, dst, count, ncclUint8, comm->handle, stream));
    default: return exchange_blocks(comm, coll, stream);
    }
}

static bool enqueue(struct nccl_comm *comm, const struct collective *coll, ucc_datatype_t datatype,
                    ucc_reduction_op_t op, void *stream)
{
    pthread_mutex_lock(&comm->lock);
    bool is_queued = succeeded(comm->is_over ? ncclRemoteError : ncclSuccess) &&
                     call(comm, coll, (ncclDataType_t)type_of(datatype), (ncclRedOp_t)op_of(op), stream);
    pthread_mutex_unlock(&comm->lock);
    return is_queued;
}

static ucc_status_t test(struct nccl_comm *comm)
{
    ncclResult_t state = ncclRemoteError;
    pthread_mutex_lock(&comm->lock);
    bool is_known = comm->is_over || succeeded(ncclCommGetAsyncError(comm->handle, &state));
    pthread_mutex_unlock(&comm->lock);
    return !is_known || !succeeded(state) ? UCC_ERR_IO_ERROR : state == ncclInProgress ? UCC_INPROGRESS : UCC_OK;
}

static void release(struct nccl_comm *comm)
{
    if (!--comm->users)
        free(comm);
}

/* Either call waits for the device, and for all graphs that hold the communicator to be destroyed. */
static void *close_handle(void *argument)
{
    struct nccl_comm *comm = argument;
    pthread_mutex_lock(&comm->lock);
    pthread_mutex_unlock(&comm->lock);
    (void)(comm->aborts ? ncclCommAbort(comm->handle) : ncclCommDestroy(comm->handle));
    release(comm);
    closing--;
    return NULL;
}

static void begin_closing(struct nccl_comm *comm, bool aborts)
{
    if (atomic_exchange(&comm->is_over, true))
        return;
    comm->aborts = aborts;
    comm->users++;
    closing++;
    if (!thread_start_detached(close_handle, comm))
        close_handle(comm);
}

static void abort_comm(struct nccl_comm *comm)
{
    begin_closing(comm, true);
}

static void end(struct nccl_comm *comm)
{
    begin_closing(comm, false);
    release(comm); // NOLINT(clang-analyzer-unix.Malloc): the caller's own use has kept it
}

MODULE_EXPORT const struct nccl_module tutti_module = {last_error, can_reduce, make_id,    start,
                                                       enqueue,    test,       abort_comm, end};
