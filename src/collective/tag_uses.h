/* Tells the uses of one tag apart. Messages match first in, first out, so ranks stay in step as long as each use takes
 * all its messages. But ranks that disagree can finish a collective in which not all hear from all, and the next use
 * of its tag would take what that left. So a group counts such uses of each tag, and messages carry the count. */
#ifndef TUTTI_COLLECTIVE_TAG_USES_H
#define TUTTI_COLLECTIVE_TAG_USES_H

#include "collective/describe.h"

/* Ranks post in any order, so they could never forget a tag at the same use. The first ones stay, and no others. */
enum { MOST_COUNTED_TAGS = 4096 };

struct tag_uses {
    /* Sums of hashes of the tags posted so far. Two ranks whose sums agree have used a tag equally often, provided
     * that the hash is far from linear: 16 + 64 is also 32 + 48. */
    uint64_t sums[16];
    struct tag_use *slots;
    uint32_t mask, count;
    bool is_full;
    bool needs_look; /* at every tagged post; until then no count is above 0 */
};

static inline uint64_t *tag_uses_sum(struct tag_uses *uses, uint64_t tag)
{
    return &uses->sums[tag % ARRAY_LENGTH(uses->sums)];
}

/* False where no rank can finish unless all have posted the same. */
static inline bool use_is_counted(const struct envelope *envelope)
{
    const struct coll_traits *kind = &coll_kinds[what_kind(envelope->what)];
    bool needs_all =
        envelope_bytes(envelope) ? kind->src == BLOCKS_WHOLE || kind->src == BLOCKS_EQUAL : kind->src == BLOCKS_NONE;
    return kind->pattern != ALL_TO_ALL || !needs_all;
}

/* Sets the use in the envelope of a post, and counts it. */
void tag_uses_take(struct tag_uses *uses, struct envelope *envelope);

/* Whether the counted use that ends this envelope's use number is known to have been posted here. */
bool tag_uses_passed(const struct tag_uses *uses, const struct envelope *envelope);

void tag_uses_destroy(struct tag_uses *uses);

#endif
