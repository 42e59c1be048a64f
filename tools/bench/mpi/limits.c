/* Times what the hardware needs to move data between two cores. MPI only starts and binds the two ranks.
 *
 *   limits IGNORED BYTES,...
 *
 * Its cells:
 *   line    from one core's store to the other's seeing it
 *   across  a memcpy of what the other core has just written
 *   within  a memcpy of what the same core has just written */
#include "../harness/buffers.h"
#include "../harness/timing.h"

#include <mpi.h>
#include <stdatomic.h>

/* The distance to a line's home depends on its address, so each batch tries several. */
enum { LINES = 7, LINE_STRIDE = 4096 + 128, TRIPS = 1000, MOST_COPIES = 111 };
static int rank;

static void *share(size_t bytes, MPI_Win *window)
{
    char *memory;
    MPI_Aint size;
    int unit;
    MPI_Win_allocate_shared(rank ? 0 : bytes + 64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, window);
    MPI_Win_shared_query(*window, 0, &size, &unit, &memory);
    if (rank == 0)
        memset(memory, 0, size);
    MPI_Barrier(MPI_COMM_WORLD);
    return memory + -(size_t)memory % 64;
}

static double time_lines(int batch, void *lines)
{
    double times[LINES];
    for (int line = 0; line < LINES; line++) {
        _Atomic int *turn = (_Atomic int *)((char *)lines + (batch * LINES + line) * LINE_STRIDE);
        double start = now();
        for (int mine = rank; mine < 2 * TRIPS; mine += 2) {
            while (atomic_load_explicit(turn, memory_order_acquire) != mine) {
            }
            atomic_store_explicit(turn, mine + 1, memory_order_release);
        }
        times[line] = (now() - start) / (2 * TRIPS);
    }
    return median(times, LINES);
}

struct block {
    char *from, *to;
    size_t bytes;
    int writer;
};

/* Rank 0 copies. */
static double time_copies(int batch, void *argument)
{
    const struct block *block = argument;
    char *from = block->from, *to = block->to;
    size_t bytes = block->bytes, copies = bytes * MOST_COPIES < 8 << 20 ? MOST_COPIES : 1 + (4 << 20) / bytes;
    double times[MOST_COPIES];
    for (size_t copy = 0; copy < copies; copy++) {
        for (size_t i = 0; rank == block->writer && i < bytes; i++)
            from[i] = (char)(batch + copy + i);
        MPI_Barrier(MPI_COMM_WORLD);
        double start = now();
        if (rank == 0)
            memcpy(to, from, bytes);
        times[copy] = now() - start;
        if (rank == 0 && to[bytes - 1] != (char)(batch + copy + bytes - 1))
            MPI_Abort(MPI_COMM_WORLD, 1);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return median(times, copies);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win window;
    time_batches(rank, "line", 64, BATCHES, time_lines, share(BATCHES * LINES * LINE_STRIDE, &window));
    MPI_Win_free(&window);
    const char *next = argc > 2 ? argv[2] : "";
    for (size_t bytes; next_number(&next, &bytes) && bytes;) {
        size_t stride = (bytes + 4095) / 4096 * 4096;
        char *from = share(2 * stride, &window);
        time_batches(rank, "across", bytes, BATCHES, time_copies, &(struct block){from, from + stride, bytes, 1});
        time_batches(rank, "within", bytes, BATCHES, time_copies, &(struct block){from, from + stride, bytes, 0});
        MPI_Win_free(&window);
    }
    return MPI_Finalize();
}
