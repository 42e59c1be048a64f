#include "exec/variant.h"

#include <string.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

const struct variant *_Atomic variant_for_short = &variant_generic, *_Atomic variant_for_long = &variant_generic;
struct copy_policy copy_policy = {.far_bytes = SIZE_MAX, .memory_bytes = SIZE_MAX};

static bool always(void)
{
    return true;
}

#ifdef __x86_64__
/* A hypervisor takes microseconds for each cpuid. */
static bool has_f16c;

static bool has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && has_f16c;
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

const struct variant *variant_up_to(unsigned bits)
{
    const struct choice *choice = choices;
    while (choice->for_long != &variant_generic && (choice->for_long->bits > bits || !choice->supported()))
        choice++;
    return choice->for_long;
}

void variant_use(const struct variant *variant)
{
    const struct choice *choice = choices;
    while (choice->for_long != variant)
        choice++;
    variant_for_short = choice->for_short;
    variant_for_long = variant;
}

bool exec_select_variant(const char *name)
{
    for (const struct choice *choice = choices; choice < choices + ARRAY_LENGTH(choices); choice++) {
        if (strcmp(name, choice->for_long->name) == 0 && choice->supported()) {
            variant_use(choice->for_long);
            for (int reach = 0; reach < COPY_REACHES; reach++)
                copy_policy.kernels[reach] = choice->for_long->copy[COPY_VECTOR];
            return true;
        }
    }
    return false;
}

/* Until exec_configure knows better. */
__attribute__((constructor)) static void select_widest_variant(void)
{
#ifdef __x86_64__
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    __builtin_cpu_init();
    __cpuid(1, eax, ebx, ecx, edx);
    has_f16c = ecx & bit_F16C;
#endif
    exec_select_variant(variant_up_to(MOST_VECTOR_BITS)->name);
}

const char *exec_variant_name(void)
{
    return variant_for_long->name;
}

bool exec_needs_rank_order(const struct reduction *reduction)
{
    if (!reduction || reduction->pair || reduction->commutes)
        return false;
    for (size_t i = 0; i < UCC_DT_PREDEFINED_LAST; i++)
        if (exec_reductions[i][UCC_OP_AVG] == reduction)
            return false;
    return true;
}

copy_function *const *exec_copy_kernels(void)
{
    return variant_for_long->copy;
}

void copy_longer(void *to, const void *from, size_t bytes)
{
    copy_policy.kernels[copy_reach_of(bytes)](to, from, bytes);
}
