/* Times the copy kernels beside memcpy at the page offsets of both ends, on one core. Takes no arguments. */
#include "../harness/buffers.h"
#include "../harness/timing.h"
#include "exec/calibration.h"
#include "exec/exec.h"

enum { PAGE = 4 * KIB, ROUNDS = 5, BYTES_PER_TIMING = 256 * KIB, LARGEST = 4 * MIB };

static const char *const names[] = {"vector", "prefetching", "string", "streaming", "memcpy"};
static const size_t sizes[] = {(size_t)4 * KIB, (size_t)256 * KIB, LARGEST};
static const size_t from_offsets[] = {0, 1, 16, 32};
/* Of the destination beyond the source, within a page. */
static const size_t leads[] = {0, 1, 8, 16, 32, 48, 64, 128, 256, 448, 512, 768, 1024, 2048, 4032, 4080, 4095};

enum { PLACES = ARRAY_LENGTH(from_offsets) * ARRAY_LENGTH(leads) };

static size_t from_offset(size_t place)
{
    return from_offsets[place / ARRAY_LENGTH(leads)];
}

static size_t to_offset(size_t place)
{
    return (from_offset(place) + leads[place % ARRAY_LENGTH(leads)]) % PAGE;
}

static void copy_by_libc(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
    __asm__ volatile("" : : : "memory");
}

static void print_row(const char *name, copy_function *kernel, char *to, const char *from, size_t bytes)
{
    double rates[PLACES] = {0};
    size_t calls = divide_up(BYTES_PER_TIMING, bytes), worst = 0;
    for (size_t i = 0; i < (size_t)ROUNDS * PLACES; i++) {
        size_t place = i % PLACES;
        double start = now();
        for (size_t call = 0; call < calls; call++)
            kernel(to + to_offset(place), from + from_offset(place), bytes);
        double rate = 1e-3 * (double)(calls * bytes) / (now() - start);
        rates[place] = rate > rates[place] ? rate : rates[place];
    }
    for (size_t place = 0; place < PLACES; place++)
        worst = rates[place] < rates[worst] ? place : worst;
    printf("%-12s%9zu%9.1f%9.1f%7zu%7zu", name, bytes, rates[0], rates[worst], from_offset(worst), to_offset(worst));
    printf("%9.1f\n", median(rates, PLACES));
}

int main(void)
{
    double start = now();
    struct calibration chosen = calibration_get();
    printf("The calibration took %.0f us: at most %u bits, near %s, far %s, memory %s.\n", now() - start,
           chosen.vector_bits, names[chosen.kernels[COPY_NEAR]], names[chosen.kernels[COPY_FAR]],
           names[chosen.kernels[COPY_MEMORY]]);
    char *memory = allocate(2, LARGEST + 2 * PAGE), *from = memory + -(uintptr_t)memory % PAGE;
    printf("GB/s copied with %s\n%-12s%9s%9s%9s%7s%7s%9s\n", exec_variant_name(), "", "bytes", "aligned", "worst",
           "from", "to", "median");
    for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++) {
        for (size_t k = 0; k < ARRAY_LENGTH(names); k++)
            print_row(names[k], k < COPY_KERNELS ? exec_copy_kernels()[k] : copy_by_libc, from + LARGEST + PAGE, from,
                      sizes[i]);
    }
    free(memory);
    return 0;
}
