/* Turns an MPI call into a Tutti request. */
#include "operation.h"

#define NEIGHBOR TUTTI_COLL_TYPE_NEIGHBOR_ALLTOALLV

const struct kind_row kinds[KINDS] = {
    [BARRIER] = {"barrier", UCC_COLL_TYPE_BARRIER},
    [BCAST] = {"bcast", UCC_COLL_TYPE_BCAST, ONE_BLOCK, ONE_BLOCK, ROOT_SENDS},
    [ALLREDUCE] = {"allreduce", UCC_COLL_TYPE_ALLREDUCE, ONE_BLOCK, ONE_BLOCK, REDUCES},
    [REDUCE] = {"reduce", UCC_COLL_TYPE_REDUCE, ONE_BLOCK, ONE_BLOCK, REDUCES | ROOT_RECEIVES},
    [REDUCE_SCATTER_BLOCK] = {"reduce_scatter_block", UCC_COLL_TYPE_REDUCE_SCATTER, EQUAL_BLOCKS, ONE_BLOCK,
                              REDUCES | SCATTERS_SUM},
    [REDUCE_SCATTER] = {"reduce_scatter", UCC_COLL_TYPE_REDUCE_SCATTERV, VARYING_BLOCKS, ONE_BLOCK,
                        REDUCES | SCATTERS_SUM},
    [SCAN] = {"scan", TUTTI_COLL_TYPE_SCAN, ONE_BLOCK, ONE_BLOCK, REDUCES},
    [EXSCAN] = {"exscan", TUTTI_COLL_TYPE_EXSCAN, ONE_BLOCK, ONE_BLOCK, REDUCES},
    [ALLGATHER] = {"allgather", UCC_COLL_TYPE_ALLGATHER, ONE_BLOCK, EQUAL_BLOCKS},
    [ALLGATHERV] = {"allgatherv", UCC_COLL_TYPE_ALLGATHERV, ONE_BLOCK, VARYING_BLOCKS},
    [ALLTOALL] = {"alltoall", UCC_COLL_TYPE_ALLTOALL, EQUAL_BLOCKS, EQUAL_BLOCKS},
    [ALLTOALLV] = {"alltoallv", UCC_COLL_TYPE_ALLTOALLV, VARYING_BLOCKS, VARYING_BLOCKS},
    [ALLTOALLW] = {"alltoallw", UCC_COLL_TYPE_ALLTOALLV, TYPED_BLOCKS, TYPED_BLOCKS},
    [GATHER] = {"gather", UCC_COLL_TYPE_GATHER, ONE_BLOCK, EQUAL_BLOCKS, ROOT_RECEIVES},
    [GATHERV] = {"gatherv", UCC_COLL_TYPE_GATHERV, ONE_BLOCK, VARYING_BLOCKS, ROOT_RECEIVES},
    [SCATTER] = {"scatter", UCC_COLL_TYPE_SCATTER, EQUAL_BLOCKS, ONE_BLOCK, ROOT_SENDS},
    [SCATTERV] = {"scatterv", UCC_COLL_TYPE_SCATTERV, VARYING_BLOCKS, ONE_BLOCK, ROOT_SENDS},
    [NEIGHBOR_ALLGATHER] = {"neighbor_allgather", NEIGHBOR, ONE_BLOCK, EQUAL_BLOCKS, AMONG_NEIGHBORS},
    [NEIGHBOR_ALLGATHERV] = {"neighbor_allgatherv", NEIGHBOR, ONE_BLOCK, VARYING_BLOCKS, AMONG_NEIGHBORS},
    [NEIGHBOR_ALLTOALL] = {"neighbor_alltoall", NEIGHBOR, EQUAL_BLOCKS, EQUAL_BLOCKS, AMONG_NEIGHBORS},
    [NEIGHBOR_ALLTOALLV] = {"neighbor_alltoallv", NEIGHBOR, VARYING_BLOCKS, VARYING_BLOCKS, AMONG_NEIGHBORS},
    [NEIGHBOR_ALLTOALLW] = {"neighbor_alltoallw", NEIGHBOR, TYPED_BLOCKS, TYPED_BLOCKS, AMONG_NEIGHBORS},
};

static int describe_edges(struct operation *operation, const struct call *call, const struct mpi_reduction *reduction)
{
    struct communicator *communicator = operation->communicator;
    int outcome = communicator->neighborhood ? MPI_SUCCESS : neighborhood_find(communicator);
    for (int is_source = 0; !outcome && is_source < 2; is_source++) {
        struct side_request request = {is_source ? kinds[call->kind].receives : kinds[call->kind].sends,
                                       communicator->neighborhood->counts[is_source],
                                       communicator->neighborhood->blocks[is_source], call->wide,
                                       call->wide || call->kind == NEIGHBOR_ALLTOALLW};
        outcome = side_describe(is_source ? &operation->receive : &operation->send,
                                is_source ? &call->receive : &call->send, &request, reduction);
    }
    return outcome;
}

