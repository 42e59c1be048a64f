/* Times collectives on strided data. Every call sends freshly written values, and its result is checked.
 *
 *   bench_views [BYTES,...] [RUN,...]
 *
 * BYTES is one rank's payload. It lies in runs of RUN bytes with gaps as long, or for RUN 0 in a column-major matrix.
 * A cell is named collective/RUN, and a batch is one call: the slowest rank's time. */
#include "views.h"

#include "../harness/buffers.h"
#include "../harness/timing.h"

enum { WARM_UP = 2, FEWEST_CALLS = 4, MOST_CALLS = 20, BYTES_TO_TIME = 20 << 20, MATRIX_COLUMNS = 512 };
enum { PAGE = 4096, LARGEST = 1 << 30 };
enum kind { BCAST, ALLGATHER, ALLREDUCE, ALLREDUCE_BY_HAND, KINDS };

static const char *const names[KINDS] = {"bcast", "allgather", "allreduce", "by_hand"};
static int rank, size;
static struct shape shape;
static double *source, *result, *packed;

static inline void copy_columns(double *view, size_t columns, size_t column_step, bool packing)
{
    const size_t rows = shape.rows, row_step = shape.row_step;
    double *restrict plain = packed;
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = 0; column < columns; column++) {
            if (packing)
                plain[row * columns + column] = view[row * row_step + column * column_step];
            else
                view[row * row_step + column * column_step] = plain[row * columns + column];
        }
    }
}

/* The loops of a program that knows its own layout when it is compiled. */
static inline void copy_by_hand(double *view, bool packing)
{
    if (shape.columns == 1)
        copy_columns(view, 1, 1, packing);
    else if (shape.columns == 8)
        copy_columns(view, 8, 1, packing);
    else if (shape.column_step == 1)
        copy_columns(view, shape.columns, 1, packing);
    else
        copy_columns(view, shape.columns, shape.column_step, packing);
}

static void call(enum kind kind, int root)
{
    switch (kind) {
    case BCAST: library_bcast(source, root); break;
    case ALLGATHER: library_allgather(source, result); break;
    case ALLREDUCE: library_allreduce(source, result); break;
    default:
        copy_by_hand(source, true);
        library_allreduce_plain(packed, shape.rows * shape.columns);
        copy_by_hand(result, false);
    }
}

/* Each rank wrote its number plus the salt plus the place in memory. A step that is prime meets every piece. */
static void expect(const double *view, int base, int terms, enum kind kind)
{
    for (size_t i = 0; i < shape.rows * shape.columns; i += 61) {
        size_t place = i / shape.columns * shape.row_step + i % shape.columns * shape.column_step;
        if (view[place] != (double)(base + terms * place))
            errx(1, "wrong result: %s, element %zu, rank %d", names[kind], i, rank);
    }
}

static double time_call(int number, void *argument)
{
    enum kind kind = *(enum kind *)argument;
    int root = number % size;
    static int salt;
    salt++;
    for (int place = 0, end = (int)shape.pitch; place < end; place++)
        source[place] = rank + salt + place;
    library_max(0);
    double start = now();
    call(kind, root);
    double slowest = library_max(now() - start);
    if (kind == BCAST)
        expect(source, root + salt, 1, kind);
    else if (kind != ALLGATHER)
        expect(result, size * (size - 1) / 2 + size * salt, size, kind);
    for (int peer = 0; kind == ALLGATHER && peer < size; peer++)
        expect(result + peer * shape.pitch, peer + salt, 1, kind);
    return slowest;
}

static void measure(size_t bytes, size_t run)
{
    size_t columns = run ? run / sizeof(double) : MATRIX_COLUMNS, rows = bytes / sizeof(double) / columns;
    shape = run ? (struct shape){rows, columns, 2 * columns, 1, 2 * columns * rows}
                : (struct shape){rows, columns, 1, rows, columns * rows};
    library_use_shape(&shape);
    size_t calls = BYTES_TO_TIME / bytes;
    calls = calls < FEWEST_CALLS ? FEWEST_CALLS : calls > MOST_CALLS ? MOST_CALLS : calls;
    for (enum kind kind = 0; kind < KINDS; kind++) {
        if (kind == ALLREDUCE && !library_allreduce)
            continue;
        char name[64];
        snprintf(name, sizeof name, "%s/%zu", names[kind], run);
        for (int i = 0; i < WARM_UP; i++)
            time_call(i, &kind);
        time_batches(rank, name, bytes, (int)calls, time_call, &kind);
    }
}

static _Noreturn void usage(void)
{
    fputs("usage: bench_views [BYTES,...] [RUN,...]\n"
          "BYTES is a multiple of 4096, up to 1 GiB. RUN is a multiple of 8, up to BYTES; 0 means column-major.\n",
          stderr);
    exit(2);
}

int main(int argc, char **argv)
{
    const char *sizes = argc > 1 ? argv[1] : "1048576,16777216", *all_runs = argc > 2 ? argv[2] : "8,64,4096,0";
    library_start(&rank, &size);
    for (size_t bytes = 0, run = 0; *sizes;) {
        if (!next_number(&sizes, &bytes) || !bytes || bytes % PAGE || bytes > LARGEST)
            usage();
        double *memory = aligned_alloc(PAGE, bytes * (3 + 2 * size));
        if (!memory)
            err(1, "buffers");
        packed = memory;
        source = packed + bytes / sizeof(double);
        result = source + 2 * bytes / sizeof(double);
        for (const char *runs = all_runs; *runs;) {
            if (!next_number(&runs, &run) || run % sizeof(double) || run > bytes)
                usage();
            measure(bytes, run);
        }
        free(memory);
    }
    library_stop();
    return 0;
}
