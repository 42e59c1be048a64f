#include "tl/shm/doorbell.h"

#include "util/log.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A fence waits for about one line, and a barrier interrupts every core that runs a rank. */
enum { FENCES_PER_BARRIER = 256 };

bool doorbell_allow_barriers(void)
{
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED, 0, 0) == 0)
        return true;
    log_message(LOG_DIAG, "membarrier: %s; the first sleep of a rank on this host is a short nap", strerror(errno));
    return false;
}

bool doorbell_arm(struct doorbell_word *own, const struct beacon *beacon, enum doorbell_state state, bool has_barriers)
{
    beacon_forget_wake(beacon);
    bool peers_fence = atomic_exchange(&own->state, state) != DOORBELL_OFF;
    atomic_thread_fence(memory_order_seq_cst);
    return peers_fence || (has_barriers && syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 0) == 0);
}

void doorbell_ring_if_armed(struct doorbell *doorbell, enum doorbell_state news)
{
    atomic_thread_fence(memory_order_seq_cst);
    _Atomic uint32_t *word = &doorbell->word->state;
    uint32_t state = atomic_load_explicit(word, memory_order_relaxed);
    /* Of all peers, only one makes the system call. Where this fails, the rank has been woken or is looking again. */
    if (state >= news && atomic_compare_exchange_strong(word, &state, DOORBELL_FENCE)) {
        doorbell->vain_fences = 0;
        beacon_wake(doorbell->own_beacon, doorbell->beacon);
    } else if (state == DOORBELL_FENCE && ++doorbell->vain_fences == FENCES_PER_BARRIER) {
        doorbell->vain_fences = 0;
        atomic_compare_exchange_strong(word, &state, DOORBELL_OFF);
    }
}
