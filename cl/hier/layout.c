#include "cl/hier/layout.h"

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

static void seat_ranks(struct layout *layout, const uint32_t *host_ids, const rank_t *numbers)
{
    rank_t *widths = layout->first + 1;
    for (rank_t rank = 0; rank < layout->size; rank++) {
        rank_t host = numbers[host_ids[rank]] - 1;
        layout->seats[rank] = (struct seat){host, widths[host]++};
    }
    for (rank_t host = 0; host < layout->hosts; host++) {
        layout->widest = (rank_t)max_size(layout->widest, widths[host]);
        layout->first[host + 1] += layout->first[host];
    }
    for (rank_t rank = 0; rank < layout->size; rank++)
        layout->order[layout->first[layout->seats[rank].host] + layout->seats[rank].index] = rank;
}

struct layout *layout_create(const uint32_t *host_ids, rank_t size, uint32_t id_limit, rank_t most_lanes)
{
    rank_t *numbers = calloc(id_limit, sizeof *numbers);
    if (!numbers)
        return NULL;
    rank_t hosts = number_hosts(host_ids, size, numbers);
    struct layout *layout =
        calloc(1, sizeof *layout + size * sizeof(struct seat) + (size + hosts + 1) * sizeof(rank_t));
    if (layout) {
        *layout = (struct layout){.size = size, .hosts = hosts, .seats = (struct seat *)(layout + 1)};
        layout->order = (rank_t *)(layout->seats + size);
        layout->first = layout->order + size;
        seat_ranks(layout, host_ids, numbers);
        layout->lanes = (rank_t)min_size(layout->widest, most_lanes);
    }
    free(numbers);
    return layout;
}
