#include "cl/basic/tune.h"

#include "util/ascii.h"

#include <ctype.h>

struct text {
    const char *begin, *end;
};

enum part { PART_KINDS, PART_MEMORY, PART_BYTES, PART_SIZES, PART_SCORE, PART_ALGORITHM };

static const char *const memory_names[] = {"host", "cuda",         "cuda_managed", "cuda-managed", "cudamanaged",
                                           "rocm", "rocm_managed", "rocm-managed", "rocmmanaged"};

static size_t length_of(struct text text)
{
    return (size_t)(text.end - text.begin);
}

static struct text trimmed(struct text text)
{
    while (text.begin < text.end && isspace((unsigned char)text.begin[0]))
        text.begin++;
    while (text.begin < text.end && isspace((unsigned char)text.end[-1]))
        text.end--;
    return text;
}

/* Takes the next item off a list, whose `begin` is NULL after the last. */
static struct text take(struct text *list, char separator)
{
    const char *found = memchr(list->begin, separator, length_of(*list));
    struct text item = {list->begin, found ? found : list->end};
    list->begin = found ? found + 1 : NULL;
    return trimmed(item);
}

static bool is_word(struct text text, const char *word)
{
    return length_of(text) == strlen(word) && ascii_equal(text.begin, word, length_of(text));
}

static bool read_number(struct text text, bool with_unit, uint64_t *value)
{
    static const char units[] = "KMGT";
    *value = UINT64_MAX;
    if (is_word(text, "inf"))
        return true;
    const char *at = text.begin;
    if (!length_of(text) || !read_decimal(&at, value))
        return false;
    const char *unit = with_unit && at < text.end ? strchr(units, ascii_upper(*at)) : NULL;
    if (unit && __builtin_mul_overflow(*value, UINT64_C(1) << 10 * (unit - units + 1), value))
        return false;
    struct text rest = {unit ? at + 1 : at, text.end};
    return !length_of(rest) || (with_unit && is_word(rest, "b")) || (unit && is_word(rest, "ib"));
}

/* The functions that read a part return what is wrong with it, or NULL. */
static const char *read_ranges(struct text list, bool of_bytes, struct tune_ranges *ranges)
{
    while (list.begin) {
        if (ranges->count == TUNE_MAX_RANGES)
            return "has more than 16 ranges";
        struct text range = take(&list, ',');
        struct text least = take(&range, '-'), most = range.begin ? trimmed(range) : least;
        uint64_t *low = &ranges->at[ranges->count].least, *high = &ranges->at[ranges->count].most;
        if ((of_bytes && !range.begin) || !read_number(least, of_bytes, low) || !read_number(most, of_bytes, high))
            return of_bytes ? "is no list of byte ranges, such as 0-4k,1m-inf"
                            : "is no list of team sizes, such as [2,8-inf]";
        if (*low > *high)
            return "has a range that ends before it begins";
        ranges->count++;
    }
    return NULL;
}

/* A bit for each name in the list; 0 if one is unknown. */
static unsigned read_names(struct text list, const char *const *names, size_t count)
{
    unsigned found = 0;
    while (list.begin) {
        struct text name = take(&list, ',');
        size_t i = 0;
        while (i < count && !is_word(name, names[i]))
            i++;
        if (i == count)
            return 0;
        found |= 1U << i;
    }
    return found;
}

static const char *read_algorithm(struct text name, char algorithm[TUNE_MAX_NAME])
{
    if (!length_of(name) || length_of(name) >= TUNE_MAX_NAME)
        return "names no algorithm";
    for (size_t i = 0; i < length_of(name); i++)
        algorithm[i] = (char)(name.begin[i] >= 'A' && name.begin[i] <= 'Z' ? name.begin[i] - 'A' + 'a' : name.begin[i]);
    return NULL;
}

static const char *read_part(struct text text, struct tune_rule *rule, enum part *part)
{
    uint64_t score;
    if (*text.begin == '@') {
        *part = PART_ALGORITHM;
        return read_algorithm(trimmed((struct text){text.begin + 1, text.end}), rule->algorithm);
    }
    if (*text.begin == '[') {
        *part = PART_SIZES;
        return text.end[-1] == ']' ? read_ranges((struct text){text.begin + 1, text.end - 1}, false, &rule->sizes)
                                   : "lacks its ]";
    }
    if (read_number(text, false, &score)) {
        *part = PART_SCORE;
        rule->score = (int)min_size(score, SCORE_FORCED);
        return NULL;
    }
    if (isdigit((unsigned char)*text.begin)) {
        *part = PART_BYTES;
        return read_ranges(text, true, &rule->bytes);
    }
    unsigned memories = read_names(text, memory_names, ARRAY_LENGTH(memory_names));
    if (memories) {
        *part = PART_MEMORY;
        rule->for_host = memories & 1;
        return NULL;
    }
    *part = PART_KINDS;
    const char *names[COLL_KINDS];
    for (enum coll_kind kind = 0; kind < COLL_KINDS; kind++)
        names[kind] = coll_name(kind);
    rule->kinds = read_names(text, names, COLL_KINDS);
    return rule->kinds ? NULL : "is no list of collectives or of memory types";
}

static bool refuse(struct tune_parser *parser, struct text culprit, const char *problem)
{
    enum { LONGEST_QUOTE = 80 };
    parser->problem = problem;
    parser->culprit = culprit.begin;
    parser->culprit_length = (int)min_size(length_of(culprit), LONGEST_QUOTE);
    return false;
}

bool tune_next_rule(struct tune_parser *parser, struct tune_rule *rule)
{
    const char *begin = parser->rest + strspn(parser->rest, "# \t\r\n");
    if (!*begin)
        return false;
    parser->rest = begin + strcspn(begin, "#");
    struct text whole = {begin, parser->rest};

    *rule = (struct tune_rule){.kinds = (1U << COLL_KINDS) - 1, .for_host = true, .score = TUNE_NO_SCORE};
    unsigned seen = 0;
    for (struct text parts = whole; parts.begin;) {
        struct text text = take(&parts, ':');
        if (!length_of(text))
            continue;
        enum part part;
        const char *problem = read_part(text, rule, &part);
        if (problem)
            return refuse(parser, text, problem);
        if (seen & 1U << part)
            return refuse(parser, text, "is the second part of its kind in one rule");
        seen |= 1U << part;
    }
    if (!(seen & (1U << PART_SCORE | 1U << PART_ALGORITHM)))
        return refuse(parser, whole, "has neither a score nor an @algorithm");
    return true;
}

bool tune_is_rule(const char *text)
{
    struct tune_rule rule;
    bool is_rule = strchr(text, ':') && tune_next_rule(&(struct tune_parser){text}, &rule);
    return is_rule && !strpbrk(rule.algorithm, " \t");
}

static bool within(const struct tune_ranges *ranges, uint64_t value)
{
    for (unsigned i = 0; i < ranges->count; i++)
        if (value >= ranges->at[i].least && value <= ranges->at[i].most)
            return true;
    return !ranges->count;
}

/* The memory type is local to a rank, so it cannot steer a choice: all data counts as host data. */
bool tune_rule_matches(const struct tune_rule *rule, const struct shape *shape)
{
    uint64_t bytes = whole_bytes(shape->kind, shape->bytes, shape->traits.size);
    return (rule->kinds & 1U << shape->kind) && rule->for_host && within(&rule->bytes, bytes) &&
           within(&rule->sizes, shape->traits.size);
}
