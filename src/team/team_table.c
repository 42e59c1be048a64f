#include "team/team_table.h"

#include "team/fabric.h"
#include "team/team.h"
#include "util/hash.h"

#define GENERATION_MASK ((UINT32_C(1) << GENERATION_BITS) - 1)

/* A serial number while its team lives, or an id for good. */
struct team_name {
    uint64_t token; /* without a generation */
    UT_hash_handle hh;
    struct team *team; /* of a serial number */
    struct list teams; /* the live ones with an id */
    /* For an id, how many teams have had it: of all the fabric's ranks, and others by each rank that they held. */
    uint32_t whole, *partial;
};

static uint32_t next_generation(const struct team_name *name, rank_t peer)
{
    return name->whole + (name->partial ? name->partial[peer] : 0);
}

static struct team_name *find_name(const struct team_table *table, uint64_t token)
{
    struct team_name *name;
    HASH_FIND(hh, table->names, &token, sizeof token, name);
    return name;
}

static struct team_name *add_name(struct team_table *table, uint64_t token)
{
    struct team_name *name = calloc(1, sizeof *name);
    if (!name)
        return NULL;
    name->token = token;
    list_init(&name->teams);
    HASH_ADD(hh, table->names, token, sizeof token, name);
    if (name->hh.tbl)
        return name;
    free(name);
    return NULL;
}

ucc_status_t team_table_add(struct team_table *table, struct team *team)
{
    if (table->last_serial == UINT32_MAX)
        return UCC_ERR_NO_RESOURCE;
    struct team_name *name = add_name(table, table->last_serial + 1);
    if (!name)
        return UCC_ERR_NO_MEMORY;
    name->team = team;
    team->serial = ++table->last_serial;
    return UCC_OK;
}

ucc_status_t team_table_add_id(struct team_table *table, struct team *team, uint64_t id)
{
    /* Ids past 40 bits are hashed. Two that collide still differ in generation. */
    uint64_t token = TOKEN_BY_ID | (id >> (63 - GENERATION_BITS) ? hash_word(0, id) : id) << GENERATION_BITS;
    struct team_name *name = find_name(table, token);
    if (!name)
        name = add_name(table, token);
    if (!name)
        return UCC_ERR_NO_MEMORY;
    bool is_whole = team->size == team->fabric->size;
    if (!is_whole && !name->partial && !(name->partial = calloc(team->fabric->size, sizeof *name->partial)))
        return UCC_ERR_NO_MEMORY;
    for (rank_t rank = 0; rank < team->size; rank++) {
        team->pair_names[rank] = next_generation(name, team->peers[rank]) & GENERATION_MASK;
        if (!is_whole)
            name->partial[team->peers[rank]]++;
    }
    name->whole += is_whole;
    team->token = token;
    list_append(&name->teams, &team->same_id);
    return UCC_OK;
}

static void forget_name(struct team_table *table, uint64_t token)
{
    struct team_name *name = find_name(table, token);
    if (name && list_empty(&name->teams)) {
        HASH_DEL(table->names, name); // NOLINT(clang-analyzer-core.NullDereference): a table that holds it exists
        free(name->partial);
        free(name);
    }
}

void team_table_remove(struct team_table *table, struct team *team)
{
    list_remove(&team->same_id);
    forget_name(table, team->serial);
    if (team->unique_id && team->status == UCC_OK) /* a failed team's messages may still come */
        forget_name(table, team->token);
}

void team_table_destroy(struct team_table *table)
{
    struct team_name *name = table->names;
    HASH_CLEAR(hh, table->names);
    for (struct team_name *next; name; name = next) {
        next = name->hh.next;
        free(name->partial);
        free(name);
    }
}

struct team *team_table_find(const struct team_table *table, rank_t peer, uint64_t token, bool *past)
{
    if (!(token & TOKEN_BY_ID)) {
        struct team_name *name = find_name(table, token);
        *past = token <= table->last_serial;
        return name ? name->team : NULL;
    }

    uint32_t generation = token & GENERATION_MASK;
    struct team_name *name = find_name(table, token - generation);
    /* Generations wrap, so "earlier" means within half their range. */
    uint32_t next = name ? next_generation(name, peer) : 0;
    *past = next && ((next - 1 - generation) & GENERATION_MASK) <= GENERATION_MASK / 2;
    if (!*past)
        return NULL;
    list_for_each_item (struct team, team, &name->teams, same_id) {
        rank_t rank = team_rank_of(team, peer);
        if (rank != NO_RANK && team->pair_names[rank] == generation)
            return team;
    }
    return NULL;
}
