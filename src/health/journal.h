/* What a context is doing, kept where `ucc_info --live` can read it while the process runs or is stopped: in an
 * anonymous file of this name, which only its owner can reach, through /proc. Nothing guards a reader against a
 * half-written record. The watchdog also looks up finished collectives here. */
#ifndef TUTTI_HEALTH_JOURNAL_H
#define TUTTI_HEALTH_JOURNAL_H

#include "collective/envelope.h"

struct team;

#define JOURNAL_NAME "tutti-journal"
#define JOURNAL_MAGIC UINT64_C(0x7475747469000002)

enum { JOURNAL_POSTS = 256, JOURNAL_TEAMS = 6144 };

struct journal_post {
    struct envelope envelope; /* `team` is the team's serial number */
    int32_t status;           /* UCC_INPROGRESS, or how it ended */
    uint32_t refused;         /* by init, so only its key is known */
};

struct journal_team {
    uint32_t serial;   /* 0 in a free slot */
    uint32_t number;   /* as messages name it */
    uint64_t identity; /* the same on all members, and for no other team */
    rank_t size, rank;
    int32_t status;
    uint32_t has_stalled;
    struct envelope stalled; /* the longest wait that the watchdog has seen, which `posts` may have lost */
};

struct journal {
    uint64_t magic;
    uint64_t post_count; /* post number n is in posts[n % JOURNAL_POSTS] */
    uint32_t team_slots; /* those in use lie below this */
    uint32_t first_free;
    int32_t process; /* its owner: a forked child holds the file too */
    _Alignas(CACHE_LINE) struct journal_post posts[JOURNAL_POSTS];
    struct journal_team teams[JOURNAL_TEAMS]; /* any further team is not listed */
};

/* NULL when memory is short. */
struct journal *journal_open(int *file);
void journal_close(struct journal *journal, int file);

void journal_add_team(struct journal *journal, struct team *team);
void journal_remove_team(struct journal *journal, struct team *team);

/* The latest post with this tag and set but for `skipped` such, or NULL. */
const struct journal_post *journal_find(const struct journal *journal, uint32_t serial, const struct envelope *key,
                                        size_t skipped);

/* The latest that has the key's use too, or NULL. */
const struct journal_post *journal_find_use(const struct journal *journal, uint32_t serial, const struct envelope *key);

static inline uint64_t journal_record(struct journal *journal, uint32_t serial, const struct envelope *envelope,
                                      ucc_status_t status)
{
    struct journal_post *post = &journal->posts[journal->post_count % JOURNAL_POSTS];
    post->envelope = *envelope;
    post->envelope.team = serial;
    post->status = status;
    post->refused = false;
    return journal->post_count++;
}

static inline void journal_update(struct journal *journal, uint64_t number, ucc_status_t status)
{
    if (journal->post_count - number <= JOURNAL_POSTS)
        journal->posts[number % JOURNAL_POSTS].status = status;
}

#endif
