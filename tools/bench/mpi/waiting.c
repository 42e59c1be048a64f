/* waiting late SECONDS: the share of a core that a wait for a late rank takes.
 * waiting traffic BYTES: the time of a synchronous send to a rank that has long been in a barrier.
 * waiting window BYTES: the same for a lock, a put and an unlock.
 * waiting busy: the mean time of an 8-byte allreduce, with a busy process on the cores of rank 0. */
#include "../harness/lateness.h"

#include <mpi.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static double sum(double mine)
{
    double all = 0;
    MPI_Allreduce(&mine, &all, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return all;
}

static void meet(void *size)
{
    if (sum(1) != *(int *)size)
        MPI_Abort(MPI_COMM_WORLD, 1);
}

/* Many time slices long, so that the busy process's share counts. */
static void time_calls(int rank)
{
    const double microseconds = 1e6;
    meet(&(int){2});
    double start = now();
    long calls = 1;
    while (!sum(rank == 0 && now() - start > microseconds))
        calls++;
    print_figure(rank, "busy", sizeof(double), (now() - start) / (double)calls);
}

static void time_beside_busy_process(int rank)
{
    pid_t busy = rank ? -1 : fork();
    if (busy == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (;;)
            __asm__ volatile("");
    }
    if (rank == 0 && busy < 0)
        err(1, "fork");
    time_calls(rank);
    if (busy > 0 && (kill(busy, SIGKILL) || waitpid(busy, NULL, 0) != busy))
        err(1, "the busy process");
}

static void time_traffic(int rank, int bytes)
{
    enum { MESSAGES = 500, LATENESS_US = 300000 };
    MPI_Request requests[MESSAGES];
    char *buffers = calloc(MESSAGES, (size_t)bytes);
    if (!buffers)
        err(1, "calloc");
    memset(buffers, 1, (size_t)MESSAGES * bytes);
    for (int i = 0; rank == 1 && i < MESSAGES; i++)
        MPI_Irecv(buffers + (size_t)i * bytes, bytes, MPI_BYTE, 0, i, MPI_COMM_WORLD, &requests[i]);
    usleep(rank ? 0 : LATENESS_US);
    double start = now();
    for (int i = 0; rank == 0 && i < MESSAGES; i++)
        MPI_Ssend(buffers, bytes, MPI_BYTE, 1, i, MPI_COMM_WORLD);
    print_figure(rank, "traffic", (size_t)bytes, (now() - start) / MESSAGES);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Waitall(rank ? MESSAGES : 0, requests, MPI_STATUSES_IGNORE);
    free(buffers);
}

static void time_window(int rank, int bytes)
{
    enum { PUTS = 500, LATENESS_US = 300000 };
    MPI_Win window;
    char *buffer = calloc(2, (size_t)bytes);
    if (!buffer)
        err(1, "calloc");
    MPI_Win_create(buffer, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    usleep(rank ? 0 : LATENESS_US);
    double start = now();
    for (int i = 0; rank == 0 && i < PUTS; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
        MPI_Put(memset(buffer + bytes, i, (size_t)bytes), bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, window);
        MPI_Win_unlock(1, window);
    }
    print_figure(rank, "window", (size_t)bytes, (now() - start) / PUTS);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_free(&window);
    free(buffer);
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc == 3 && !strcmp(argv[1], "late"))
        time_lateness(rank, (unsigned)strtoul(argv[2], NULL, 10), meet, &size);
    else if (argc == 3 && !strcmp(argv[1], "traffic") && size == 2)
        time_traffic(rank, (int)strtol(argv[2], NULL, 10));
    else if (argc == 3 && !strcmp(argv[1], "window") && size == 2)
        time_window(rank, (int)strtol(argv[2], NULL, 10));
    else if (argc == 2 && !strcmp(argv[1], "busy") && size == 2)
        time_beside_busy_process(rank);
    else
        errx(2, "usage: waiting late SECONDS, or on two ranks: waiting traffic|window BYTES, waiting busy");
    return MPI_Finalize();
}
