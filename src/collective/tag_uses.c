#include "collective/tag_uses.h"

#include <stdlib.h>

enum {
    FIRST_SLOTS = 32,
    FARTHEST_BEHIND = 1 << 16, /* use numbers wrap, and a sender may be far ahead */
};

struct tag_use {
    uint64_t tag, count; /* a count of 0 marks a free slot */
};

static struct tag_use *slot_of(const struct tag_uses *uses, uint64_t tag)
{
    size_t index = hash_word(0, tag) >> 32 & uses->mask;
    while (uses->slots[index].count && uses->slots[index].tag != tag)
        index = (index + 1) & uses->mask;
    return &uses->slots[index];
}

static uint64_t count_of(const struct tag_uses *uses, uint64_t tag)
{
    return uses->slots ? slot_of(uses, tag)->count : 0;
}

static COLD bool grow(struct tag_uses *uses)
{
    struct tag_uses old = *uses;
    uint32_t size = old.slots ? 4 * (old.mask + 1) : FIRST_SLOTS;
    struct tag_use *slots = old.count < MOST_COUNTED_TAGS ? calloc(size, sizeof *slots) : NULL;
    if (!slots)
        return false;
    uses->slots = slots;
    uses->mask = size - 1;
    for (size_t i = 0; old.slots && i <= old.mask; i++) {
        if (old.slots[i].count)
            *slot_of(uses, old.slots[i].tag) = old.slots[i];
    }
    free(old.slots);
    return true;
}

void tag_uses_take(struct tag_uses *uses, struct envelope *envelope)
{
    uses->needs_look = true;
    uint64_t count = count_of(uses, envelope->tag);
    envelope_set_use(envelope, count || !uses->is_full ? count % USE_UNKNOWN : USE_UNKNOWN);
    if (!use_is_counted(envelope) || (!count && uses->is_full))
        return;
    if (!count && uses->count >= (uses->mask + 1) / 2 && !grow(uses)) {
        uses->is_full = true;
        return;
    }
    uses->count += !count;
    *slot_of(uses, envelope->tag) = (struct tag_use){envelope->tag, count + 1};
}

bool tag_uses_passed(const struct tag_uses *uses, const struct envelope *envelope)
{
    uint64_t count = count_of(uses, envelope->tag), use = envelope_use(envelope);
    return count && use != USE_UNKNOWN && (count - 1 + USE_UNKNOWN - use) % USE_UNKNOWN < FARTHEST_BEHIND;
}

void tag_uses_destroy(struct tag_uses *uses)
{
    free(uses->slots);
}
