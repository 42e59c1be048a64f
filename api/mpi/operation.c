/* Turns an MPI call into a Tutti request. */
#include "offload.h"

enum { REDUCES = 1, ROOT_SENDS = 2, ROOT_RECEIVES = 4, SCATTERS_SUM = 8 };

static const struct collective {
    ucc_coll_type_t type;
    enum type_shape sends, receives;
    unsigned traits;
} collectives[KINDS] = {
    [BARRIER] = {UCC_COLL_TYPE_BARRIER},
    [BCAST] = {UCC_COLL_TYPE_BCAST, ONE_BLOCK, ONE_BLOCK, ROOT_SENDS},
    [ALLREDUCE] = {UCC_COLL_TYPE_ALLREDUCE, ONE_BLOCK, ONE_BLOCK, REDUCES},
    [REDUCE] = {UCC_COLL_TYPE_REDUCE, ONE_BLOCK, ONE_BLOCK, REDUCES | ROOT_RECEIVES},
    [REDUCE_SCATTER_BLOCK] = {UCC_COLL_TYPE_REDUCE_SCATTER, EQUAL_BLOCKS, ONE_BLOCK, REDUCES | SCATTERS_SUM},
    [REDUCE_SCATTER] = {UCC_COLL_TYPE_REDUCE_SCATTERV, VARYING_BLOCKS, ONE_BLOCK, REDUCES | SCATTERS_SUM},
    [ALLGATHER] = {UCC_COLL_TYPE_ALLGATHER, ONE_BLOCK, EQUAL_BLOCKS},
    [ALLGATHERV] = {UCC_COLL_TYPE_ALLGATHERV, ONE_BLOCK, VARYING_BLOCKS},
    [ALLTOALL] = {UCC_COLL_TYPE_ALLTOALL, EQUAL_BLOCKS, EQUAL_BLOCKS},
    [ALLTOALLV] = {UCC_COLL_TYPE_ALLTOALLV, VARYING_BLOCKS, VARYING_BLOCKS},
    [GATHER] = {UCC_COLL_TYPE_GATHER, ONE_BLOCK, EQUAL_BLOCKS, ROOT_RECEIVES},
    [GATHERV] = {UCC_COLL_TYPE_GATHERV, ONE_BLOCK, VARYING_BLOCKS, ROOT_RECEIVES},
    [SCATTER] = {UCC_COLL_TYPE_SCATTER, EQUAL_BLOCKS, ONE_BLOCK, ROOT_SENDS},
    [SCATTERV] = {UCC_COLL_TYPE_SCATTERV, VARYING_BLOCKS, ONE_BLOCK, ROOT_SENDS},
};

/* Describes the sides that count on this rank. Returns through `flags` whether Tutti is to work in place. */
static int describe_sides(struct operation *operation, const struct call *call, uint64_t *flags)
{
    const struct collective *collective = &collectives[call->kind];
    int rank = operation->communicator->rank, ranks = operation->communicator->size;
    bool is_root = rank == call->root, must_copy = false;
    enum type_shape sends = collective->traits & ROOT_SENDS && !is_root ? NO_BLOCK : collective->sends;
    enum type_shape receives = collective->traits & ROOT_RECEIVES && !is_root ? NO_BLOCK : collective->receives;
    struct data send = call->send, receive = call->receive;
    if (call->root < 0 || call->root >= ranks || (call->kind == REDUCE_SCATTER && !send.counts))
        return PASS_INVALID;
    if (call->kind == REDUCE_SCATTER)
        receive.count = count_at(send.counts, call->wide, rank);

    if (collective->traits & ROOT_SENDS) {
        if (is_root && (call->kind == BCAST || receive.buffer == MPI_IN_PLACE)) {
            receives = NO_BLOCK;
            *flags |= call->kind == BCAST ? 0 : UCC_COLL_ARGS_FLAG_IN_PLACE;
        }
    } else if (send.buffer == MPI_IN_PLACE && collective->traits & SCATTERS_SUM) {
        send.buffer = receive.buffer; /* MPI wants the result where the first block of the input is */
        must_copy = true;
    } else if (send.buffer == MPI_IN_PLACE && receives != NO_BLOCK) {
        operation->block_in_place = sends == receives ? ALL_BLOCKS : rank;
        sends = NO_BLOCK;
        *flags |= UCC_COLL_ARGS_FLAG_IN_PLACE;
    }
    int outcome = side_describe(&operation->send, &send, sends, call->wide, ranks, must_copy);
    return outcome ? outcome : side_describe(&operation->receive, &receive, receives, call->wide, ranks, false);
}

static ucc_coll_buffer_info_t whole(const struct call_side *side, ucc_datatype_t element)
{
    return (ucc_coll_buffer_info_t){side->address, side->total, element, UCC_MEMORY_TYPE_UNKNOWN};
}

