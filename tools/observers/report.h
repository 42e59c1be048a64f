/* The totals of a profile, as docs/tools.md describes them, and the text that is made from them. */
#ifndef TUTTI_OBSERVERS_REPORT_H
#define TUTTI_OBSERVERS_REPORT_H

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

static inline long long number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* False when memory is short. */
bool write_report(FILE *stream, const json_t *totals);

#endif
