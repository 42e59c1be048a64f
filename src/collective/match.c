#include "collective/match.h"

#include <stdlib.h>

enum { FIRST_BUCKETS = 256 };

static uint32_t hash_key(const struct envelope *key, rank_t peer)
{
    uint64_t rest = key->team + key->set * 0xc2b2ae3d27d4eb4fULL + ((uint64_t)key->label << 48);
    /* The tag's lowest bits are added last: neighbouring tags share a cache line of buckets. */
    return (uint32_t)(hash_word(hash_word(rest, peer), key->tag >> 3) + (key->tag & 7));
}

static struct match_entry **find_link(const struct match_table *table, const struct envelope *key, rank_t peer,
                                      uint32_t hash)
{
    struct match_entry **link = &table->buckets[hash & table->mask];
    while (*link && !((*link)->hash == hash && (*link)->peer == peer && envelope_same_key(&(*link)->envelope, key)))
        link = &(*link)->chain;
    return link;
}

/* Without memory the table just keeps its size. */
static NOINLINE void resize(struct match_table *table, size_t size)
{
    struct match_entry **buckets = calloc(size, sizeof(struct match_entry *));
    if (!buckets)
        return;
    for (size_t i = 0; i <= table->mask; i++) {
        for (struct match_entry *entry = table->buckets[i], *next; entry; entry = next) {
            next = entry->chain;
            entry->chain = buckets[entry->hash & (size - 1)];
            buckets[entry->hash & (size - 1)] = entry;
        }
    }
    free(table->buckets);
    table->buckets = buckets;
    table->mask = (uint32_t)(size - 1);
}

ucc_status_t match_init(struct match_table *table)
{
    *table = (struct match_table){calloc(FIRST_BUCKETS, sizeof(struct match_entry *)), FIRST_BUCKETS - 1, 0};
    return table->buckets ? UCC_OK : UCC_ERR_NO_MEMORY;
}

void match_destroy(struct match_table *table)
{
    free(table->buckets);
    table->buckets = NULL;
}

bool match_add(struct match_table *table, struct match_entry *entry)
{
    if (unlikely(table->count > table->mask / 2) && table->mask < UINT32_MAX / 4)
        resize(table, ((size_t)table->mask + 1) * 4);
    table->count++;
    entry->hash = hash_key(&entry->envelope, entry->peer);
    entry->chain = NULL;
    struct match_entry **link = find_link(table, &entry->envelope, entry->peer, entry->hash);
    if (*link) {
        list_append(&(*link)->same_key, &entry->same_key);
        return false;
    }
    list_init(&entry->same_key);
    *link = entry;
    return true;
}

struct match_entry *match_find(const struct match_table *table, const struct envelope *key, rank_t peer)
{
    return table->count ? *find_link(table, key, peer, hash_key(key, peer)) : NULL;
}

void match_remove(struct match_table *table, struct match_entry *entry)
{
    struct match_entry **link = &table->buckets[entry->hash & table->mask];
    while (*link && *link != entry)
        link = &(*link)->chain;
    if (*link && list_empty(&entry->same_key)) {
        *link = entry->chain;
    } else if (*link) {
        *link = container_of(entry->same_key.next, struct match_entry, same_key);
        (*link)->chain = entry->chain;
    }
    list_remove(&entry->same_key);
    table->count--;
}

void match_sample(const struct match_table *table, size_t most, void (*visit)(const struct match_entry *, void *),
                  void *argument)
{
    size_t left = min_size(most, table->count);
    for (size_t i = 0; left && i <= table->mask; i++) {
        for (const struct match_entry *entry = table->buckets[i]; left && entry; entry = entry->chain, left--)
            visit(entry, argument);
    }
}

void match_sweep(struct match_table *table, bool (*doomed)(const struct match_entry *, void *),
                 void (*dispose)(struct match_entry *, void *), void *argument)
{
    struct list removed;
    list_init(&removed);
    for (size_t i = 0; i <= table->mask && table->count; i++) {
        for (struct match_entry *oldest = table->buckets[i], *next; oldest; oldest = next) {
            next = oldest->chain;
            /* Newest first, so that the oldest anchors the ring until the end. */
            struct match_entry *entry = container_of(oldest->same_key.prev, struct match_entry, same_key);
            for (bool last = false; !last;) {
                struct match_entry *older = container_of(entry->same_key.prev, struct match_entry, same_key);
                last = entry == oldest;
                if (doomed(entry, argument)) {
                    match_remove(table, entry);
                    list_append(&removed, &entry->same_key);
                }
                entry = older;
            }
        }
    }
    while (!list_empty(&removed)) {
        struct match_entry *entry = container_of(list_pop(&removed), struct match_entry, same_key);
        dispose ? dispose(entry, argument) : free(entry);
    }
}