static ucc_coll_buffer_info_v_t by_blocks(const struct call_side *side, const struct call_side *blocks,
                                          ucc_datatype_t element)
{
    return (ucc_coll_buffer_info_v_t){side->address, blocks->counts, blocks->offsets, element, UCC_MEMORY_TYPE_UNKNOWN};
}

static void describe_buffers(const struct operation *operation, enum kind kind, ucc_datatype_t element,
                             ucc_coll_args_t *args)
{
    const struct call_side *send = &operation->send, *receive = &operation->receive;
    if (send->counts && kind != REDUCE_SCATTER)
        args->src.info_v = by_blocks(send, send, element);
    else
        args->src.info = whole(kind == BCAST && receive->total ? receive : send, element);
    if (receive->counts || kind == REDUCE_SCATTER)
        args->dst.info_v = by_blocks(receive, receive->counts ? receive : send, element);
    else
        args->dst.info = whole(receive, element);
}

int operation_init(struct operation *operation, const struct call *call, const ucc_coll_callback_t *on_end)
{
    const struct collective *collective = &collectives[call->kind];
    struct mpi_reduction reduction = {UCC_OP_SUM, UCC_DT_UINT8, 1};
    int outcome = collective->traits & REDUCES ? datatype_reduction(call->send.type, call->op, &reduction) : 0;
    if (outcome)
        return outcome;

    ucc_coll_args_t args; /* not cleared: Tutti reads only what the mask and the collective name */
    args.mask = UCC_COLL_ARGS_FIELD_FLAGS;
    args.coll_type = collective->type;
    args.op = reduction.op;
    args.root = (uint64_t)call->root;
    args.flags = UCC_COLL_ARGS_FLAG_COUNT_64BIT | UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT |
                 (on_end ? UCC_COLL_ARGS_HINT_OPTIMIZE_OVERLAP_CPU : UCC_COLL_ARGS_HINT_OPTIMIZE_LATENCY);
    if (on_end && on_end->cb) {
        args.mask |= UCC_COLL_ARGS_FIELD_CB;
        args.cb = *on_end;
    }
    operation->request = NULL;
    operation->block_in_place = NO_BLOCKS;
    side_clear(&operation->send);
    side_clear(&operation->receive);
    operation->send.unit = operation->receive.unit = reduction.element_size;
    outcome = describe_sides(operation, call, &args.flags);
    if (!outcome) {
        describe_buffers(operation, call->kind, reduction.element, &args);
        ucc_status_t status = ucc_collective_init(&args, &operation->request, operation->communicator->team);
        if (status == UCC_OK)
            return MPI_SUCCESS;
        outcome = status == UCC_ERR_NOT_SUPPORTED ? PASS_REFUSED : error_of(status);
    }
    if (outcome == MPI_ERR_NO_MEM)
        communicator_abort(operation->communicator, outcome);
    side_release(&operation->send);
    side_release(&operation->receive);
    return outcome;
}

int operation_start(struct operation *operation)
{
    int error = side_transfer(&operation->send, true, ALL_BLOCKS);
    if (!error)
        error = side_transfer(&operation->receive, true, operation->block_in_place);
    if (error)
        return communicator_abort(operation->communicator, error);
    return error_of(ucc_collective_post(operation->request));
}

int operation_finish(struct operation *operation)
{
    ucc_status_t status = ucc_collective_test(operation->request);
    return status == UCC_OK ? side_transfer(&operation->receive, false, ALL_BLOCKS) : error_of(status);
}

void operation_release(struct operation *operation)
{
    ucc_collective_finalize(operation->request);
    side_release(&operation->send);
    side_release(&operation->receive);
}

int conclude(const struct call *call, int outcome)
{
    if (offload.reports)
        report_count(call->kind, outcome);
    if (outcome > 0)
        PMPI_Comm_call_errhandler(call->comm, outcome);
    return outcome;
}

/* Only this thread moves the MPI's messages, so it spins as the MPI would. */
static __attribute__((noinline)) int run_on_messenger(struct operation *operation)
{
    may_call_mpi = true;
    int error = operation_start(operation);
    while (ucc_collective_test(operation->request) == UCC_INPROGRESS)
        tutti_context_advance(offload.context);
    may_call_mpi = false;
    return error;
}

static inline __attribute__((always_inline)) int run(struct communicator *communicator, const struct call *call)
{
    struct operation operation;
    operation.communicator = communicator;
    int outcome = operation_init(&operation, call, NULL);
    if (outcome)
        return outcome;
    outcome = communicator->uses_messenger ? run_on_messenger(&operation) : operation_start(&operation);
    if (ucc_collective_test(operation.request) == UCC_INPROGRESS)
        await_request(operation.request);
    if (!outcome)
        outcome = operation_finish(&operation);
    operation_release(&operation);
    return outcome;
}

int operation_barrier(struct communicator *communicator)
{
    return run(communicator, &(struct call){BARRIER});
}

int run_blocking(const struct call *call)
{
    struct communicator *communicator;
    int outcome = communicator_find(call->comm, true, &communicator);
    return conclude(call, outcome ? outcome : run(communicator, call));
}
