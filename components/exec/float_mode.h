/* Runs kernels in the default floating-point mode: to nearest, with subnormals and without traps. */
#ifndef TUTTI_EXEC_FLOAT_MODE_H
#define TUTTI_EXEC_FLOAT_MODE_H

#include "util/base.h"

#include <fenv.h>

struct float_mode {
    bool was_other;
    fenv_t callers;
};

/* fegetenv takes longer than a short reduction, and fegetround does not tell of flushing. */
static ALWAYS_INLINE bool float_mode_is_default(void)
{
#if defined(__x86_64__)
    enum { SSE_CONTROL = 0xffc0, SSE_DEFAULT = 0x1f80, X87_CONTROL = 0x0f3f, X87_DEFAULT = 0x033f };
    uint32_t sse;
    uint16_t x87;
    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(sse), "=m"(x87));
    return (sse & SSE_CONTROL) == SSE_DEFAULT && (x87 & X87_CONTROL) == X87_DEFAULT;
#elif defined(__aarch64__)
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return !control;
#else
    return false;
#endif
}

/* The arithmetic must be behind a call, or the compiler could move it past these two. */
static ALWAYS_INLINE void float_mode_enter(struct float_mode *mode)
{
    if (unlikely(mode->was_other = !float_mode_is_default())) {
        fegetenv(&mode->callers);
        fesetenv(FE_DFL_ENV);
    }
}

static ALWAYS_INLINE void float_mode_leave(const struct float_mode *mode)
{
    if (unlikely(mode->was_other))
        fesetenv(&mode->callers);
}

#endif
