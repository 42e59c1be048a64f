/* What the tests do with a GPU: real_gpu.cu has a real one, and simulated_gpu.c stands in for it and for the module. */
#ifndef TUTTI_TEST_GPU_H
#define TUTTI_TEST_GPU_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Peers can map only the first. */
enum gpu_memory { GPU_PLAIN, GPU_MANAGED, GPU_VIRTUAL, GPU_POOLED, GPU_PINNED };

/* Calls in which CUDA waits for a stream, and lets no other thread use the context meanwhile. */
enum gpu_obstacle { GPU_FREE, GPU_FIRST_LAUNCH, GPU_PAGEABLE_COPY, GPU_FULL_QUEUE, GPU_OBSTACLES };

bool gpu_present(void);
void *gpu_allocate(enum gpu_memory kind, size_t bytes);
void gpu_release(enum gpu_memory kind, void *address);
void gpu_copy(void *to, const void *from, size_t bytes);

void *gpu_stream_create(void);
void gpu_stream_destroy(void *stream);
void gpu_stream_pause(void *stream, const bool *until);
void gpu_stream_fill(void *stream, void *to, int byte, size_t bytes);
void gpu_stream_copy(void *stream, void *to, const void *from, size_t bytes);
void gpu_stream_obstruct(void *stream, enum gpu_obstacle obstacle);
void gpu_stream_synchronize(void *stream);

/* A graph holds what was put on the stream in between. */
void gpu_capture_begin(void *stream);
void *gpu_capture_end(void *stream);
void gpu_graph_launch(void *graph, void *stream);
void gpu_graph_destroy(void *graph);

/* NULL with a real GPU. */
struct gpu_simulation {
    size_t pinned_copies, folds;
    void *(*host_address)(const void *on_device);
};
extern struct gpu_simulation *const gpu_simulation;

/* ucx_spy.c watches what UCX is given. Beside a simulated GPU it can make UCX claim CUDA: on three ranks in four,
 * while they are to differ. */
extern bool ucx_has_cuda, ucx_ranks_differ;
extern size_t ucx_device_sends;

#ifdef __cplusplus
}
#endif
#endif
