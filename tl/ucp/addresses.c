/* A difference is a series of runs: how many bytes are equal, how many then differ, and those. */
#include "tl/ucp/addresses.h"

#include <stdlib.h>
#include <string.h>

ucc_status_t addresses_reserve(struct addresses *addresses, rank_t ranks, size_t bytes)
{
    addresses_destroy(addresses);
    *addresses = (struct addresses){.bytes = bytes,
                                    .ends = malloc(ranks * sizeof *addresses->ends),
                                    .model = malloc(2 * bytes),
                                    .differences = malloc(ranks * (2 * bytes + 2))};
    return addresses->ends && addresses->model && addresses->differences ? UCC_OK : UCC_ERR_NO_MEMORY;
}

static size_t start_of(const struct addresses *addresses, rank_t rank)
{
    return rank ? addresses->ends[rank - 1] : 0;
}

void addresses_add(struct addresses *addresses, const void *address)
{
    const uint8_t *own = address, *model = addresses->model;
    if (!addresses->count)
        memcpy(addresses->model, own, addresses->bytes);
    uint8_t *next = addresses->differences + start_of(addresses, addresses->count);
    for (size_t at = 0; at < addresses->bytes;) {
        uint8_t equal = 0, other = 0;
        for (; at < addresses->bytes && equal < UINT8_MAX && own[at] == model[at]; at++)
            equal++;
        for (; at < addresses->bytes && other < UINT8_MAX && own[at] != model[at]; at++)
            next[2 + other++] = own[at];
        next[0] = equal;
        next[1] = other;
        next += 2 + other;
    }
    addresses->ends[addresses->count++] = (size_t)(next - addresses->differences);
}

void addresses_trim(struct addresses *addresses)
{
    uint8_t *shorter = realloc(addresses->differences, start_of(addresses, addresses->count) + 1);
    addresses->differences = shorter ? shorter : addresses->differences;
}

const void *addresses_at(struct addresses *addresses, rank_t rank)
{
    uint8_t *address = memcpy(addresses->model + addresses->bytes, addresses->model, addresses->bytes), *to = address;
    for (const uint8_t *run = addresses->differences + start_of(addresses, rank);
         run < addresses->differences + addresses->ends[rank]; run += 2 + run[1])
        to = mempcpy(to + run[0], run + 2, run[1]);
    return address;
}

void addresses_destroy(struct addresses *addresses)
{
    free(addresses->ends);
    free(addresses->model);
    free(addresses->differences);
    *addresses = (struct addresses){0};
}
