/* Applies the rules of the TUNE setting to the catalogue. */
#include "cl/basic/basic.h"
#include "cl/basic/tune.h"
#include "util/ascii.h"
#include "util/log.h"

#include <stdatomic.h>
#include <stdlib.h>

static const char setting[] = "UCC_TL_UCP_TUNE";

/* A setting as it was read. They are few and never change, so they stay until the library is unloaded. */
struct rule_set {
    struct rule_set *next;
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

/* UCC's algorithm of this name or index, or NULL. */
static const struct alias *find_alias(enum coll_kind kind, const char *name)
{
    char *end;
    unsigned long index = strtoul(name, &end, 10);
    for (const struct alias *alias = aliases; alias->theirs; alias++)
        if (alias->kind == kind && (*end ? !strcmp(alias->theirs, name) : !index--))
            return alias;
    return NULL;
}

static const struct candidate *find_candidate(enum coll_kind kind, const char *name)
{
    const struct alias *alias = find_alias(kind, name);
    const struct candidate *candidate;
    for (unsigned i = 0; (candidate = catalogue_at(kind, i)); i++) {
        if (!strcmp(candidate->algorithm.name, alias ? alias->ours : name))
            break;
    }
    return candidate;
}

/* Among the components that have a bit in `usable`. */
static bool find_outside(enum coll_kind kind, const char *name, unsigned usable, struct tuning *tuning)
{
    for (const struct component **each = components; *each; each++) {
        const struct algorithm *algorithm;
        bool has_any = (*each)->is_outside && (*each)->algorithm_at && (*each)->offer && usable >> (*each)->id & 1;
        for (unsigned i = 0; has_any && (algorithm = (*each)->algorithm_at(kind, i)); i++) {
            if (ascii_same(algorithm->name, name)) {
                *tuning = (struct tuning){tuning->score, .outside = *each, .algorithm = algorithm};
                return true;
            }
        }
    }
    return false;
}

/* A rule for several collectives may name an algorithm that only some of them have. */
static bool names_known_algorithm(const struct tune_rule *rule)
{
    for (unsigned kind = 0; kind < COLL_KINDS; kind++)
        if ((rule->kinds & 1U << kind) &&
            (find_candidate(kind, rule->algorithm) || find_outside(kind, rule->algorithm, ~0U, &(struct tuning){0})))
            return true;
    return false;
}

/* 0 if any is bad. */
static size_t count_rules(const char *text)
{
    struct tune_parser parser = {text};
    struct tune_rule rule;
    size_t count = 0;
    for (; tune_next_rule(&parser, &rule); count++)
        if (*rule.algorithm && !names_known_algorithm(&rule))
            return log_failure(0, "%s is ignored: \"@%s\" is no algorithm of that collective; ucc_info -A lists them",
                               setting, rule.algorithm);
    if (parser.problem)
        return log_failure(0, "%s is ignored: \"%.*s\" %s", setting, parser.culprit_length, parser.culprit,
                           parser.problem);
    return count;
}

static void report_substitutes(const struct tune_rule *rule)
{
    if (!rule->for_host)
        log_message(LOG_WARN, "%s: a rule for device memory alone has no effect, since ranks may differ in memory type",
                    setting);
    for (unsigned kind = 0; kind < COLL_KINDS && *rule->algorithm; kind++) {
        const struct alias *alias = rule->kinds & 1U << kind ? find_alias(kind, rule->algorithm) : NULL;
        if (alias && strcmp(alias->theirs, alias->ours) != 0)
            log_message(LOG_WARN, "%s: %s has no algorithm %s here; using the nearest, %s", setting, coll_name(kind),
                        alias->theirs, alias->ours);
    }
}

/* NULL when memory is short. */
static const struct rule_set *rule_set_of(const char *text)
{
    for (const struct rule_set *set = atomic_load(&rule_sets); set; set = set->next)
        if (!strcmp(set->text, text))
            return set;

    size_t count = count_rules(text), length = strlen(text) + 1;
    struct rule_set *set = malloc(sizeof *set + count * sizeof *set->rules + length);
    if (!set)
        return NULL;
    *set = (struct rule_set){atomic_load(&rule_sets), memcpy(set->rules + count, text, length), count};
    struct tune_parser parser = {text};
    for (size_t i = 0; i < count && tune_next_rule(&parser, &set->rules[i]); i++)
        report_substitutes(&set->rules[i]);
    while (!atomic_compare_exchange_weak(&rule_sets, &set->next, set))
        continue;
    return set;
}

static void apply(const struct tune_rule *rule, const struct shape *shape, struct tuning *tuning)
{
    if (!tune_rule_matches(rule, shape))
        return;
    if (rule->score != TUNE_NO_SCORE)
        tuning->score = rule->score;
    const struct candidate *named = *rule->algorithm ? find_candidate(shape->kind, rule->algorithm) : NULL;
    const struct alias *alias = named ? find_alias(shape->kind, rule->algorithm) : NULL;
    if (named)
        *tuning = (struct tuning){tuning->score, named, alias && !strcmp(alias->theirs, "onesided")};
    else if (*rule->algorithm)
        find_outside(shape->kind, rule->algorithm, shape->components, tuning);
}

struct tuning rules_apply(const char *tune, const struct shape *shape)
{
    struct tuning tuning = {SCORE_FLAT, NULL};
    if (!tune || !*tune)
        return tuning;
    const struct rule_set *set = rule_set_of(tune);
    for (size_t i = 0; set && i < set->count; i++)
        apply(&set->rules[i], shape, &tuning);
    /* Short of memory, this rank must still choose as the others do. */
    if (!set && count_rules(tune)) {
        struct tune_parser parser = {tune};
        for (struct tune_rule rule; tune_next_rule(&parser, &rule);)
            apply(&rule, shape, &tuning);
    }
    return tuning;
}
