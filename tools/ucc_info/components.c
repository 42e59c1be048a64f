/* The layers and transports: whether they can run, how they rank, and their algorithms. */
#include "cl/basic/basic.h"
#include "entry/lib.h"
#include "util/ascii.h"
#include "util/module.h"
#include "view.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>

unsigned usable_components(const struct config *config)
{
    unsigned outside = 0;
    components_load(config, &outside);
    return components_allowed(config) | outside;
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
    unsigned allowed = usable_components(config);
    json_t *transports = json_array();
    for (unsigned id = 0; components[id]; id++) {
        const char *name = ascii_after(components[id]->name, "tl/");
        if (name)
            json_array_append_new(transports,
                                  json_pack("{so so sb}", "name", user_text(name), "joins",
                                            user_text(components[id]->purpose ? components[id]->purpose : ""),
                                            "allowed", allowed >> id & 1));
    }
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

static void raise_score(json_t *scores, const char *name, int score)
{
    if (score >= number_at(scores, name))
        json_object_set_new(scores, name, json_integer(score));
}

/* A score depends on the team, so this is the best for an allreduce of one rank, of one host and of several. */
static json_t *collect_scores(const struct config *config)
{
    static const struct team_traits teams[] = {{1, 1, 1, 1}, {8, 1, 8, 8}, {32, 4, 8, 8}};
    json_t *scores = json_object();
    for (size_t i = 0; i < ARRAY_LENGTH(teams); i++) {
        struct shape shape = shape_of_team(&teams[i], config);
        shape.kind = COLL_ALLREDUCE;
        shape.bytes = KIB;
        shape.reduction = exec_reductions[UCC_DT_FLOAT32 >> UCC_DATATYPE_SHIFT][UCC_OP_SUM];
        for (const struct component **each = components; *each; each++) {
            struct choice choice = {0};
            bool covers = !(*each)->reaches || teams[i].hosts == 1;
            int score = (*each)->offer && covers ? (*each)->offer(&shape, config, SCORE_NONE, &choice) : SCORE_NONE;
            raise_score(scores, (*each)->name, score);
            if (score)
                raise_score(scores, choice.algorithm->component, score);
        }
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
    if (!json_object_get(kinds, coll_name(kind)))
        json_object_set_new(kinds, coll_name(kind), json_array());
    json_array_append_new(json_object_get(kinds, coll_name(kind)), json_string(name));
}

/* A number in a TUNE rule is that of one of UCC's algorithms, and not a place in our own list. */
static json_t *list_by_number(void)
{
    json_t *kinds = json_object();
    for (const struct alias *alias = aliases; alias->theirs; alias++)
        append_name(kinds, alias->kind, alias->ours);
    return kinds;
}

static json_t *collect_algorithms(const struct config *config)
{
    (void)config;
    json_t *facts = json_object();
    for (const struct component **each = components; *each; each++)
        json_object_set_new(facts, (*each)->name, json_object());
    for (enum coll_kind kind = 0; kind < COLL_KINDS; kind++) {
        for (const struct component **each = components; *each; each++) {
            const struct algorithm *algorithm;
            for (unsigned i = 0; (*each)->algorithm_at && (algorithm = (*each)->algorithm_at(kind, i)); i++)
                append_name(json_object_get(facts, algorithm->component), kind, algorithm->name);
        }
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
