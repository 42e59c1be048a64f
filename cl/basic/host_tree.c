#include "cl/basic/host_tree.h"

#include <stdlib.h>

/* A member's place is one word: socket, NUMA domain, L3 and group rank, 16 bits each. */
enum { LEVEL_BITS = 16 };

static int compare_places(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static rank_t count_domains(const uint64_t *places, struct subtree range, unsigned shift)
{
    rank_t domains = 1;
    for (rank_t position = range.first + 1; position < range.end; position++)
        domains += places[position] >> shift != places[position - 1] >> shift;
    return domains;
}

/* Cuts a range of several members at its outermost boundaries, into about equally many domains each. */
static rank_t split(const uint64_t *places, struct subtree range, struct subtree *parts)
{
    unsigned shift = 3 * LEVEL_BITS;
    while (shift && count_domains(places, range, shift) == 1)
        shift -= LEVEL_BITS;
    rank_t domains = count_domains(places, range, shift), each = (rank_t)divide_up(domains, TREE_RADIX);
    rank_t count = 0, domain = 0;
    parts[0].first = range.first;
    for (rank_t position = range.first + 1; position < range.end; position++) {
        if (places[position] >> shift != places[position - 1] >> shift && ++domain % each == 0) {
            parts[count++].end = position;
            parts[count].first = position;
        }
    }
    parts[count++].end = range.end;
    return count;
}

static void find_neighbours(struct host_tree *tree, const uint64_t *places, rank_t size, rank_t mine)
{
    struct subtree range = tree->own = (struct subtree){0, size}, parts[TREE_RADIX];
    tree->parent = NO_RANK;
    tree->child_count = 0;
    while (range.end - range.first > 1) {
        rank_t count = split(places, range, parts), part = 0;
        while (part + 1 < count && mine >= parts[part].end)
            part++;
        for (rank_t other = 1; other < count && mine == range.first; other++)
            tree->children[tree->child_count++] = parts[other];
        if (part && mine == parts[part].first) {
            tree->parent = tree->order[range.first];
            tree->own = parts[part];
        }
        range = parts[part];
    }
}

struct host_tree *host_tree_create(const struct group *group)
{
    struct host_tree *tree = malloc(sizeof *tree + 2 * sizeof(rank_t) * group->size);
    uint64_t *places = calloc(group->size, sizeof *places);
    if (!tree || !places) {
        free(tree);
        free(places);
        return NULL;
    }
    for (rank_t rank = 0; rank < group->size; rank++) {
        struct placement at = group_site(group, rank)->placement;
        places[rank] = (uint64_t)at.socket << 3 * LEVEL_BITS | (uint64_t)at.numa << 2 * LEVEL_BITS |
                       (uint64_t)at.l3 << LEVEL_BITS | rank;
    }
    qsort(places, group->size, sizeof *places, compare_places);
    tree->position_of = tree->order + group->size;
    rank_t mine = 0;
    for (rank_t position = 0; position < group->size; position++) {
        rank_t rank = tree->order[position] = (uint16_t)places[position];
        tree->position_of[rank] = position;
        if (rank == group->rank)
            mine = position;
    }
    find_neighbours(tree, places, group->size, mine);
    free(places);
    return tree;
}
