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

static bool contains(struct subtree subtree, rank_t position)
{
    return position >= subtree.first && position < subtree.end;
}

static void find_path(struct host_tree *tree, const uint64_t *places)
{
    tree->depth = 0;
    for (struct subtree range = {0, tree->size}; range.end - range.first > 1;) {
        struct tree_node *node = &tree->path[tree->depth++];
        node->count = split(places, range, node->parts);
        node->mine = 0;
        while (node->mine + 1 < node->count && !contains(node->parts[node->mine], tree->position))
            node->mine++;
        range = node->parts[node->mine];
    }
}

struct host_tree *host_tree_create(const struct group *group, bool in_rank_order)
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
    if (!in_rank_order)
        qsort(places, group->size, sizeof *places, compare_places);
    tree->size = group->size;
    tree->position = 0;
    tree->position_of = tree->order + group->size;
    for (rank_t position = 0; position < group->size; position++) {
        rank_t rank = tree->order[position] = (uint16_t)places[position];
        tree->position_of[rank] = position;
        if (rank == group->rank)
            tree->position = position;
    }
    find_path(tree, places);
    free(places);
    return tree;
}

rank_t host_tree_leader(struct subtree stretch, size_t turn)
{
    /* A prime above any host's ranks: every member gets its turn, and successive turns fall in different domains. */
    enum { STRIDE = 1031 };
    return stretch.first + (rank_t)(turn * STRIDE % (stretch.end - stretch.first));
}

void host_tree_hang(const struct host_tree *tree, rank_t centre, size_t turn, struct tree_edges *found)
{
    found->inner = NO_RANK;
    found->own = (struct subtree){0, tree->size};
    found->outer_count = 0;
    rank_t leader = centre;
    for (const struct tree_node *node = tree->path; node < tree->path + tree->depth; node++) {
        for (rank_t part = 0; part < node->count && leader == tree->position; part++) {
            rank_t child = host_tree_leader(node->parts[part], turn);
            if (part != node->mine)
                found->outer[found->outer_count++] = (struct neighbour){tree->order[child], child, node->parts[part]};
        }
        if (contains(node->parts[node->mine], leader))
            continue;
        found->inner = tree->order[leader];
        found->own = node->parts[node->mine];
        leader = host_tree_leader(found->own, turn);
    }
}

void host_tree_direct(const struct host_tree *tree, rank_t centre, size_t turn, struct tree_edges *found)
{
    host_tree_hang(tree, host_tree_leader((struct subtree){0, tree->size}, turn), turn, found);
    rank_t parent = found->inner, kept = 0;
    if (centre == tree->position)
        found->inner = NO_RANK;
    for (rank_t i = 0; i < found->outer_count; i++) {
        if (contains(found->outer[i].subtree, centre))
            found->inner = found->outer[i].rank;
        else
            found->outer[kept++] = (struct neighbour){found->outer[i].rank, found->outer[i].position};
    }
    if (parent != NO_RANK && parent != found->inner)
        found->outer[kept++] = (struct neighbour){parent, tree->position_of[parent]};
    found->outer_count = kept;
    found->own = (struct subtree){0, 0};
}
