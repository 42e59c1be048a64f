#include "exec/variant.h"

#include <string.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

const struct variant *variant_for_short = &variant_generic, *variant_for_long = &variant_generic;
void (*exec_copy_far)(void *to, const void *from, size_t bytes);
void (*exec_copy_streaming)(void *to, const void *from, size_t bytes);
bool exec_streaming_pays = true;

static bool always(void)
{
    return true;
}

#ifdef __x86_64__
static bool has_avx2(void)
{
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    __builtin_cpu_init();
    __cpuid(1, eax, ebx, ecx, edx);
    return __builtin_cpu_supports("avx2") && (ecx & bit_F16C);
}

static bool has_avx512(void)
{
    return has_avx2() && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
}
#endif

/* The best comes first. */
static const struct choice {
    const struct variant *for_long, *for_short;
    bool (*supported)(void);
} choices[] = {
#ifdef __x86_64__
    {&variant_avx512, &variant_avx2, has_avx512},
    {&variant_avx2, &variant_avx2, has_avx2},
#elif defined(__aarch64__)
    {&variant_neon, &variant_neon, always},
#endif
    {&variant_generic, &variant_generic, always},
};

bool exec_select_variant(const char *name)
{
    for (const struct choice *choice = choices; choice < choices + ARRAY_LENGTH(choices); choice++) {
        if (strcmp(name, choice->for_long->name) == 0 && choice->supported()) {
            variant_for_short = choice->for_short;
            variant_for_long = choice->for_long;
            exec_copy_far = choice->for_long->copy_far;
            exec_copy_streaming = choice->for_long->copy_streaming;
            return true;
        }
    }
    return false;
}

__attribute__((constructor)) static void select_best_variant(void)
{
    const struct choice *choice = choices;
#ifdef __x86_64__
    /* The first processors with AVX-512, those without VBMI, slow the whole core down for it. Kernels that wait for
     * memory lose a quarter by that, and so does the application after them. One of their cores also streams
     * more slowly than it stores through the cache. */
    if (has_avx512() && !__builtin_cpu_supports("avx512vbmi")) {
        choice++;
        exec_streaming_pays = false;
    }
#endif
    while (!exec_select_variant(choice->for_long->name))
        choice++;
}

const char *exec_variant_name(void)
{
    return variant_for_long->name;
}

bool exec_needs_rank_order(const struct reduction *reduction)
{
    if (!reduction || reduction->pair)
        return false;
    for (size_t i = 0; i < UCC_DT_PREDEFINED_LAST; i++)
        if (exec_reductions[i][UCC_OP_AVG] == reduction)
            return false;
    return true;
}
