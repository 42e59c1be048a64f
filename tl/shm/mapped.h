/* Messages that lie in their sender's heap (tutti_memory_alloc), and that the reader copies or reduces from there.
 *
 * A sender whose request fails cannot wait for its readers. It counts up `withdrawals` before the buffer is the user's
 * again, and a reader looks at that count before and after each piece. If it has changed, the reader reads no more and
 * answers GO for the rest, be that empty. Only a sender whose offer has stood all along sends that, so its last part
 * vouches for the pieces before it, and a withdrawal on one team does not fail another. */
#ifndef TUTTI_TL_SHM_MAPPED_H
#define TUTTI_TL_SHM_MAPPED_H

#include "tl/shm/run.h"

struct mapped_message {
    const char *data; /* NULL unless it is being read */
    uint32_t withdrawals;
};

/* For run_send: whether the readers can take these bytes from our heap, and where. */
bool mapped_find(const struct shm_run *run, rank_t rank, struct buffer from, size_t bytes, enum send_mode mode,
                 struct heap_place *place);

/* Takes up the offer, if there is one and the reader `can_use` it. */
bool mapped_open(struct mapped_message *message, struct shm_channel *channel, const struct ask *ask, bool can_use);

/* With `done` of its `bytes` read: whether to go on. If not, the message is closed, and *reply is to be sent. */
bool mapped_goes_on(struct mapped_message *message, const struct shm_channel *channel, size_t done, size_t bytes,
                    enum cell_kind *reply);

void mapped_forget_peer(struct shm_channel *channel);

#endif
