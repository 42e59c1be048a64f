/* Launches in the current context. */
#ifndef TUTTI_CUDA_KERNELS_H
#define TUTTI_CUDA_KERNELS_H

#include "cuda/module.h"

#include <cuda.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A batch as its kernel reads it. */
struct batch_args {
    struct device_batch batch;
    size_t head, vectors;
};

enum { EXCHANGE_THREADS = 512, MAILBOX_HEADER_BYTES = 32 * 1024 };

/* The start of a mailbox. Each block of a kernel meets only the blocks of its own number, and has two sets of places,
 * used in turn: a peer may be one step ahead, and no more. */
struct mailbox_header {
    uint64_t flags[MAILBOX_BLOCKS][2][DEVICE_MOST_RANKS]; /* by writer: the number of a step, and the signature */
    uint32_t steps[MAILBOX_BLOCKS];                       /* taken so far, so that a graph can be replayed */
    uint32_t is_busy, has_failed;
    uint32_t blocks_finished; /* outside graphs */
};

struct exchange_args {
    struct device_exchange exchange;
    char *mailboxes[DEVICE_MOST_RANKS];
    struct device_watch *watch;
    unsigned rank, size;
    size_t place_bytes;      /* what one block writes to one rank in one step */
    size_t span;             /* of each part, that one block moves in all */
    size_t first, end;       /* within that: the bytes of this launch */
    bool writes, reads;      /* with both, it spins in between */
    bool is_one_gpu, counts; /* the second: in `blocks_finished` */
};

CUresult kernels_exchange(CUstream stream, const struct exchange_args *args, unsigned blocks);

/* CUDA would load each kernel at its first launch, and that may wait for a stream that we hold. */
CUresult kernels_load(void);

bool kernels_can_fold(ucc_datatype_t datatype, ucc_reduction_op_t op);
CUresult kernels_fold(CUstream stream, const struct device_fold *fold);
CUresult kernels_copy(CUstream stream, const struct device_copy *copy);

/* The kernel reads the arguments only when it runs, by way of `fetched` on the device. */
CUresult kernels_batch(CUstream stream, const struct device_semaphore *semaphore, const struct batch_args *pinned,
                       CUdeviceptr fetched);
void kernels_prepare(struct batch_args *args, const struct device_batch *batch);

#ifdef __cplusplus
}
#endif
#endif
