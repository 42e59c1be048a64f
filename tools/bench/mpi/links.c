/* Runs a large MPI allreduce or bcast on freshly written floats, and reads each host's link counters around it.
 *
 *   mpi_links allreduce|bcast BYTES CALLS DEVICE
 *
 * Prints "result SECONDS SENT RECEIVED" for each call: the slowest rank's time, and the most bytes that any host
 * sent and received. One earlier call opens the connections. A wrong result aborts. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, size;

static _Noreturn void fail(const char *why)
{
    fprintf(stderr, "mpi_links: %s\n", why);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

static double counter(const char *device, const char *name)
{
    char text[256];
    snprintf(text, sizeof text, "/sys/class/net/%s/statistics/%s", device, name);
    FILE *file = fopen(text, "r");
    if (!file || !fgets(text, sizeof text, file))
        fail("cannot read the link's counters");
    fclose(file);
    return strtod(text, NULL);
}

static int ramp(int i)
{
    return i % 65521;
}

static void call(int is_bcast, float *in, float *out, int count, int salt, const char *device)
{
    int root = (size - 1 + salt) % size;
    for (int i = 0; i < count; i++)
        in[i] = (float)(rank + salt + ramp(i));

    MPI_Barrier(MPI_COMM_WORLD);
    double sent = counter(device, "tx_bytes"), received = counter(device, "rx_bytes");
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    if (is_bcast)
        MPI_Bcast(in, count, MPI_FLOAT, root, MPI_COMM_WORLD);
    else
        MPI_Allreduce(in, out, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    double seconds = MPI_Wtime() - start;
    MPI_Barrier(MPI_COMM_WORLD);
    double mine[] = {seconds, counter(device, "tx_bytes") - sent, counter(device, "rx_bytes") - received}, most[3];
    MPI_Allreduce(mine, most, 3, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);

    for (int i = 0; i < count; i++) {
        int expected = is_bcast ? root + salt + ramp(i) : size * (size - 1) / 2 + size * (salt + ramp(i));
        if ((is_bcast ? in : out)[i] != (float)expected)
            fail("wrong result");
    }
    if (rank == 0 && salt)
        printf("result %.6f %.0f %.0f\n", most[0], most[1], most[2]);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc != 5)
        fail("usage: mpi_links allreduce|bcast BYTES CALLS DEVICE");
    int count = (int)(strtoul(argv[2], NULL, 10) / sizeof(float)), calls = (int)strtol(argv[3], NULL, 10);
    float *in = calloc(count, sizeof *in), *out = calloc(count, sizeof *out);
    if (!in || !out)
        fail("out of memory");
    for (int salt = 0; salt <= calls; salt++)
        call(strcmp(argv[1], "bcast") == 0, in, out, count, salt, argv[4]);
    free(in);
    free(out);
    return MPI_Finalize();
}
