#include "util/shared_table.h"

#include "util/hash.h"

#include <pthread.h>

struct shared_table {
    uint64_t hash;
    UT_hash_handle hh; /* `tbl` is NULL unless others can find it */
    size_t bytes, users;
    _Alignas(max_align_t) char entries[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct shared_table *sealed;

static void lock_tables(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_tables(void)
{
    pthread_mutex_unlock(&lock);
}

static void handle_forks(void)
{
    pthread_atfork(lock_tables, unlock_tables, unlock_tables);
}

/* In several lanes, so that the multiplications overlap. The last few bytes are left to the comparison. */
static uint64_t hash_entries(const char *entries, size_t bytes)
{
    uint64_t lanes[4] = {0}, hash = bytes, word;
    size_t done = 0;
    for (uint64_t words[4]; done + sizeof words <= bytes; done += sizeof words) {
        memcpy(words, entries + done, sizeof words);
#pragma GCC unroll 4
        for (size_t i = 0; i < ARRAY_LENGTH(lanes); i++)
            lanes[i] = hash_word(lanes[i], words[i]);
    }
    for (; done + sizeof word <= bytes; done += sizeof word) {
        memcpy(&word, entries + done, sizeof word);
        hash = hash_word(hash, word);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(lanes); i++)
        hash = hash_word(hash, lanes[i]);
    return hash;
}

void *shared_table_new(size_t bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, handle_forks);
    struct shared_table *table = calloc(1, sizeof *table + bytes);
    if (!table)
        return NULL;
    table->users = 1;
    return table->entries;
}

void *shared_table_seal(void *entries, size_t bytes)
{
    struct shared_table *table = container_of(entries, struct shared_table, entries), *known;
    struct shared_table *shorter = realloc(table, sizeof *table + bytes);
    table = shorter ? shorter : table;
    table->bytes = bytes;
    table->hash = hash_entries(table->entries, bytes);
    lock_tables();
    HASH_FIND(hh, sealed, &table->hash, sizeof table->hash, known);
    if (!known) {
        HASH_ADD(hh, sealed, hash, sizeof table->hash, table);
    } else if (known->bytes == bytes && !memcmp(known->entries, table->entries, bytes)) {
        free(table);
        table = known;
        table->users++;
    }
    unlock_tables();
    return table->entries;
}

void shared_table_release(void *entries)
{
    if (!entries)
        return;
    struct shared_table *table = container_of(entries, struct shared_table, entries);
    lock_tables();
    if (--table->users == 0) {
        if (table->hh.tbl)
            HASH_DEL(sealed, table);
        free(table);
    }
    unlock_tables();
}
