#include "exec/exec_settings.h"

#include "exec/calibration.h"
#include "exec/variant.h"

static const char *const bits_names[] = {"auto", "128", "256", "512", NULL};
static const char *const kernel_names[] = {"auto", "vector", "prefetching", "string", "streaming", NULL};

#define MEMBER(name) offsetof(struct exec_settings, name)

static const struct setting table[] = {
    {"VECTOR_BITS", "auto",
     "The widest vectors that the kernels use, of those that the processor has. auto: the widest that do not lower its "
     "clock.",
     SETTING_CHOICE, MEMBER(vector_bits), .names = bits_names},
    {"COPY_NEAR", "auto", "The kernel that copies messages below COPY_FAR_BYTES. auto: the fastest in a calibration.",
     SETTING_CHOICE, MEMBER(kernels[COPY_NEAR]), .names = kernel_names},
    {"COPY_FAR", "auto", "The same from COPY_FAR_BYTES on.", SETTING_CHOICE, MEMBER(kernels[COPY_FAR]),
     .names = kernel_names},
    {"COPY_MEMORY", "auto", "The same from COPY_MEMORY_BYTES on.", SETTING_CHOICE, MEMBER(kernels[COPY_MEMORY]),
     .names = kernel_names},
    {"COPY_FAR_BYTES", "auto", "From which a message is taken to lie beyond L2. auto: twice L2.", SETTING_BYTES,
     MEMBER(far_bytes)},
    {"COPY_MEMORY_BYTES", "auto",
     "From which a message is taken to lie in main memory. auto: half of L2 and the rank's share of L3.", SETTING_BYTES,
     MEMBER(memory_bytes)},
    {NULL},
};

const struct setting_table exec_setting_table = {NULL, "", sizeof(struct exec_settings), table};

void exec_configure(const struct exec_settings *settings, const struct topo *topo, rank_t l3_ranks)
{
    struct calibration measured = calibration_get();
    const struct variant *variant =
        variant_up_to(settings->vector_bits ? 64U << settings->vector_bits : measured.vector_bits);
    variant_use(variant);
    for (int reach = 0; reach < COPY_REACHES; reach++) {
        unsigned forced = settings->kernels[reach];
        copy_policy.kernels[reach] = variant->copy[forced ? forced - 1 : measured.kernels[reach]];
    }
    /* A cache keeps some of a buffer that is a little too long for it, and nothing of one that is twice as long. */
    size_t far_bytes = 2 * topo->l2_bytes;
    /* A destination stays in the caches only if its source fits beside it. */
    size_t memory_bytes = max_size(far_bytes, (topo->l2_bytes + topo->l3_bytes / l3_ranks) / 2);
    copy_policy.far_bytes = settings->far_bytes == SETTING_AUTO ? far_bytes : settings->far_bytes;
    copy_policy.memory_bytes = settings->memory_bytes == SETTING_AUTO ? memory_bytes : settings->memory_bytes;
}

const char *exec_copy_name(enum copy_reach reach)
{
    int kernel = 0;
    while (kernel + 1 < COPY_KERNELS && exec_copy_kernels()[kernel] != copy_policy.kernels[reach])
        kernel++;
    return kernel_names[1 + kernel];
}
