/* Incoming data, between the rings and the flows that take it. */
#ifndef TUTTI_TL_SHM_RECEIVE_H
#define TUTTI_TL_SHM_RECEIVE_H

#include "tl/shm/run.h"

/* Some data, or an ASK. */
struct message_part {
    const char *data;
    size_t bytes;
    uint32_t chunk; /* which is held until the part is released; or NO_CHUNK */
    bool is_last, is_ask;
    uint8_t use; /* enum chunk_use */
};

/* A part that outlives its cell: in shm->early, or in a merge. Data that lay in the ring follows it. */
struct kept_part {
    struct match_entry entry;
    struct message_part part;
    size_t copied_bytes;
};

struct inlet;

struct inlet_ops {
    /* Takes over the part's chunk. The part has been checked, and `received` counts it. */
    void (*take)(struct shm *shm, struct inlet *inlet, const struct message_part *part);
    void (*asked)(struct shm *shm, struct inlet *inlet, const struct ask *ask);
};

/* Where one peer's data for one flow comes in. */
struct inlet {
    struct claim claim;
    const struct inlet_ops *ops;
    size_t bytes, received;
};

/* Hands it what has come early, and files it for the rest. Its flow may have ended when this returns. */
void inlet_open(struct shm *shm, struct inlet *inlet);
void inlet_reply(struct shm *shm, struct inlet *inlet, enum cell_kind kind, struct go go);

/* Room for `bytes` of data that the caller fills in. NULL when memory is short. */
struct kept_part *kept_part_new(struct shm *shm, size_t bytes);
struct kept_part *keep_part(struct shm *shm, const struct message_part *part);
void kept_part_release(struct shm *shm, struct shm_channel *channel, struct kept_part *kept);
void part_release(struct shm *shm, struct shm_channel *channel, const struct message_part *part);

/* For a CELL_CHUNK. False if its note makes no sense. */
bool part_in_chunk(const struct shm *shm, const struct shm_channel *channel, const struct cell *cell,
                   struct message_part *part);

/* Reads the oldest message of a channel. False if there is none, or no memory to move it aside. */
bool read_message(struct shm *shm, struct shm_channel *channel);

/* Drops the early messages of teams that have ended, or all of them. */
void drop_early(struct shm *shm, bool all);

#endif
