/* The grammar of TUNE settings: rules joined by '#', whose parts are joined by ':' and come in any order. */
#ifndef TUTTI_CL_BASIC_TUNE_H
#define TUTTI_CL_BASIC_TUNE_H

#include "plan/component.h"

enum { TUNE_MAX_RANGES = 16, TUNE_MAX_NAME = 32, TUNE_NO_SCORE = -1 };

/* Both ends belong to a range. With no ranges, every value matches. */
struct tune_ranges {
    unsigned count;
    struct {
        uint64_t least, most;
    } at[TUNE_MAX_RANGES];
};

struct tune_rule {
    unsigned kinds; /* a bit for each enum coll_kind */
    bool for_host;  /* it names no memory type, or names host among them */
    int score;
    char algorithm[TUNE_MAX_NAME]; /* a name in lower case or an index; empty when there is none */
    struct tune_ranges bytes, sizes;
};

struct tune_parser {
    const char *rest;
    const char *problem; /* NULL unless a rule was bad */
    const char *culprit; /* the text that has the problem */
    int culprit_length;
};

/* False at the end of the text, and at a bad rule. */
bool tune_next_rule(struct tune_parser *parser, struct tune_rule *rule);

/* Whether the text is surely a rule, and no remark such as "2025" or "bcast: @ring was slower". */
bool tune_is_rule(const char *text);

bool tune_rule_matches(const struct tune_rule *rule, const struct shape *shape);

#endif
