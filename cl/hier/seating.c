#include "cl/hier/seating.h"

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

static void seat_ranks(struct seating *seating, const uint32_t *host_ids, const rank_t *numbers)
{
    rank_t *widths = seating->first + 1;
    for (rank_t rank = 0; rank < seating->size; rank++) {
        rank_t host = numbers[host_ids[rank]] - 1;
        seating->seats[rank] = (struct seat){host, widths[host]++};
        seating->interleaved |= rank && host < seating->seats[rank - 1].host;
    }
    for (rank_t host = 0; host < seating->hosts; host++) {
        seating->widest = (rank_t)max_size(seating->widest, widths[host]);
        seating->first[host + 1] += seating->first[host];
    }
    for (rank_t rank = 0; rank < seating->size; rank++)
        seating->order[seating->first[seating->seats[rank].host] + seating->seats[rank].index] = rank;
}

struct seating *seating_create(const uint32_t *host_ids, rank_t size, uint32_t id_limit, rank_t most_lanes)
{
    rank_t *numbers = calloc(id_limit, sizeof *numbers);
    if (!numbers)
        return NULL;
    rank_t hosts = number_hosts(host_ids, size, numbers);
    struct seating *seating =
        calloc(1, sizeof *seating + size * sizeof(struct seat) + (size + hosts + 1) * sizeof(rank_t));
    if (seating) {
        *seating = (struct seating){.size = size, .hosts = hosts, .seats = (struct seat *)(seating + 1)};
        seating->order = (rank_t *)(seating->seats + size);
        seating->first = seating->order + size;
        seat_ranks(seating, host_ids, numbers);
        seating->lanes = (rank_t)min_size(seating->widest, most_lanes);
    }
    free(numbers);
    return seating;
}
