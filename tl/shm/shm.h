/* The state of the shared-memory transport on one rank. */
#ifndef TUTTI_TL_SHM_SHM_H
#define TUTTI_TL_SHM_SHM_H

#include "collective/match.h"
#include "health/leftover.h"
#include "team/tl.h"
#include "tl/shm/beacon.h"
#include "tl/shm/channel.h"
#include "tl/shm/chunks.h"
#include "tl/shm/streaming.h"
#include "util/pool.h"

enum { SHM_MOST_RANKS = 1024 };
_Static_assert(sizeof(struct knocks) * 8 >= SHM_MOST_RANKS, "every rank needs a bit");

enum single_copy { SINGLE_COPY_AUTO, SINGLE_COPY_ALWAYS, SINGLE_COPY_NEVER };

enum eviction_mode { EVICTION_AUTO, EVICTION_ALWAYS, EVICTION_NEVER };

struct shm_settings {
    unsigned single_copy, streaming, eviction;
    uint64_t chunk_bytes, eager_bytes, mapped_bytes, credit_bytes, pool_chunks;
};

extern const struct setting_table shm_setting_table;
extern const struct link shm_link;
extern struct component tl_shm;

/* What the direct path makes of the rings. */
enum direct { DIRECT_DONE, DIRECT_WAIT, DIRECT_DIVERT };

struct shm {
    /* The one small collective that has sent everything and reads its rings by itself: see direct.h. */
    struct task *parked;
    enum direct (*resume)(struct shm *shm, struct task *task);
    rank_t parked_step;     /* how many answers it has taken */
    unsigned parked_looks;  /* at its ring, in one call of progress */
    unsigned awaited_tries; /* before it is parked, if its caller waits anyway */
    size_t direct_bytes;    /* the longest message of the direct path */
    size_t inline_bytes;    /* the most that one message in a ring holds */

    struct list active;      /* channels that are awaited or blocked */
    struct list ready;       /* flows that can go on */
    struct list ripe;        /* runs whose flows have all ended */
    unsigned polls_to_sweep; /* 0 asks for a look at every ring */
    double next_full_sweep;  /* on a large host */
    struct knocks *knocks;

    struct fabric *fabric;
    struct pool *pool;
    struct match_table readers; /* flows that wait for data */
    struct match_table writers; /* flows that wait for their reader's word */
    struct match_table early;   /* messages that came before their flows */

    struct chunks chunks;
    uint32_t pool_chunks; /* that any pool of this host may have */
    uint32_t window_chunks;
    struct list starved;      /* flows that wait for a chunk */
    unsigned starved_polls;   /* since a chunk last came free */
    size_t eager_bytes;       /* the most that is sent before its reader has posted */
    size_t pull_from_bytes;   /* from which a reader copies straight out of the sender; SIZE_MAX for never */
    size_t mapped_from_bytes; /* from which it reads the sender's heap */
    size_t pull_piece_bytes;  /* that is pulled at a time to be reduced */
    struct streaming streaming;
    bool pairs_pass_chunks; /* each peer can count on spares, and has a core */
    bool pull_is_quick;     /* see sizes.h */
    bool can_pull, always_pulls;
    int pull_error; /* why not, unless that is by a setting */

    size_t mapped_whole_bytes[2]; /* the least collective whose messages are mapped, by favours_copy */
    enum eviction_mode eviction;

    /* A reader fetches this word after the data. It changes whenever an offer is withdrawn, and no other process
     * has it at this address, so a match shows that the bytes were the offered ones. */
    _Atomic uint64_t guard;

    rank_t host_ranks, host_rank;
    struct shm_channel *channels; /* by rank within the host */
    bool *usable_hosts;
    char *segment;
    size_t segment_bytes;
    int file; /* the segment, and behind it the notices that were spilled */
    struct beacon beacon;
    bool has_barriers; /* all ranks of the host allow them: see doorbell.h */
    struct shm_setup *setup;
};

/* The way to one member of a group. */
struct route {
    struct shm_channel *channel;
    uint64_t token_to, token_from;
    rank_t rank;
};

static inline struct shm *shm_of(const struct fabric *fabric)
{
    return fabric->tl_state[tl_shm.id];
}

static inline struct route shm_route(const struct shm *shm, const struct group *group, rank_t rank)
{
    return (struct route){&shm->channels[group_site(group, rank)->host_rank], group_token_to(group, rank),
                          group_token_from(group, rank), rank};
}

/* For a group that the shortcut serves. */
struct shm_group {
    struct shm *shm;
    const struct route *others, *others_end; /* from the next member on; they end at the caller's own */
    const void **inputs;                     /* room for the operands of a reduction */
    struct route routes[];                   /* by rank, twice over, so that no range wraps */
};

/* Fails the task and gives NULL when memory is short. */
struct shm_group *shm_group_create(struct task *task);

static inline struct shm_group *shm_group_of(struct task *task)
{
    struct shm_group *group = task->group->state[tl_shm.id];
    return likely(group) ? group : shm_group_create(task);
}

/* In setup.c, for struct tl. */
void shm_greet(struct fabric *fabric, void *greeting);
ucc_status_t shm_connect(struct fabric *fabric, struct exchange *exchange);
void shm_disconnect(struct shm *shm);

/* Copies from a peer's memory what it has offered. False if that failed, or the offer was withdrawn meanwhile. */
bool shm_pull(const struct shm_channel *channel, void *to, uint64_t address, size_t bytes, uint64_t guard);

/* 0 if the peer's guard word can be read and has this value; else an errno. */
int pull_probe(const struct shm_channel *channel, uint64_t guard);

#endif
