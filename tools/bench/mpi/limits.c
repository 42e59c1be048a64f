/* Times what the hardware needs to move data between two cores. MPI only starts and binds the two ranks.
 *
 *   mpi_limits IGNORED BYTES,...
 *
 * Prints "limit bytes microseconds", as mpi_latency does:
 *   line    from one core's store to the other's seeing it
 *   across  a memcpy of what the other core has just written
 *   within  a memcpy of what the same core has just written */
#include "../harness/timing.h"

#include <mpi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* The distance to a line's home depends on its address, so many are tried. */
enum { LINES = 63, LINE_STRIDE = 4096 + 128, TRIPS = 1000, MOST_COPIES = 1001 };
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

static void time_line(void)
{
    MPI_Win window;
    char *lines = share(LINES * LINE_STRIDE, &window);
    double times[LINES];
    for (int line = 0; line < LINES; line++) {
        _Atomic int *turn = (_Atomic int *)(lines + line * LINE_STRIDE);
        double start = now();
        for (int mine = rank; mine < 2 * TRIPS; mine += 2) {
            while (atomic_load_explicit(turn, memory_order_acquire) != mine) {
            }
            atomic_store_explicit(turn, mine + 1, memory_order_release);
        }
        times[line] = (now() - start) / (2 * TRIPS);
    }
    if (rank == 0)
        printf("line 64 %.4f\n", median(times, LINES));
    MPI_Win_free(&window);
}

/* Rank 0 copies. */
static void time_copy(size_t bytes, int writer)
{
    MPI_Win window;
    size_t stride = (bytes + 4095) / 4096 * 4096;
    char *from = share(2 * stride, &window), *to = from + stride;
    size_t copies = bytes * MOST_COPIES < 64 << 20 ? MOST_COPIES : 9 + (32 << 20) / bytes;
    double times[MOST_COPIES];
    for (size_t copy = 0; copy < copies; copy++) {
        for (size_t i = 0; rank == writer && i < bytes; i++)
            from[i] = (char)(copy + i);
        MPI_Barrier(MPI_COMM_WORLD);
        double start = now();
        if (rank == 0)
            memcpy(to, from, bytes);
        times[copy] = now() - start;
        if (rank == 0 && to[bytes - 1] != (char)(copy + bytes - 1))
            MPI_Abort(MPI_COMM_WORLD, 1);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (rank == 0)
        printf("%s %zu %.4f\n", writer ? "across" : "within", bytes, median(times, copies));
    MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    time_line();
    char *next = argc > 2 ? argv[2] : "";
    for (long bytes; (bytes = strtol(next, &next, 10)) > 0; next += *next == ',') {
        time_copy(bytes, 1);
        time_copy(bytes, 0);
    }
    return MPI_Finalize();
}
