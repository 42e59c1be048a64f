#include "select/tuning.h"

#include "select/tune.h"
#include "util/log.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

/* A setting as it was read. They are few and never change, so they stay until the library is unloaded. */
struct rule_set {
    struct rule_set *next;
    const struct catalogue *catalogue;
    const char *text; /* after the rules */
    size_t count;
    struct tune_rule rules[];
};

static _Atomic(struct rule_set *) rule_sets;

__attribute__((destructor)) static void free_rule_sets(void)
{
    for (struct rule_set *set = atomic_exchange(&rule_sets, NULL), *next; set; set = next) {
        next = set->next;
        free(set);
    }
}

const struct candidate *catalogue_at(const struct catalogue *catalogue, enum coll_kind kind, unsigned index)
{
    for (size_t i = 0; i < catalogue->candidate_count; i++)
        if (catalogue->candidates[i].kind == kind && !index--)
            return &catalogue->candidates[i];
    return NULL;
}

/* UCC's algorithm of this name or index, or NULL. */
static const struct alias *find_alias(const struct catalogue *catalogue, enum coll_kind kind, const char *name)
{
    char *end;
    unsigned long index = strtoul(name, &end, 10);
    for (const struct alias *alias = catalogue->aliases; alias < catalogue->aliases + catalogue->alias_count; alias++)
        if (alias->kind == kind && (*end ? !strcmp(alias->theirs, name) : !index--))
            return alias;
    return NULL;
}

static const struct candidate *find_candidate(const struct catalogue *catalogue, enum coll_kind kind, const char *name)
{
    const struct alias *alias = find_alias(catalogue, kind, name);
    for (size_t i = 0; i < catalogue->candidate_count; i++) {
        const struct candidate *candidate = &catalogue->candidates[i];
        if (candidate->kind == kind && !strcmp(candidate->recipe.algorithm.name, alias ? alias->ours : name))
            return candidate;
    }
    return NULL;
}

/* A rule for several collectives may name an algorithm that only some of them have. */
static bool names_known_algorithm(const struct catalogue *catalogue, const struct tune_rule *rule)
{
    for (unsigned kind = 0; kind < COLL_KINDS; kind++)
        if ((rule->kinds & 1U << kind) && find_candidate(catalogue, kind, rule->algorithm))
            return true;
    return false;
}

/* 0 if any is bad. */
static size_t count_rules(const struct catalogue *catalogue, const char *text)
{
    struct tune_parser parser = {text};
    struct tune_rule rule;
    size_t count = 0;
    for (; tune_next_rule(&parser, &rule); count++)
        if (*rule.algorithm && !names_known_algorithm(catalogue, &rule))
            return log_failure(0, "%s is ignored: \"@%s\" is no algorithm of that collective; ucc_info -A lists them",
                               catalogue->setting, rule.algorithm);
    if (parser.problem)
        return log_failure(0, "%s is ignored: \"%.*s\" %s", catalogue->setting, parser.culprit_length, parser.culprit,
                           parser.problem);
    return count;
}

static void report_substitutes(const struct catalogue *catalogue, const struct tune_rule *rule)
{
    if (!rule->for_host)
        log_message(LOG_WARN, "%s: a rule for device memory alone has no effect, since ranks may differ in memory type",
                    catalogue->setting);
    for (unsigned kind = 0; kind < COLL_KINDS && *rule->algorithm; kind++) {
        const struct alias *alias = rule->kinds & 1U << kind ? find_alias(catalogue, kind, rule->algorithm) : NULL;
        if (alias && strcmp(alias->theirs, alias->ours) != 0)
            log_message(LOG_WARN, "%s: %s has no algorithm %s here; using the nearest, %s", catalogue->setting,
                        coll_names[kind], alias->theirs, alias->ours);
    }
}

/* NULL when memory is short. */
static const struct rule_set *rule_set_of(const struct catalogue *catalogue, const char *text)
{
    for (const struct rule_set *set = atomic_load(&rule_sets); set; set = set->next)
        if (set->catalogue == catalogue && !strcmp(set->text, text))
            return set;

    size_t count = count_rules(catalogue, text), length = strlen(text) + 1;
    struct rule_set *set = malloc(sizeof *set + count * sizeof *set->rules + length);
    if (!set)
        return NULL;
    *set = (struct rule_set){atomic_load(&rule_sets), catalogue, memcpy(set->rules + count, text, length), count};
    struct tune_parser parser = {text};
    for (size_t i = 0; i < count && tune_next_rule(&parser, &set->rules[i]); i++)
        report_substitutes(catalogue, &set->rules[i]);
    while (!atomic_compare_exchange_weak(&rule_sets, &set->next, set))
        continue;
    return set;
}

static void visit_rules(const struct catalogue *catalogue, const char *text,
                        void (*visit)(const struct tune_rule *, void *), void *argument)
{
    if (!text || !*text)
        return;
    const struct rule_set *set = rule_set_of(catalogue, text);
    if (set) {
        for (size_t i = 0; i < set->count; i++)
            visit(&set->rules[i], argument);
    } else if (count_rules(catalogue, text)) {
        /* Short of memory, this rank must still choose as the others do. */
        struct tune_parser parser = {text};
        for (struct tune_rule rule; tune_next_rule(&parser, &rule);)
            visit(&rule, argument);
    }
}

struct verdict {
    const struct catalogue *catalogue;
    const struct shape *shape;
    int score;
    const struct candidate *named;
};

static void apply_rule(const struct tune_rule *rule, void *argument)
{
    struct verdict *verdict = argument;
    if (!tune_rule_matches(rule, verdict->shape))
        return;
    if (rule->score != TUNE_NO_SCORE)
        verdict->score = rule->score;
    const struct candidate *named =
        *rule->algorithm ? find_candidate(verdict->catalogue, verdict->shape->kind, rule->algorithm) : NULL;
    if (named)
        verdict->named = named;
}

int catalogue_offer(const struct catalogue *catalogue, const char *tune, const struct model *model,
                    const struct shape *shape, struct choice *choice)
{
    struct verdict verdict = {catalogue, shape, catalogue->score, NULL};
    visit_rules(catalogue, tune, apply_rule, &verdict);
    if (verdict.named && candidate_time(verdict.named, shape, model, choice) < INFINITY)
        return verdict.score;

    double best = INFINITY;
    for (size_t i = 0; i < catalogue->candidate_count; i++) {
        if (catalogue->candidates[i].kind != shape->kind)
            continue;
        struct choice tried;
        double time = candidate_time(&catalogue->candidates[i], shape, model, &tried);
        if (time < best) {
            best = time;
            *choice = tried;
        }
    }
    return best < INFINITY ? verdict.score : SCORE_NONE;
}

static void keep_highest_score(const struct tune_rule *rule, void *argument)
{
    int *highest = argument;
    if (rule->score > *highest)
        *highest = rule->score;
}

bool catalogue_promoted(const struct catalogue *catalogue, const char *tune)
{
    int highest = catalogue->score;
    visit_rules(catalogue, tune, keep_highest_score, &highest);
    return highest > catalogue->score;
}
