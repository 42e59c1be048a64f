/* The shared-memory transport's settings, and what it offers. */
#include "tl/shm/algorithms.h"
#include "tl/shm/progress.h"
#include "tl/shm/sizes.h"

#include <stdlib.h>

static const char *const mode_names[] = {"auto", "always", "never", NULL};

#define MEMBER(name) offsetof(struct shm_settings, name)

static const struct setting settings[] = {
    {"SINGLE_COPY", "auto",
     "Whether a reader copies straight from the sender's memory, where the system allows that. auto: when it pays.",
     SETTING_CHOICE, MEMBER(single_copy), .names = mode_names},
    {"STREAMING", "auto",
     "Whether a sender stores past the cache into a chunk that another core has read. auto: while that is timed as "
     "faster.",
     SETTING_CHOICE, MEMBER(streaming), .names = mode_names},
    {"CHUNK_BYTES", "auto",
     "The size of a chunk, rounded down to a power of two. A host's first rank decides. auto: as much as L1 holds.",
     SETTING_BYTES, MEMBER(chunk_bytes), .least = SMALLEST_CHUNK, .most = LARGEST_CHUNK},
    {"EAGER_BYTES", "auto", "The longest message that may be sent before its reader has posted. auto: by the caches.",
     SETTING_BYTES, MEMBER(eager_bytes), .most = UINT32_MAX},
    {"MAPPED_BYTES", "auto",
     "From this length on, a message in memory of tutti_memory_alloc is read where it lies. auto: by the caches.",
     SETTING_BYTES, MEMBER(mapped_bytes), .least = HEAP_SHARED_FROM},
    {"EVICTION", "auto",
     "Whether such a message is then evicted from the caches, so that it is quick to write again. auto: as measured.",
     SETTING_CHOICE, MEMBER(eviction), .names = mode_names},
    {"CREDIT_BYTES", "1m", "How much of one sender's early messages a rank keeps before more are only announced.",
     SETTING_BYTES, MEMBER(credit_bytes), .most = UINT32_MAX},
    {"POOL_CHUNKS", "256", "The most chunks of its pool that a rank uses.", SETTING_COUNT, MEMBER(pool_chunks),
     SETTING_HIDDEN},
    {NULL},
};

const struct setting_table shm_setting_table = {"tl/shm", "TL_SHM_", sizeof(struct shm_settings), settings};

static const struct algorithm *shm_algorithm_at(enum coll_kind kind, unsigned index)
{
    return index ? NULL : flat_algorithm(kind, SHM_MOST_RANKS);
}

static int shm_offer(const struct shape *shape, const struct config *config, int to_beat, struct choice *choice)
{
    (void)config, (void)to_beat;
    /* The last member reads a line from every other, where doubling reads one in each round. */
    enum { MOST_SCANNING_RANKS = 8 };
    rank_t size = shape->traits.size;
    if (coll_is_prefix(shape->kind) && (size > MOST_SCANNING_RANKS || shape->bytes > COLLECTED_BYTES / size))
        return SCORE_NONE;
    *choice = (struct choice){flat_algorithm(shape->kind, size)};
    return choice->algorithm ? SCORE_HOST : SCORE_NONE;
}

static bool shm_reaches(const struct fabric *fabric, rank_t a, rank_t b)
{
    const struct shm *shm = shm_of(fabric);
    return fabric->sites[a].host == fabric->sites[b].host && shm->usable_hosts[fabric->sites[a].host];
}

struct shm_group *shm_group_create(struct task *task)
{
    struct group *group = task->group;
    struct shm_group *state = calloc(1, sizeof *state + group->size * (2 * sizeof state->routes[0] + sizeof(void *)));
    if (!state) {
        task_fail(task, UCC_ERR_NO_MEMORY, "no memory");
        return NULL;
    }
    state->shm = shm_of(group->fabric);
    for (rank_t rank = 0; rank < group->size; rank++)
        state->routes[rank] = state->routes[group->size + rank] = shm_route(state->shm, group, rank);
    state->others = &state->routes[group->rank + 1];
    state->others_end = &state->routes[group->rank + group->size];
    state->inputs = (const void **)&state->routes[2 * (size_t)group->size];
    return group->state[tl_shm.id] = state;
}

static void shm_forget_group(struct group *group)
{
    free(group->state[tl_shm.id]);
}

static const struct tl tl = {
    .connect = shm_connect,
    .greet = shm_greet,
    .close = shm_close,
    .progress = shm_progress,
    .notify = shm_notify,
    .inquire = shm_inquire,
    .watch = shm_watch,
    .purge = shm_purge,
    .arm = shm_arm,
};

struct component tl_shm = {
    "tl/shm",
    "ranks on one host, through shared memory",
    .settings = &shm_setting_table,
    .algorithm_at = shm_algorithm_at,
    .offer = shm_offer,
    .reaches = shm_reaches,
    .forget_group = shm_forget_group,
    .tl = &tl,
    .link = &shm_link,
};
