/* The levels that cl/hier would make of a placement. It asks the code that real teams ask. */
#include "cl/hier/hier.h"
#include "view.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char *widths_text, *round_robin;

static const struct flag options[] = {
    {0, "round-robin", NULL, "deal the ranks out to the hosts in turn, and not host by host", &round_robin},
    {0},
};

/* `widths` has room for one more than the commas in the text. */
static bool parse_widths(const char *text, rank_t *widths, struct team_traits *traits)
{
    for (char *end; isdigit((unsigned char)*text); text = end + 1) {
        unsigned long width = strtoul(text, &end, 10);
        if (!width || width > MAX_RANKS - traits->size || (*end && *end != ','))
            break;
        widths[traits->hosts++] = (rank_t)width;
        traits->size += width;
        traits->ranks_per_socket = traits->ranks_per_host = (rank_t)max_size(traits->ranks_per_host, width);
        if (!*end)
            return true;
    }
    complain("--hierarchy takes the number of ranks on each host, such as 3,2, and at most %u in all", MAX_RANKS);
    return false;
}

/* Uses up `widths`. */
static struct host_map *place_ranks(rank_t *widths, const struct team_traits *traits, rank_t lanes)
{
    uint32_t *host_ids = malloc(traits->size * sizeof *host_ids);
    if (!host_ids)
        return NULL;
    for (rank_t rank = 0, host = 0; rank < traits->size; rank++) {
        while (!widths[host % traits->hosts])
            host++;
        host %= traits->hosts;
        widths[host]--;
        host_ids[rank] = host;
        host += round_robin != NULL;
    }
    struct host_map *map = host_map_create(host_ids, traits->size, traits->hosts, lanes);
    free(host_ids);
    return map;
}

static json_t *list_hosts(const struct host_map *map)
{
    json_t *hosts = json_array();
    for (rank_t host = 0; host < map->hosts; host++) {
        json_t *ranks = json_array();
        for (rank_t index = 0; index < host_map_width(map, host); index++)
            json_array_append_new(ranks, json_integer(host_map_rank(map, host, index)));
        json_array_append_new(hosts, ranks);
    }
    return hosts;
}

static json_t *list_lanes(const struct host_map *map, rank_t count)
{
    json_t *lanes = json_array();
    for (rank_t lane = 0; lane < count; lane++) {
        json_t *ranks = json_array();
        for (rank_t host = 0; host < map->hosts; host++)
            json_array_append_new(ranks, json_integer(host_map_rank(map, host, host_map_leader(map, host, lane))));
        json_array_append_new(lanes, ranks);
    }
    return lanes;
}

/* Those that cl/hier would run at their smallest size. */
static json_t *list_collectives(const struct team_traits *traits, const struct config *config)
{
    struct shape shape = shape_of_team(traits, config);
    shape.bytes = 1;
    shape.is_interleaved = round_robin;
    json_t *names = json_array();
    for (enum coll_kind kind = 0; kind < COLL_KINDS; kind++) {
        shape.kind = kind;
        struct choice choice;
        if (choose_algorithm(&shape, config, &choice) != SCORE_NONE &&
            choice.algorithm == cl_hier.algorithm_at(kind, 0))
            json_array_append_new(names, json_string(coll_name(kind)));
    }
    return names;
}

static json_t *describe(rank_t *widths, const struct team_traits *traits, const struct config *config)
{
    const struct hier_settings *settings = config_values(config, cl_hier.settings);
    struct host_map *map = place_ranks(widths, traits, (rank_t)settings->lanes);
    if (!map)
        return complain("out of memory");
    json_t *collectives = list_collectives(traits, config);
    json_t *facts =
        json_pack("{so so so}", "hosts", list_hosts(map), "lanes",
                  list_lanes(map, json_array_size(collectives) ? map->lanes : 0), "collectives", collectives);
    host_map_destroy(map);
    return facts;
}

static json_t *collect(const struct config *config)
{
    const char *text = widths_text ? widths_text : "";
    rank_t *widths = malloc((strlen(text) + 1) * sizeof *widths);
    if (!widths)
        return complain("out of memory");
    struct team_traits traits = {0};
    struct config *for_team = NULL;
    json_t *facts = NULL;
    if (parse_widths(text, widths, &traits) && config_for_team(config, &traits, &for_team) == UCC_OK)
        facts = describe(widths, &traits, for_team ? for_team : config);
    config_release(for_team);
    free(widths);
    return facts;
}

static void print_level(const char *title, const char *name, const json_t *groups)
{
    puts(title);
    size_t at;
    const json_t *ranks;
    json_array_foreach (groups, at, ranks) {
        printf("+- %s %zu: ranks ", name, at);
        print_numbers(ranks);
    }
}

static void print(const json_t *facts)
{
    print_level("within hosts", "host", json_object_get(facts, "hosts"));
    const json_t *collectives = json_object_get(facts, "collectives"), *name;
    if (!json_array_size(collectives)) {
        puts("no hierarchy: one transport runs each collective on the whole team");
        return;
    }
    print_level("between hosts (small messages use lane 0 alone)", "lane", json_object_get(facts, "lanes"));
    fputs("cl/hier runs", stdout);
    size_t at;
    json_array_foreach (collectives, at, name)
        printf(" %s", json_string_value(name));
    putchar('\n');
}

const struct view hierarchy_view = {
    {0, "hierarchy", "N,N,...", "the levels of a team with so many ranks on each host", &widths_text},
    options,
    collect,
    print};
