/* The table gives back what it was given, and keeps little of addresses that are alike. */
#include "tl/ucp/addresses.h"

#include <err.h>
#include <string.h>

enum { RANKS = 200, LONGEST = 1000 };

/* About one byte in `period` depends on the rank. */
static void make_address(uint8_t *address, size_t bytes, rank_t rank, unsigned period)
{
    for (size_t at = 0; at < bytes; at++)
        address[at] = (uint8_t)(hash_word(7, at) % period ? at : at + rank);
}

static size_t kept_for_each(size_t bytes, unsigned period)
{
    struct addresses table = {0};
    uint8_t address[LONGEST];
    if (addresses_reserve(&table, RANKS, bytes) != UCC_OK)
        errx(1, "no memory");
    for (rank_t rank = 0; rank < RANKS; rank++) {
        make_address(address, bytes, rank, period);
        addresses_add(&table, address);
    }
    addresses_trim(&table);
    for (rank_t rank = RANKS; rank--;) {
        make_address(address, bytes, rank, period);
        if (memcmp(address, addresses_at(&table, rank), bytes) != 0)
            errx(1, "rank %u has another address of %zu bytes", rank, bytes);
    }
    size_t kept = table.ends[RANKS - 1] / RANKS;
    addresses_destroy(&table);
    return kept;
}

int main(void)
{
    for (size_t bytes = 1; bytes <= LONGEST; bytes += 1 + bytes / 16) {
        for (unsigned period = 1; period < LONGEST; period *= 2)
            kept_for_each(bytes, period);
    }
    return kept_for_each(448, 64) > 48;
}
