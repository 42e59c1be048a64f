/* A hash table of queues, by key and peer: for receives that wait for a message, and for messages that wait for a
 * receive. Entries are intrusive, and every operation takes constant time however many share a key. */
#ifndef TUTTI_COLLECTIVE_MATCH_H
#define TUTTI_COLLECTIVE_MATCH_H

#include "collective/envelope.h"
#include "util/list.h"

struct match_entry {
    struct envelope envelope;
    rank_t peer;
    uint32_t hash;
    struct match_entry *chain; /* only the oldest entry of a key is in its bucket's chain */
    struct list same_key;      /* a ring with no head, oldest first */
};

struct match_table {
    struct match_entry **buckets;
    uint32_t mask;
    size_t count;
};

ucc_status_t match_init(struct match_table *table) EXPORTED(match_init);
void match_destroy(struct match_table *table) EXPORTED(match_destroy);

/* The caller has set `envelope` and `peer`. Cannot fail. Returns whether the entry is the first with its key. */
bool match_add(struct match_table *table, struct match_entry *entry) EXPORTED(match_add);

/* The oldest entry with this key and peer, or NULL. */
struct match_entry *match_find(const struct match_table *table, const struct envelope *key, rank_t peer)
    EXPORTED(match_find);

void match_remove(struct match_table *table, struct match_entry *entry) EXPORTED(match_remove);

/* Shows `visit` the oldest entry of some keys, and of all if there are at most `most`. */
void match_sample(const struct match_table *table, size_t most, void (*visit)(const struct match_entry *, void *),
                  void *argument);

/* Offers every entry to `doomed`; those for which it says yes are removed, and then handed to `dispose`, or to
 * free if that is NULL. */
void match_sweep(struct match_table *table, bool (*doomed)(const struct match_entry *, void *),
                 void (*dispose)(struct match_entry *, void *), void *argument) EXPORTED(match_sweep);

#endif