/* Describes the sides that count on this rank. Returns through `flags` whether Tutti is to work in place. */
static int describe_sides(struct operation *operation, const struct call *call, const struct mpi_reduction *reduction,
                          uint64_t *flags)
{
    const struct kind_row *row = &kinds[call->kind];
    if (row->traits & AMONG_NEIGHBORS)
        return describe_edges(operation, call, reduction);
    int rank = operation->communicator->rank, ranks = operation->communicator->size;
    bool is_root = rank == call->root;
    struct side_request sends = {row->traits & ROOT_SENDS && !is_root ? NO_BLOCK : row->sends, ranks, NULL, call->wide,
                                 call->wide};
    struct side_request receives = sends;
    receives.shape = row->traits & ROOT_RECEIVES && !is_root ? NO_BLOCK : row->receives;
    struct data send = call->send, receive = call->receive;
    if (call->root < 0 || call->root >= ranks || (call->kind == REDUCE_SCATTER && !send.counts))
        return PASS_INVALID;
    if (call->kind == REDUCE_SCATTER)
        receive.count = count_at(send.counts, call->wide, rank);

    if (row->traits & ROOT_SENDS) {
        if (is_root && (call->kind == BCAST || receive.buffer == MPI_IN_PLACE)) {
            receives.shape = NO_BLOCK;
            *flags |= call->kind == BCAST ? 0 : UCC_COLL_ARGS_FLAG_IN_PLACE;
        }
    } else if (send.buffer == MPI_IN_PLACE && row->traits & SCATTERS_SUM) {
        send.buffer = receive.buffer; /* MPI wants the result where the first block of the input is */
        receives.must_copy = true;
    } else if (send.buffer == MPI_IN_PLACE && receives.shape != NO_BLOCK) {
        operation->block_in_place = sends.shape == receives.shape ? ALL_BLOCKS : rank;
        sends.shape = NO_BLOCK;
        *flags |= UCC_COLL_ARGS_FLAG_IN_PLACE;
    } else if (call->kind == EXSCAN && rank == 0) {
        receive.buffer = send.buffer; /* it gets nothing, and need have no buffer for that */
        operation->block_in_place = ALL_BLOCKS;
        sends.shape = NO_BLOCK;
        *flags |= UCC_COLL_ARGS_FLAG_IN_PLACE;
    }
    int outcome = side_describe(&operation->send, &send, &sends, reduction);
    if (outcome || (outcome = side_describe(&operation->receive, &receive, &receives, reduction)))
        return outcome;
    operation->unpacks = call->kind != EXSCAN || rank > 0;
    return reduction->layout || !sends.shape || !receives.shape ? MPI_SUCCESS : forgive_long_counts(operation, call);
}

static ucc_coll_buffer_info_t whole(const struct call_side *side)
{
    return (ucc_coll_buffer_info_t){side->address, side->total, side->datatype, UCC_MEMORY_TYPE_UNKNOWN};
}

static ucc_coll_buffer_info_v_t by_blocks(const struct call_side *side, const struct call_side *blocks)
{
    return (ucc_coll_buffer_info_v_t){side->address, blocks->counts, blocks->offsets,
                                      side->datatypes ? (uintptr_t)side->datatypes : side->datatype,
                                      UCC_MEMORY_TYPE_UNKNOWN};
}

static int describe_buffers(struct operation *operation, enum kind kind, ucc_coll_args_t *args)
{
    struct call_side *send = &operation->send, *receive = &operation->receive;
    if (send->datatypes || receive->datatypes) {
        args->flags |= TUTTI_COLL_ARGS_FLAG_DATATYPE_PER_BLOCK;
        if (side_list_datatypes(send) || side_list_datatypes(receive))
            return MPI_ERR_NO_MEM;
    }
    if (send->counts && kind != REDUCE_SCATTER)
        args->src.info_v = by_blocks(send, send);
    else
        args->src.info = whole(kind == BCAST && receive->total ? receive : send);
    if (receive->counts || kind == REDUCE_SCATTER)
        args->dst.info_v = by_blocks(receive, receive->counts ? receive : send);
    else
        args->dst.info = whole(receive);
    return MPI_SUCCESS;
}

/* MPI allows a user's function to run only inside the program's own calls, and a request has none that we could count
 * on. */
