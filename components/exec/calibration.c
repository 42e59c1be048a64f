#include "exec/calibration.h"

#include "exec/variant.h"
#include "util/clock.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

enum { SAMPLE_BYTES = 64 * KIB, PAGE_BYTES = 4 * KIB, END_BYTES = SAMPLE_BYTES + PAGE_BYTES, ROUNDS = 4 };

/* No further round starts after this, under an emulator for example. */
static const double BUDGET_SECONDS = 2e-3;

/* A kernel must be so much faster than the usual one, or noise would decide between equals. */
static const double CLEAR_GAIN = 1.125;

/* Aligned, either end where malloc puts a large block, and odd. */
static const struct {
    size_t to, from;
} offsets[] = {{0, 0}, {16, 0}, {0, 16}, {PAGE_BYTES / 2 + 1, 8}};

static char *sample_new(void)
{
    char *sample = aligned_alloc(PAGE_BYTES, (size_t)2 * END_BYTES);
    return sample ? memset(sample, 0, (size_t)2 * END_BYTES) : NULL;
}

static bool has_clflushopt(void)
{
#ifdef __x86_64__
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ebx & bit_CLFLUSHOPT);
#else
    return false;
#endif
}

/* Pushing it out with other data would take longer than all the rest. */
static void evict(const char *sample, bool unordered)
{
    for (const char *line = sample; line < sample + (size_t)2 * END_BYTES; line += CACHE_LINE) {
#ifdef __x86_64__
        if (unordered)
            __asm__ volatile("clflushopt %0" : : "m"(*line) : "memory");
        else
            __asm__ volatile("clflush %0" : : "m"(*line) : "memory");
#elif defined(__aarch64__)
        __asm__ volatile("dc civac, %0" : : "r"(line) : "memory");
#endif
    }
    (void)unordered;
#ifdef __x86_64__
    __asm__ volatile("mfence" : : : "memory");
#elif defined(__aarch64__)
    __asm__ volatile("dsb ish" : : : "memory");
#endif
}

/* In the cache, half goes in short pieces, where the start of a kernel counts. */
static double time_copy(copy_function *kernel, char *to, const char *from, bool is_cached)
{
    size_t whole = is_cached ? SAMPLE_BYTES / 2 : SAMPLE_BYTES;
    double start = clock_now();
    kernel(to, from, whole);
    for (size_t done = whole; done < SAMPLE_BYTES; done += PAGE_BYTES)
        kernel(to, from, PAGE_BYTES);
    return clock_now() - start;
}

/* Noise only ever adds time, so each offset counts with its best round. The kernels take turns. */
static void time_worst_offsets(copy_function *const *kernels, size_t count, char *sample, bool is_cached, double *worst)
{
    double best[COPY_KERNELS][ARRAY_LENGTH(offsets)], end = clock_now() + BUDGET_SECONDS;
    bool unordered = has_clflushopt();
    for (int round = 0; round < ROUNDS && (round < 2 || clock_now() < end); round++) {
        for (size_t i = 0; i < count * ARRAY_LENGTH(offsets); i++) {
            size_t k = i % count, at = i / count;
            if (!is_cached)
                evict(sample, unordered);
            double time =
                time_copy(kernels[k], sample + offsets[at].to, sample + END_BYTES + offsets[at].from, is_cached);
            best[k][at] = round && best[k][at] < time ? best[k][at] : time;
        }
    }
    for (size_t k = 0; k < count; k++) {
        worst[k] = 0;
        for (size_t at = 0; at < ARRAY_LENGTH(offsets); at++)
            worst[k] = best[k][at] > worst[k] ? best[k][at] : worst[k];
    }
}

static uint8_t fastest(const double *times, uint8_t count, uint8_t usual)
{
    uint8_t best = usual;
    for (uint8_t k = 0; k < count; k++)
        best = times[k] < times[best] ? k : best;
    return times[best] * CLEAR_GAIN < times[usual] ? best : usual;
}

void calibration_choose(copy_function *const *kernels, uint8_t chosen[COPY_REACHES])
{
    double cached[COPY_KERNELS] = {0}, evicted[COPY_KERNELS] = {0};
    char *sample = sample_new();
    if (sample) {
        time_worst_offsets(kernels, COPY_STREAMING, sample, true, cached);
        time_worst_offsets(kernels, COPY_KERNELS, sample, false, evicted);
    }
    free(sample);
    chosen[COPY_NEAR] = fastest(cached, COPY_STREAMING, COPY_VECTOR);
    chosen[COPY_FAR] = fastest(evicted, COPY_STREAMING, COPY_PREFETCHING);
    /* The other kernels have yet to write their lines back, so a tie is a win. */
    chosen[COPY_MEMORY] = evicted[COPY_STREAMING] < evicted[chosen[COPY_FAR]] ? COPY_STREAMING : chosen[COPY_FAR];
}

double calibration_ratio(copy_function *other, copy_function *usual)
{
    double times[2];
    char *sample = sample_new();
    if (!sample)
        return 0;
    time_worst_offsets((copy_function *const[]){other, usual}, 2, sample, false, times);
    free(sample);
    return times[1] > 0 ? times[0] / times[1] : 0;
}

#ifdef __x86_64__
/* The time of some scalar code between sums with this variant, once the core has had time to change its clock. */
static double time_scalar_code_amid(const struct variant *variant)
{
    enum { BURSTS = 24, SUMS = 64, STEPS = 1000 };
    _Alignas(CACHE_LINE) float values[KIB] = {0};
    double best = INFINITY;
    for (int burst = 0; burst < BURSTS; burst++) {
        for (int sum = 0; sum < SUMS; sum++)
            variant->fold[DT_ID(FLOAT32)][UCC_OP_SUM](values, (const void *const[]){values, values}, 2, KIB, 1);
        double start = clock_now();
        uint64_t hash = 0;
        for (unsigned step = 0; step < STEPS; step++) {
            hash = hash_word(hash, step);
            __asm__ volatile("" : "+r"(hash));
        }
        double time = clock_now() - start;
        best = burst >= BURSTS / 2 && time < best ? time : best;
    }
    return best;
}
#endif

/* Some processors slow the whole core down for 512-bit code. Kernels that wait for memory lose by that, and so does
 * the application after them. */
static uint16_t choose_vector_bits(void)
{
#ifdef __x86_64__
    if (variant_up_to(MOST_VECTOR_BITS) == &variant_avx512) {
        double narrow = time_scalar_code_amid(&variant_avx2);
        if (time_scalar_code_amid(&variant_avx512) > narrow * (1 + CLEAR_GAIN) / 2)
            return MOST_VECTOR_BITS / 2;
    }
#endif
    return MOST_VECTOR_BITS;
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct calibration outcome;

struct calibration calibration_get(void)
{
    pthread_mutex_lock(&lock);
    if (!outcome.vector_bits) {
        outcome.vector_bits = choose_vector_bits();
        calibration_choose(variant_up_to(outcome.vector_bits)->copy, outcome.kernels);
    }
    struct calibration result = outcome;
    pthread_mutex_unlock(&lock);
    return result;
}

void calibration_adopt(struct calibration theirs)
{
    pthread_mutex_lock(&lock);
    bool is_new = !outcome.vector_bits;
    for (int reach = 0; reach < COPY_REACHES; reach++)
        is_new &= theirs.kernels[reach] < COPY_KERNELS;
    if (is_new)
        outcome = theirs;
    pthread_mutex_unlock(&lock);
}
