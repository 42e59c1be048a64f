/* Feeds arbitrary text to the parser of TUNE rules. */
#include "cl/basic/tune.h"

#include <stdlib.h>

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void check_ranges(const struct tune_ranges *ranges)
{
    require(ranges->count <= TUNE_MAX_RANGES);
    for (unsigned i = 0; i < ranges->count; i++)
        require(ranges->at[i].least <= ranges->at[i].most);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct tune_parser parser = {text};
    for (struct tune_rule rule; tune_next_rule(&parser, &rule);) {
        require(rule.kinds && rule.kinds < 1U << COLL_KINDS);
        require(memchr(rule.algorithm, '\0', TUNE_MAX_NAME) && (rule.score >= 0 || *rule.algorithm));
        check_ranges(&rule.bytes);
        check_ranges(&rule.sizes);
        tune_rule_matches(&rule, &(struct shape){size % COLL_KINDS, size, .traits.size = 4});
    }
    if (parser.problem)
        require(parser.culprit >= text && parser.culprit + parser.culprit_length <= text + strlen(text));
    else
        require(!parser.rest[strspn(parser.rest, "# \t\r\n")]);
    free(text);
    return 0;
}
