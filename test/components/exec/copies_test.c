/* The copy kernels of every variant beside a loop of bytes, and the calibration that chooses among them. */
#include "exec/calibration.h"
#include "exec/exec.h"
#include "exec/exec_settings.h"
#include "util/clock.h"

#include <stdio.h>

enum { PAGE = 4 * KIB, LONGEST = 3 * PAGE, GUARD = 4 * CACHE_LINE, POISON = 0xff };

static unsigned failures;

#define EXPECT(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))

static void fail(const char *what, int line)
{
    if (failures++ < 20)
        printf("FAILED line %d, %s: %s\n", line, exec_variant_name(), what);
}

static _Alignas(PAGE) uint8_t source[PAGE + LONGEST], target[3 * PAGE + LONGEST];

static bool copies_exactly(copy_function *kernel, size_t to_offset, size_t from_offset, size_t bytes)
{
    uint8_t *to = target + PAGE + to_offset, *from = source + from_offset, wrong = 0;
    memset(to - GUARD, POISON, GUARD + bytes + GUARD);
    kernel(to, from, bytes);
    for (size_t i = 0; i < bytes; i++)
        wrong |= to[i] ^ from[i];
    for (size_t i = 0; i < GUARD; i++)
        wrong |= (*(to - 1 - i) ^ POISON) | (to[bytes + i] ^ POISON);
    return !wrong;
}

static void check_kernel(copy_function *kernel)
{
    for (size_t to = 0; to < CACHE_LINE; to++) {
        for (size_t from = 0; from < CACHE_LINE; from++)
            EXPECT(copies_exactly(kernel, to, from, 600 + (to + 3 * from) % 128));
        /* In both directions of the loop. */
        for (size_t bytes = 0; bytes <= 400; bytes++)
            EXPECT(copies_exactly(kernel, to + bytes % 2 * CACHE_LINE, 100, bytes) &&
                   copies_exactly(kernel, to + CACHE_LINE, 1, bytes));
    }
    for (size_t to = 0; to < PAGE; to++)
        EXPECT(copies_exactly(kernel, to, to % 7 * 9, to % 64 ? 1100 : LONGEST - to));
}

static void copy_in_line(void *to, const void *from, size_t bytes)
{
    copy_bytes(to, from, bytes);
}

/* These stand-ins copy nothing, so the slow ones are far slower than any noise. */
static void quick(void *to, const void *from, size_t bytes)
{
    (void)to, (void)from, (void)bytes;
}

static void slow(void *to, const void *from, size_t bytes)
{
    (void)to, (void)from;
    for (double end = clock_now() + (double)bytes * 1e-9; clock_now() < end;)
        continue;
}

static void slow_when_aliased(void *to, const void *from, size_t bytes)
{
    size_t lead = ((uintptr_t)to - (uintptr_t)from) % PAGE;
    if (lead && lead < CACHE_LINE)
        slow(to, from, 4 * bytes);
}

static void check_calibration(void)
{
    uint8_t chosen[COPY_REACHES];
    for (int kernel = 0; kernel < COPY_KERNELS; kernel++) {
        copy_function *kernels[COPY_KERNELS];
        for (int other = 0; other < COPY_KERNELS; other++)
            kernels[other] = other == kernel ? slow : quick;
        calibration_choose(kernels, chosen);
        EXPECT(!memchr(chosen, kernel, sizeof chosen));

        for (int other = 0; other < COPY_KERNELS; other++)
            kernels[other] = other == kernel ? slow_when_aliased : slow;
        calibration_choose(kernels, chosen);
        EXPECT(!memchr(chosen, kernel, sizeof chosen));

        kernels[kernel] = quick;
        calibration_choose(kernels, chosen);
        EXPECT(chosen[COPY_MEMORY] == kernel);
        /* What stays in a cache is never streamed. */
        EXPECT((chosen[COPY_NEAR] == kernel) == (kernel != COPY_STREAMING));
        EXPECT((chosen[COPY_FAR] == kernel) == (kernel != COPY_STREAMING));
    }
    EXPECT(calibration_ratio(slow, quick) > 2 && calibration_ratio(quick, slow) < 1);
}

static bool uses(const char *near, const char *far, const char *memory)
{
    return !strcmp(exec_copy_name(COPY_NEAR), near) && !strcmp(exec_copy_name(COPY_FAR), far) &&
           !strcmp(exec_copy_name(COPY_MEMORY), memory);
}

static void check_settings(void)
{
    const struct topo topo = {.l2_bytes = MIB, .l3_bytes = (size_t)28 * MIB};
    struct exec_settings settings = {.far_bytes = SETTING_AUTO, .memory_bytes = SETTING_AUTO};
    calibration_adopt((struct calibration){128, {COPY_VECTOR, COPY_KERNELS, COPY_VECTOR}});
    calibration_adopt((struct calibration){128, {COPY_STRING, COPY_VECTOR, COPY_PREFETCHING}});
    calibration_adopt((struct calibration){512, {COPY_VECTOR, COPY_VECTOR, COPY_VECTOR}});
    exec_configure(&settings, &topo, 4);
    EXPECT(uses("string", "vector", "prefetching") && strncmp(exec_variant_name(), "avx", 3) != 0);
    EXPECT(copy_reach_of((size_t)2 * MIB - 1) == COPY_NEAR && copy_reach_of((size_t)2 * MIB) == COPY_FAR);
    EXPECT(copy_reach_of((size_t)4 * MIB - 1) == COPY_FAR && copy_reach_of((size_t)4 * MIB) == COPY_MEMORY);

    settings = (struct exec_settings){0, {1 + COPY_STREAMING, 0, 1 + COPY_STRING}, 1000, 2000};
    exec_configure(&settings, &topo, 4);
    EXPECT(uses("streaming", "vector", "string"));
    EXPECT(copy_reach_of(999) == COPY_NEAR && copy_reach_of(1000) == COPY_FAR && copy_reach_of(2000) == COPY_MEMORY);
}

int main(void)
{
    for (size_t i = 0; i < sizeof source; i++)
        source[i] = (uint8_t)(hash_word(1, i) % POISON);
    static const char *const variants[] = {"avx512", "avx2", "neon", "generic"};
    for (size_t v = 0; v < ARRAY_LENGTH(variants); v++) {
        for (int kernel = 0; kernel < COPY_KERNELS && exec_select_variant(variants[v]); kernel++)
            check_kernel(exec_copy_kernels()[kernel]);
    }
    check_calibration();
    check_settings();
    check_kernel(copy_in_line);
    printf("%u failures\n", failures);
    return failures != 0;
}
