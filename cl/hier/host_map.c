#include "cl/hier/host_map.h"

#include "util/shared_table.h"

#include <stdlib.h>

/* Replaces each id's entry in `numbers` by its host's number plus one. Returns how many hosts there are. */
static rank_t number_hosts(const uint32_t *host_ids, rank_t size, rank_t *numbers)
{
    rank_t hosts = 0;
    for (rank_t rank = 0; rank < size; rank++) {
        if (!numbers[host_ids[rank]])
            numbers[host_ids[rank]] = ++hosts;
    }
    return hosts;
}

static void place_ranks(struct host_map *map, const uint32_t *host_ids, const rank_t *numbers)
{
    rank_t *widths = map->first + 1;
    for (rank_t rank = 0; rank < map->size; rank++) {
        rank_t host = numbers[host_ids[rank]] - 1;
        map->positions[rank] = (struct position){host, widths[host]++};
    }
    for (rank_t host = 0; host < map->hosts; host++) {
        map->widest = (rank_t)max_size(map->widest, widths[host]);
        map->first[host + 1] += map->first[host];
    }
    for (rank_t rank = 0; rank < map->size; rank++)
        map->order[map->first[map->positions[rank].host] + map->positions[rank].index] = rank;
}

static void set_table(struct host_map *map, void *table)
{
    map->positions = table;
    map->order = (rank_t *)(map->positions + map->size);
    map->first = map->order + map->size;
}

struct host_map *host_map_create(const uint32_t *host_ids, rank_t size, uint32_t id_limit, rank_t most_lanes)
{
    rank_t *numbers = calloc(id_limit, sizeof *numbers);
    if (!numbers)
        return NULL;
    rank_t hosts = number_hosts(host_ids, size, numbers);
    size_t bytes = size * sizeof(struct position) + (size + hosts + 1) * sizeof(rank_t);
    void *table = shared_table_new(bytes);
    struct host_map *map = table ? malloc(sizeof *map) : NULL;
    if (map) {
        *map = (struct host_map){.size = size, .hosts = hosts};
        set_table(map, table);
        place_ranks(map, host_ids, numbers);
        set_table(map, shared_table_seal(table, bytes));
        map->lanes = (rank_t)min_size(map->widest, most_lanes);
    } else {
        shared_table_release(table);
    }
    free(numbers);
    return map;
}

void host_map_destroy(struct host_map *map)
{
    if (map)
        shared_table_release(map->positions);
    free(map);
}
