/* What the library would choose for a collective. It asks the code that real teams ask. */
#include "entry/settings.h"
#include "tl/shm/shm.h"
#include "tl/ucp/protocol.h"
#include "util/config_store.h"
#include "view.h"

#include <string.h>

#define LARGEST_SWEPT (1024ULL * MIB)

static const char *collective_text, *bytes_text, *datatype_text = "float32", *op_text = "sum", *ranks_text = "2",
                                                 *hosts_text = "1", *sockets_text = "1";

static const struct flag options[] = {
    {0, "bytes", "SIZE", "the vector, or one rank's block (default: each power of two to 1g)", &bytes_text},
    {0, "datatype", "NAME", "of a reduction (float32)", &datatype_text},
    {0, "op", "NAME", "of a reduction (sum)", &op_text},
    {0, "ranks", "N", "in the team (2)", &ranks_text},
    {0, "hosts", "N", "that the ranks are spread over evenly (1)", &hosts_text},
    {0, "sockets", "N", "of each host that they are spread over evenly (1)", &sockets_text},
    {0},
};

/* Options are written as settings are. */
static bool parse(struct setting option, const char *text, union setting_value *value)
{
    char syntax[SETTING_SYNTAX_BYTES];
    option.default_value = "";
    if (setting_parse(&option, text, value))
        return true;
    setting_syntax(&option, syntax);
    complain("--%s cannot be \"%s\"; it takes %s", option.name, text, syntax);
    return false;
}

static bool parse_name(const char *option, const char *text, const char *const *names, size_t count, unsigned *index)
{
    const char *ended[32] = {NULL};
    union setting_value value;
    memcpy(ended, names, count * sizeof names[0]);
    bool valid = parse((struct setting){option, .type = SETTING_CHOICE, .names = ended}, text, &value);
    *index = value.choice;
    return valid;
}

static bool parse_count(const char *option, const char *text, rank_t most, rank_t *count)
{
    union setting_value value;
    bool valid = parse((struct setting){option, .type = SETTING_COUNT, .least = 1, .most = most}, text, &value);
    *count = (rank_t)value.number;
    return valid;
}

static bool parse_team(struct team_traits *traits)
{
    rank_t sockets;
    if (!parse_count("ranks", ranks_text, MAX_RANKS, &traits->size) ||
        !parse_count("hosts", hosts_text, traits->size, &traits->hosts) ||
        !parse_count("sockets", sockets_text, MAX_RANKS, &sockets))
        return false;
    traits->ranks_per_host = (rank_t)divide_up(traits->size, traits->hosts);
    traits->ranks_per_socket = (rank_t)divide_up(traits->ranks_per_host, sockets);
    return true;
}

static bool parse_collective(struct shape *shape, const struct config *config)
{
    unsigned kind, datatype, op;
    const char *names[COLL_KINDS];
    for (kind = 0; kind < COLL_KINDS; kind++)
        names[kind] = coll_name(kind);
    if (!parse_name("choose", collective_text ? collective_text : "allreduce", names, COLL_KINDS, &kind) ||
        !parse_name("datatype", datatype_text, exec_datatype_names, UCC_DT_PREDEFINED_LAST, &datatype) ||
        !parse_name("op", op_text, exec_op_names, UCC_OP_LAST, &op))
        return false;
    shape->kind = kind;
    if (!coll_reduces(kind))
        return true;
    const struct lib_settings *lib = config_values(config, &lib_setting_table);
    shape->reduction = exec_reduction(datatype, op, lib->reproducible);
    if (!shape->reduction)
        complain("%s has no meaning for %s, so the library refuses it", op_text, datatype_text);
    return shape->reduction != NULL;
}

/* The sizes to ask about, from shape->bytes to *last. */
static bool parse_sizes(struct shape *shape, size_t *last)
{
    size_t element = shape->reduction ? shape->reduction->element_size : 1;
    const struct setting option = {"bytes", .type = SETTING_BYTES, .least = element, .most = 1ULL << 50};
    union setting_value value = {.number = element};
    if (bytes_text && !parse(option, bytes_text, &value))
        return false;
    bool sized = !coll_is_unsized(shape->kind);
    shape->bytes = sized ? value.number / element * element : 0;
    *last = sized && !bytes_text ? LARGEST_SWEPT : shape->bytes;
    return true;
}

