#include "tl/shm/streaming.h"

#include "util/clock.h"

#include <stdatomic.h>

enum {
    TRIAL_BYTES = 8 * KIB, /* long beside one wait for memory */
    COPIES_PER_TRIAL = 32,
    MOST_VOTES = 3, /* so one disturbed trial changes nothing */
};

static double finish(copy_function *kernel, char *to, const char *from)
{
    kernel(to, from, TRIAL_BYTES);
    atomic_thread_fence(memory_order_seq_cst);
    return clock_now();
}

static void hold_trial(struct streaming *self, copy_function *cached, copy_function *streaming, char *to,
                       const char *from)
{
    /* Only the stores are on trial. */
    for (size_t offset = 0; offset < (size_t)2 * TRIAL_BYTES; offset += CACHE_LINE)
        (void)((const volatile char *)from)[offset];
    atomic_thread_fence(memory_order_seq_cst);
    /* In this order, since the other kernel may prefetch past its end. */
    double start = clock_now(), middle = finish(streaming, to, from);
    double end = finish(cached, to + TRIAL_BYTES, from + TRIAL_BYTES);
    /* What is streamed costs its reader more too, if partly while the sender goes on. */
    if (end - middle > 1.5 * (middle - start))
        self->votes += self->votes < MOST_VOTES;
    else
        self->votes -= self->votes > 0;
    self->copies_to_trial = self->votes % MOST_VOTES ? 0 : COPIES_PER_TRIAL;
}

void streaming_copy(struct streaming *self, copy_function *cached, copy_function *streaming, char *to, const char *from,
                    size_t bytes)
{
    if (self->mode != STREAMING_AUTO || bytes < (size_t)2 * TRIAL_BYTES) {
        (self->mode == STREAMING_ALWAYS ? streaming : cached)(to, from, bytes);
        return;
    }
    bool tries = !self->copies_to_trial--;
    size_t rest = tries ? bytes - (size_t)2 * TRIAL_BYTES : bytes;
    if (tries)
        hold_trial(self, cached, streaming, to + rest, from + rest);
    (self->votes > MOST_VOTES / 2 ? streaming : cached)(to, from, rest);
}