static int find_reduction(struct operation *operation, const struct call *call, bool blocks,
                          struct mpi_reduction *reduction)
{
    int outcome = datatype_reduction(call->send.type, call->op, reduction);
    if (outcome || !reduction->calls_mpi)
        return outcome;
    operation->calls_mpi = true;
    return blocks ? applied_op_prepare(operation->communicator, call->send.type, call->op, reduction) : PASS_OPERATION;
}

int operation_init(struct operation *operation, const struct call *call, const ucc_coll_callback_t *on_end)
{
    const struct kind_row *row = &kinds[call->kind];
    struct mpi_reduction reduction = {UCC_OP_SUM, UCC_DT_UINT8, .element_size = 1};
    operation->calls_mpi = false;
    int outcome = row->traits & REDUCES ? find_reduction(operation, call, !on_end, &reduction) : 0;

    ucc_coll_args_t args; /* not cleared: Tutti reads only what the mask and the collective name */
    args.mask = UCC_COLL_ARGS_FIELD_FLAGS;
    args.coll_type = row->type;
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
    operation->unpacks = true;
    side_clear(&operation->send, &reduction);
    side_clear(&operation->receive, &reduction);
    if (!outcome && !(outcome = describe_sides(operation, call, &reduction, &args.flags)) &&
        !(outcome = describe_buffers(operation, call->kind, &args))) {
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
    int error = operation->send.packed ? side_transfer(&operation->send, true, ALL_BLOCKS) : MPI_SUCCESS;
    if (!error && operation->receive.packed)
        error = side_transfer(&operation->receive, true, operation->block_in_place);
    if (error)
        return communicator_abort(operation->communicator, error);
    return error_of(ucc_collective_post(operation->request));
}

int operation_finish(struct operation *operation)
{
    ucc_status_t status = ucc_collective_test(operation->request);
    if (status != UCC_OK)
        return communicator_error(operation->communicator, status);
    return operation->receive.packed && operation->unpacks ? side_transfer(&operation->receive, false, ALL_BLOCKS)
                                                           : MPI_SUCCESS;
}

void operation_release(struct operation *operation)
{
    ucc_collective_finalize(operation->request);
    side_release(&operation->send);
    side_release(&operation->receive);
}

int conclude(const struct call *call, int outcome)
{
    if (outcome < 0)
        reproducible_note_passed(call, outcome);
    if (outcome < 0 && offload.reports)
        report_passed(outcome);
    if (outcome > 0)
        PMPI_Comm_call_errhandler(call->comm, outcome);
    return outcome;
}

static inline __attribute__((always_inline)) int start_and_wait(struct operation *operation)
{
    int error = operation_start(operation);
    if (ucc_collective_test(operation->request) == UCC_INPROGRESS)
        await_request(operation->communicator, operation->request);
    return error;
}

/* Where only this thread may apply the operation, or move the MPI's messages. */
static __attribute__((noinline)) int run_on_this_thread(struct operation *operation)
{
    ucc_context_h context = operation->communicator->home->context;
    if (operation->calls_mpi)
        tutti_context_hold_progress_thread(context, true);
    may_call_mpi = operation->communicator->uses_messenger;
    int error = start_and_wait(operation);
    may_call_mpi = false;
    if (operation->calls_mpi)
        tutti_context_hold_progress_thread(context, false);
    return error;
}

static inline __attribute__((always_inline)) int run(struct communicator *communicator, const struct call *call,
                                                     bool reports)
{
    double start = reports ? seconds_of(CLOCK_MONOTONIC) : 0;
    struct operation operation;
    operation.communicator = communicator;
    int outcome = operation_init(&operation, call, NULL);
    if (outcome)
        return outcome;
    outcome = communicator->uses_messenger || operation.calls_mpi ? run_on_this_thread(&operation)
                                                                  : start_and_wait(&operation);
    if (!outcome)
        outcome = operation_finish(&operation);
    if (reports)
        report_offloaded(&operation, call, start);
    operation_release(&operation);
    return outcome;
}

int operation_barrier(struct communicator *communicator)
{
    return run(communicator, &(struct call){BARRIER}, false);
}

int run_blocking(const struct call *call)
{
    struct communicator *communicator;
    int outcome =
        offload.left_kinds >> call->kind & 1 ? PASS_AS_ASKED : communicator_find(call->comm, true, &communicator);
    if (!outcome && ask_if_revoked && communicator_is_revoked(communicator))
        outcome = communicator_error(communicator, UCC_ERR_NO_RESOURCE);
    if (!outcome)
        outcome = run(communicator, call, offload.reports);
    return outcome ? conclude(call, outcome) : MPI_SUCCESS;
}
