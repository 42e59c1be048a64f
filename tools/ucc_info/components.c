/* The layers and transports: whether they can run, how they rank, and their algorithms. */
#include "core/cl.h"
#include "tl/ucp/algorithms/plans.h"
#include "util/module.h"
#include "view.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>

enum { COMPONENTS = CL_COUNT + TL_COUNT };

/* What a layer and a transport have in common. */
struct component {
    const char *family, *name;
    const struct algorithm *(*algorithm_at)(enum coll_kind kind, unsigned index);
    int (*offer)(const struct shape *shape, const struct config *config, struct choice *choice);
};

static struct component component_at(unsigned index)
{
    if (index < CL_COUNT)
        return (struct component){"cl", cl_names[index], all_cls[index]->algorithm_at, all_cls[index]->offer};
    index -= CL_COUNT;
    return (struct component){"tl", tl_names[index], all_tls[index]->algorithm_at, all_tls[index]->offer};
}

static void set_for_component(json_t *facts, const struct component *component, json_t *value)
{
    char key[32];
    snprintf(key, sizeof key, "%s/%s", component->family, component->name);
    json_object_set_new(facts, key, value);
}

static json_t *try_modules(void)
{
    json_t *modules = json_array();
    char pattern[PATH_MAX + 32];
    glob_t found = {0};
    snprintf(pattern, sizeof pattern, "%s/tutti/libtutti_*.so", module_library_folder());
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        bool loads = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE) != NULL;
        json_array_append_new(
            modules, json_pack("{so so?}", "path", user_text(path), "error", loads ? NULL : user_text(dlerror())));
    }
    globfree(&found);
    return modules;
}

static json_t *collect_transports(const struct config *config)
{
    static const char *const purposes[TL_COUNT] = {[TL_SELF] = "teams of one rank",
                                                   [TL_SHM] = "ranks on one host, through shared memory",
                                                   [TL_UCP] = "any ranks, through UCX",
                                                   [TL_CUDA] = "device memory on one host, through CUDA IPC"};
    const struct context_settings *settings = config_values(config, &context_setting_table);
    json_t *transports = json_array();
    for (unsigned id = 0; id < TL_COUNT; id++)
        json_array_append_new(transports, json_pack("{ss ss sb}", "name", tl_names[id], "joins", purposes[id],
                                                    "allowed", id == TL_SELF || (settings->tls >> id & 1)));
    return json_pack("{so so}", "list", transports, "modules", try_modules());
}

static void print_transports(const json_t *facts)
{
    size_t index;
    const json_t *item;
    json_array_foreach (json_object_get(facts, "list"), index, item)
        printf("tl/%-5s %s%s\n", text_at(item, "name"), text_at(item, "joins"),
               json_is_true(json_object_get(item, "allowed")) ? "" : " (left out by UCC_TLS)");
    json_array_foreach (json_object_get(facts, "modules"), index, item)
        printf("module   %s: %s\n", text_at(item, "path"), text_at(item, "error") ? text_at(item, "error") : "loads");
}

const struct view transports_view = {{'t', "transports", NULL, "the transports, and whether each module loads here"},
                                     NULL,
                                     collect_transports,
                                     print_transports};

/* A score depends on the team, so this is the best for an allreduce of one rank, of one host and of several. */
static int best_score(const struct component *component, const struct config *config)
{
    static const struct {
        struct team_traits traits;
        unsigned transports;
    } teams[] = {{{1, 1, 1, 1}, 1U << TL_SELF}, {{8, 1, 8, 8}, 1U << TL_SHM}, {{32, 4, 8, 8}, 1U << TL_UCP}};
    const struct reduction *sum = exec_reductions[UCC_DT_FLOAT32 >> UCC_DATATYPE_SHIFT][UCC_OP_SUM];
    int best = SCORE_NONE;
    for (size_t i = 0; i < ARRAY_LENGTH(teams); i++) {
        const struct shape shape = {COLL_ALLREDUCE, KIB, sum, teams[i].traits, teams[i].transports};
        struct choice choice = {0};
        int score = component->offer(&shape, config, &choice);
        best = score > best ? score : best;
    }
    return best;
}

static json_t *collect_scores(const struct config *config)
{
    json_t *scores = json_object();
    for (unsigned i = 0; i < COMPONENTS; i++) {
        struct component component = component_at(i);
        set_for_component(scores, &component, json_integer(best_score(&component, config)));
    }
    return scores;
}

static void print_scores(const json_t *facts)
{
    const char *name;
    json_t *score;
    puts("# The highest score runs a collective. Each component's best for an allreduce of 1 KiB:");
    json_object_foreach ((json_t *)facts, name, score)
        printf("%-9s %lld\n", name, json_integer_value(score));
}

const struct view scores_view = {
    {'s', "scores", NULL, "the scores of the layers and transports"}, NULL, collect_scores, print_scores};

static const char BY_NUMBER[] = "numbered";

static void append_name(json_t *kinds, enum coll_kind kind, const char *name)
{
    if (!json_object_get(kinds, coll_names[kind]))
        json_object_set_new(kinds, coll_names[kind], json_array());
    json_array_append_new(json_object_get(kinds, coll_names[kind]), json_string(name));
}

/* A number in a TUNE rule is that of one of UCC's algorithms, and not a place in our own list. */
static json_t *list_by_number(void)
{
    json_t *kinds = json_object();
    for (size_t i = 0; i < ucp_catalogue.alias_count; i++)
        append_name(kinds, ucp_catalogue.aliases[i].kind, ucp_catalogue.aliases[i].ours);
    return kinds;
}

static json_t *collect_algorithms(const struct config *config)
{
    (void)config;
    json_t *facts = json_object();
    for (unsigned i = 0; i < COMPONENTS; i++) {
        struct component component = component_at(i);
        json_t *kinds = json_object();
        for (enum coll_kind kind = 0; component.algorithm_at && kind < COLL_KINDS; kind++) {
            const struct algorithm *algorithm;
            for (unsigned index = 0; (algorithm = component.algorithm_at(kind, index)); index++)
                append_name(kinds, kind, algorithm->name);
        }
        set_for_component(facts, &component, kinds);
    }
    json_object_set_new(facts, BY_NUMBER, list_by_number());
    return facts;
}

static void print_algorithms(const json_t *facts)
{
    const char *component, *kind;
    json_t *kinds, *names, *name;
    size_t index;
    json_object_foreach ((json_t *)facts, component, kinds) {
        bool numbered = strcmp(component, BY_NUMBER) == 0;
        if (numbered)
            puts("What UCC's numbers stand for in UCC_TL_UCP_TUNE:");
        else if (json_object_size(kinds))
            printf("%s algorithms:\n", component);
        json_object_foreach (kinds, kind, names) {
            printf("  %-16s", kind);
            json_array_foreach (names, index, name) {
                if (numbered)
                    printf(" %zu:%s", index, json_string_value(name));
                else
                    printf(" %s", json_string_value(name));
            }
            putchar('\n');
        }
    }
}

const struct view algorithms_view = {
    {'A', "algorithms", NULL, "the algorithms of each collective"}, NULL, collect_algorithms, print_algorithms};
