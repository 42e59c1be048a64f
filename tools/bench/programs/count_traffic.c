/* Counts what collectives move on a host that hwloc describes, and prints a Markdown table. It takes the library's own
 * choice and plans, and moves no data. docs/internals/large-hosts.md says what is counted.
 *
 *   count_traffic [HWLOC_DESCRIPTION RANKS [by-core|by-socket]] */
#include "traffic.h"

#include "cl/basic/basic.h"
#include "cl/basic/host.h"
#include "util/config_store.h"

#include <stdio.h>
#include <stdlib.h>

enum { ELEMENT = sizeof(int64_t) };

static struct site sites[SHM_MOST_RANKS];
static struct block blocks[SHM_MOST_RANKS];
static struct task tasks[SHM_MOST_RANKS];
static struct pool pool;

static bool place_ranks(const char *description, rank_t size, bool by_socket)
{
    struct topo topo;
    topo_query(&topo, description, size - 1);
    rank_t sockets = by_socket ? topo.placement.socket + 1U : 1;
    if (topo.placement.socket == TOPO_ANYWHERE || size % sockets)
        return false;
    for (rank_t rank = 0; rank < size; rank++) {
        topo_query(&topo, description, rank % sockets * (size / sockets) + rank / sockets);
        sites[rank] = (struct site){0, rank, topo.placement, &shm_link};
    }
    return true;
}

static struct member member_at(rank_t rank, const void *argument)
{
    (void)argument;
    return (struct member){rank, rank};
}

/* The flat scheme is what the library chooses when it knows of no domains and has no limit on flat groups. */
static struct group **create_groups(rank_t size, bool is_flat)
{
    struct config *config;
    struct assignment no_limit = {"", "TL_SHM_FLAT_RANKS", "TL_SHM_FLAT_RANKS", "1024", SOURCE_MODIFY};
    need(config_create(NULL, &config) == UCC_OK && (!is_flat || config_assign(config, &no_limit) == UCC_OK),
         "settings");
    struct group model = {.sites = sites, 1, 1U << cl_basic_host.id, &pool, config};
    struct group **groups = calloc(size, sizeof(struct group *));
    for (rank_t rank = 0; rank < size; rank++) {
        need(groups && (groups[rank] = group_create(&model, size, rank, member_at, NULL)), "memory");
        groups[rank]->shape.components |= 1U << tl_shm.id;
        groups[rank]->shape.shares_memory = true;
        groups[rank]->shape.has_domains &= !is_flat;
    }
    return groups;
}

static struct collective describe(enum coll_kind kind, rank_t size, size_t block)
{
    const struct coll_traits *traits = &coll_kinds[kind];
    bool has_blocks = form_has_blocks(traits->src) || form_has_blocks(traits->dst);
    size_t whole = has_blocks || block > ELEMENT ? block * size : block;
    for (rank_t rank = 0; rank < size; rank++)
        blocks[rank] = (struct block){rank * block, block};
    return (struct collective){kind,
                               coll_has_root(kind) ? size / 3 : 0,
                               coll_is_unsized(kind)         ? 0
                               : coll_counts_one_block(kind) ? block
                                                             : whole,
                               .dst = {whole},
                               traits->reduces ? exec_reductions[UCC_DT_INT64 >> 3][UCC_OP_SUM] : NULL,
                               .src_blocks = blocks,
                               blocks,
                               block};
}

static struct traffic count(struct group **groups, struct collective coll)
{
    for (rank_t rank = 0; rank < groups[0]->size; rank++) {
        tasks[rank] = (struct task){coll, .group = groups[rank]};
        need(task_choose(&tasks[rank], coll.bytes, false), "an algorithm");
    }
    return traffic_of(tasks);
}

static void print_row(struct group **groups, struct group **flat_groups, enum coll_kind kind, size_t block)
{
    struct collective coll = describe(kind, groups[0]->size, block);
    struct traffic flat = count(flat_groups, coll), ours = count(groups, coll), least = traffic_at_least(tasks);
    printf("| %s | %zu | %s | %zu | **%zu** / %zu | **%zu** / %zu / %zu |", coll_name(kind),
           coll_kinds[kind].src == BLOCKS_NONE ? 0 : (size_t)coll.dst.start, tasks[0].choice.algorithm->name, ours.hops,
           ours.polled, flat.polled, ours.path, least.path, flat.path);
    for (unsigned level = 0; level < DOMAIN_LEVELS; level++) {
        double bytes = (double)least.between[level];
        if (bytes > 0)
            printf(" **%.2f** / %zu / %.2f |", (double)ours.between[level] / bytes, least.between[level],
                   (double)flat.between[level] / bytes);
        else
            printf(" |");
    }
    putchar('\n');
}

int main(int argc, char **argv)
{
    char *end = "";
    long size = argc > 2 ? strtol(argv[2], &end, 10) : 192;
    const char *order = argc > 3 ? argv[3] : "by-core";
    bool by_socket = !strcmp(order, "by-socket");
    if (argc == 2 || argc > 4 || *end || size < 2 || size > SHM_MOST_RANKS ||
        (!by_socket && strcmp(order, "by-core") != 0) ||
        !place_ranks(argc > 1 ? argv[1] : "package:2 group:4 [numa] l3:3 core:8 pu:1", (rank_t)size, by_socket)) {
        fprintf(stderr,
                "usage: count_traffic [HWLOC_DESCRIPTION RANKS [by-core|by-socket]], for 2 to %d ranks, which "
                "by-socket must fill the sockets evenly\n",
                SHM_MOST_RANKS);
        return 2;
    }
    pool_init(&pool);
    static struct group **groups, **flat_groups;
    groups = create_groups((rank_t)size, false);
    flat_groups = create_groups((rank_t)size, true);
    puts("| Collective | Bytes | Algorithm | Hops | Rings polled | Critical path | Between sockets | Between NUMA "
         "domains | Between L3s |");
    puts("|---|--:|---|--:|--:|--:|--:|--:|--:|");
    static const size_t block_sizes[] = {ELEMENT, CACHE_LINE, KIB, 64 * (size_t)KIB};
    for (size_t i = 0; i < ARRAY_LENGTH(block_sizes); i++) {
        for (enum coll_kind kind = 0; kind < COLL_KINDS; kind++) {
            bool has_bound = coll_has_root(kind) || coll_kinds[kind].pattern == ALL_TO_ALL;
            if (has_bound && (!i || coll_kinds[kind].src != BLOCKS_NONE))
                print_row(groups, flat_groups, kind, block_sizes[i]);
        }
    }
    return 0;
}
