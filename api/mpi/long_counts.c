/* A receive count that is larger than what is sent is erroneous, but MPIs let it pass. This file has the cases that a
 * rank can see by itself. Tutti forgives others as their messages arrive. */
#include "operation.h"

#include <stdio.h>
#include <stdlib.h>

static void warn(enum kind kind)
{
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&has_warned))
        fprintf(
            stderr,
            "tutti_mpi: a receive count of %s is larger than what is sent. That is erroneous, but it is delivered\n",
            kinds[kind].name);
}

static uint64_t block_bytes(const struct call_side *side, enum type_shape shape, int rank)
{
    return side->counts ? side->counts[rank] : shape == ONE_BLOCK ? side->total : side->total / (uint64_t)side->blocks;
}

/* All ranks go by the counts of an allgatherv, so the sender makes up the difference with zeros. */
static int pad_own_block(struct operation *operation, const struct call *call, uint64_t bytes)
{
    struct call_side *send = &operation->send;
    uint64_t sent = send->total;
    int outcome = side_resize_blocks(send, &call->send, bytes);
    send->total = sent;
    if (!outcome)
        outcome = side_transfer(send, true, ALL_BLOCKS);
    send->total = bytes;
    send->blocks = 0; /* it has been packed */
    return outcome;
}

int forgive_long_counts(struct operation *operation, const struct call *call)
{
    const struct kind_row *row = &kinds[call->kind];
    struct call_side *receive = &operation->receive;
    int rank = operation->communicator->rank;
    if (row->sends == ONE_BLOCK && row->receives == EQUAL_BLOCKS
            ? operation->send.total * (uint64_t)receive->blocks >= receive->total
            : row->sends == row->receives && !receive->counts && operation->send.total >= receive->total)
        return MPI_SUCCESS;
    uint64_t sent = block_bytes(&operation->send, row->sends, rank), room = block_bytes(receive, row->receives, rank);
    if (sent >= room)
        return MPI_SUCCESS;
    warn(call->kind);
    if (call->kind == ALLGATHERV)
        return pad_own_block(operation, call, room);
    if (row->receives == EQUAL_BLOCKS)
        return side_resize_blocks(receive, &call->receive, sent);
    if (receive->counts)
        receive->counts[rank] = sent;
    else
        receive->total = sent;
    return MPI_SUCCESS;
}