struct shape shape_of_team(const struct team_traits *traits, const struct config *config)
{
    struct shape shape = {.traits = *traits, .components = usable_components(config)};
    shape.shares_memory =
        traits->hosts == 1 && traits->size > 1 && traits->size <= SHM_MOST_RANKS && shape.components >> tl_shm.id & 1;
    shape.has_domains = traits->ranks_per_socket > 1 && traits->ranks_per_socket < traits->ranks_per_host;
    bool is_reached = shape.shares_memory || traits->size == 1 || shape.components >> tl_ucp.id & 1;
    for (unsigned id = 0; components[id]; id++) {
        if (!is_reached || (components[id]->tl && !(shape.shares_memory && id == tl_shm.id)))
            shape.components &= ~(1U << id);
    }
    return shape;
}

static json_t *describe_choice(const struct shape *shape, const struct config *config)
{
    struct choice choice = {0};
    int score = shape->components ? choose_algorithm(shape, config, &choice) : SCORE_NONE;
    if (score == SCORE_NONE)
        return json_pack("{sn sn si}", "component", "algorithm", "score", score);
    return json_pack("{ss ss si sI sI}", "component", choice.algorithm->component, "algorithm", choice.algorithm->name,
                     "score", score, "radix", (json_int_t)choice.radix, "segment_bytes",
                     (json_int_t)choice.segment_bytes);
}

static json_t *sweep(struct shape shape, size_t last, const struct config *config)
{
    json_t *ranges = json_array(), *range = NULL;
    do {
        json_t *choice = describe_choice(&shape, config);
        if (!json_equal(choice, json_object_get(range, "choice"))) {
            range = json_pack("{sI sO}", "first_bytes", (json_int_t)shape.bytes, "choice", choice);
            json_array_append_new(ranges, range);
        }
        json_decref(choice);
        json_object_set_new(range, "last_bytes", json_integer((json_int_t)shape.bytes));
        shape.bytes *= 2;
    } while (shape.bytes && shape.bytes <= last);
    return ranges;
}

static json_t *collect(const struct config *config)
{
    struct shape shape = {0};
    struct config *for_team;
    size_t last;
    if (!parse_team(&shape.traits) || config_for_team(config, &shape.traits, &for_team) != UCC_OK)
        return NULL;
    if (!parse_collective(&shape, for_team ? for_team : config) || !parse_sizes(&shape, &last)) {
        config_release(for_team);
        return NULL;
    }
    struct shape team = shape_of_team(&shape.traits, for_team ? for_team : config);
    shape.components = team.components;
    shape.shares_memory = team.shares_memory;
    shape.has_domains = team.has_domains;
    json_t *ranges = sweep(shape, last, for_team ? for_team : config);
    config_release(for_team);
    return json_pack("{ss si si so}", "collective", coll_name(shape.kind), "ranks", (int)shape.traits.size, "hosts",
                     (int)shape.traits.hosts, "ranges", ranges);
}

static void print_size(long long bytes)
{
    unsigned unit = 0;
    for (; bytes && bytes % KIB == 0 && unit < 3; unit++)
        bytes /= KIB;
    printf("%6lld%c ", bytes, " kmg"[unit]);
}

static void print(const json_t *facts)
{
    printf("# %s, ranks: %lld, hosts: %lld\n#  from      to  choice\n", text_at(facts, "collective"),
           number_at(facts, "ranks"), number_at(facts, "hosts"));
    size_t index;
    const json_t *range;
    json_array_foreach (json_object_get(facts, "ranges"), index, range) {
        const json_t *choice = json_object_get(range, "choice");
        print_size(number_at(range, "first_bytes"));
        print_size(number_at(range, "last_bytes"));
        if (text_at(choice, "algorithm"))
            printf(" %s %s", text_at(choice, "component"), text_at(choice, "algorithm"));
        else
            printf(" refused: the settings leave nothing that can run it");
        if (number_at(choice, "radix"))
            printf(", radix %lld", number_at(choice, "radix"));
        if (number_at(choice, "segment_bytes"))
            printf(", segments of %lld bytes", number_at(choice, "segment_bytes"));
        putchar('\n');
    }
}

const struct view choose_view = {
    {0, "choose", "COLLECTIVE", "the algorithm that would run it", &collective_text}, options, collect, print};
