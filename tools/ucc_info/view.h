/* One thing that ucc_info can show. To add one, define it in a file of its own and list it in main.c. */
#ifndef TUTTI_UCC_INFO_VIEW_H
#define TUTTI_UCC_INFO_VIEW_H

#include "plan/component.h"

#include <jansson.h>

struct flag {
    char letter;          /* 0 for none */
    const char *name;     /* without the dashes */
    const char *argument; /* its name in the help; NULL if it takes none */
    const char *help;
    const char **value; /* becomes the argument, or "", when the flag is given; may be NULL in a view's own flag */
};

struct view {
    struct flag flag;           /* its name is also the view's key in JSON */
    const struct flag *options; /* ends with a NULL name; may be NULL. Any of them asks for the view too */

    /* The facts, which --json prints as they are. NULL after a message. */
    json_t *(*collect)(const struct config *config);

    /* The same facts as text. */
    void (*print)(const json_t *facts);
};

/* Writes one line to standard error, and returns NULL. */
json_t *complain(const char *format, ...) PRINTF_LIKE(1);

/* jansson uses it too, so no view has to check an allocation. */
void *allocate_or_exit(size_t bytes);

/* A JSON string from any bytes: those that are not UTF-8 become "?". */
json_t *user_text(const char *text);

/* Prints an array of integers as one line, such as 0-3,8. */
void print_numbers(const json_t *numbers);

static inline const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static inline long long number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* In components.c: a bit for the id of each that the settings allow or name. It loads those. */
unsigned usable_components(const struct config *config);

/* In choose.c: what a context of just this team would know of it. */
struct shape shape_of_team(const struct team_traits *traits, const struct config *config);

#endif
