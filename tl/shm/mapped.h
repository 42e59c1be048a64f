/* Messages that lie in their sender's heap (tutti_memory_alloc), and that the reader copies or reduces from there.
 *
 * A sender whose request fails cannot wait for its readers. It counts up `withdrawals` before the buffer is the user's
 * again, and a reader looks at that count before and after each piece. If it has changed, the reader reads no more and
 * answers GO for the rest, be that empty. Only a sender whose offer has stood all along sends that, so its last part
 * vouches for the pieces before it, and a withdrawal on one team does not fail another. */
#ifndef TUTTI_TL_SHM_MAPPED_H
#define TUTTI_TL_SHM_MAPPED_H

#include "tl/shm/receive.h"

struct mapped_message {
    const char *data;             /* NULL unless it is being read */
    size_t piece_bytes, reported; /* to the sender, by CELL_READ */
    uint32_t withdrawals;
};

/* For run_send: whether the readers can take these bytes from our heap, and where. */
bool mapped_find(const struct shm_run *run, rank_t rank, struct buffer from, size_t bytes, enum send_mode mode,
                 struct heap_place *place);

/* NULL if that part of the peer's heap cannot be mapped. */
const char *mapped_address(struct shm_channel *channel, const struct heap_place *place, size_t bytes);

/* Takes up the offer, if there is one and the reader `can_use` it. */
bool mapped_open(const struct shm *shm, struct mapped_message *message, struct shm_channel *channel,
                 const struct ask *ask, bool can_use);

/* With `done` bytes read: whether to read another piece. If not, the message is closed, and *reply is to be sent. */
bool mapped_goes_on(struct shm *shm, struct mapped_message *message, struct inlet *inlet, size_t done,
                    enum cell_kind *reply);

void mapped_forget_peer(struct shm_channel *channel);

#endif
