/* The table of the NCCL module. The device of a communicator must be current in each call but `end`. */
#ifndef TUTTI_TL_NCCL_MODULE_H
#define TUTTI_TL_NCCL_MODULE_H

#include "collective/collective.h"

struct nccl_id {
    char bytes[128];
};

struct nccl_comm;

struct nccl_module {
    const char *(*last_error)(void);
    bool (*can_reduce)(ucc_datatype_t datatype, ucc_reduction_op_t op);
    bool (*make_id)(struct nccl_id *id);

    /* Neither of the two waits for a peer. Each is over when `test` no longer gives UCC_INPROGRESS. */
    struct nccl_comm *(*start)(const struct nccl_id *id, rank_t rank, rank_t size);
    bool (*enqueue)(struct nccl_comm *comm, const struct collective *coll, ucc_datatype_t datatype,
                    ucc_reduction_op_t op, void *stream);
    ucc_status_t (*test)(struct nccl_comm *comm);

    /* Both return at once, and any thread may call them. An abort frees the streams; `end` follows it too. */
    void (*abort)(struct nccl_comm *comm);
    void (*end)(struct nccl_comm *comm);
};

#endif
