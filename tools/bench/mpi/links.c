/* Runs a large MPI allreduce or bcast on freshly written floats, and reads each host's link counters around it.
 *
 *   links allreduce|bcast BYTES CALLS DEVICE
 *
 * Prints for each call the slowest rank's "microseconds", and the most bytes that any host "sent" and "received". One
 * earlier call opens the connections. A wrong result ends the job. */
#include "../harness/buffers.h"
#include "../harness/timing.h"

#include <mpi.h>

static int rank, size;

static double counter(const char *device, const char *name)
{
    char text[256];
    snprintf(text, sizeof text, "/sys/class/net/%s/statistics/%s", device, name);
    FILE *file = fopen(text, "r");
    if (!file || !fgets(text, sizeof text, file))
        errx(1, "cannot read the link's counters");
    fclose(file);
    return strtod(text, NULL);
}

static void call(int is_bcast, float *in, float *out, int count, int salt, const char *device)
{
    int root = (size - 1 + salt) % size;
    fill(in, count, rank + salt);

    MPI_Barrier(MPI_COMM_WORLD);
    double sent = counter(device, "tx_bytes"), received = counter(device, "rx_bytes");
    MPI_Barrier(MPI_COMM_WORLD);
    double start = now();
    if (is_bcast)
        MPI_Bcast(in, count, MPI_FLOAT, root, MPI_COMM_WORLD);
    else
        MPI_Allreduce(in, out, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    double time = now() - start;
    MPI_Barrier(MPI_COMM_WORLD);
    double mine[] = {time, counter(device, "tx_bytes") - sent, counter(device, "rx_bytes") - received}, most[3];
    MPI_Allreduce(mine, most, 3, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);

    if (is_bcast ? !is_sum(in, count, root + salt, 1, 1)
                 : !is_sum(out, count, size * (size - 1) / 2 + size * salt, size, 1))
        errx(1, "wrong result");
    static const char *const names[] = {"microseconds", "sent", "received"};
    for (int i = 0; salt && i < 3; i++)
        print_figure(rank, names[i], count * sizeof *in, most[i]);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc != 5)
        errx(1, "usage: links allreduce|bcast BYTES CALLS DEVICE");
    int count = (int)(strtoul(argv[2], NULL, 10) / sizeof(float)), calls = (int)strtol(argv[3], NULL, 10);
    float *in = allocate(count, sizeof *in), *out = allocate(count, sizeof *out);
    for (int salt = 0; salt <= calls; salt++)
        call(strcmp(argv[1], "bcast") == 0, in, out, count, salt, argv[4]);
    free(in);
    free(out);
    return MPI_Finalize();
}
