/* The inside of a config, for the code that fills or prints one. Components need only config.h. */
#ifndef TUTTI_UTIL_CONFIG_STORE_H
#define TUTTI_UTIL_CONFIG_STORE_H

#include "util/config.h"

/* Where a value came from, weakest first. The sections of a file come right after the file. */
enum source {
    SOURCE_DEFAULT,
    SOURCE_SITE_FILE,
    SOURCE_USER_FILE = SOURCE_SITE_FILE + 2,
    SOURCE_LIB_FILE = SOURCE_USER_FILE + 2,
    SOURCE_CONTEXT_FILE = SOURCE_LIB_FILE + 2,
    SOURCE_ENVIRONMENT = SOURCE_CONTEXT_FILE + 2,
    SOURCE_MODIFY,
};

enum { SETTING_NAME_BYTES = 128, SETTING_SYNTAX_BYTES = 512 };

union setting_value {
    bool flag;
    unsigned choice;
    uint64_t number;
    double seconds;
    const char *text;
};

struct config_entry {
    const struct setting_table *table;
    const struct setting *setting;
    char *values;      /* the struct of its table */
    char *text;        /* as it was written; NULL for the default */
    unsigned strength; /* a weaker value never replaces it */
};

/* The header of a section: for each member of struct team_traits, the range that it admits. */
enum { TRAIT_SIZE, TRAIT_HOSTS, TRAIT_RANKS_PER_HOST, TRAIT_RANKS_PER_SOCKET, TRAITS };
struct condition {
    uint64_t least[TRAITS], most[TRAITS];
    bool other_cpu; /* it names a vendor or model that this host does not have */
};

/* A line under such a header. */
struct conditional {
    struct condition condition;
    size_t entry;
    char *text;
    unsigned strength;
};

struct config {
    char *prefix;    /* "OMPI_", or "" */
    char *values;    /* the structs of all tables */
    bool of_context; /* ucc_init has used the library's own settings already */
    char files[512]; /* that have been read, for the log */
    struct conditional *conditionals;
    size_t conditional_count, entry_count;
    struct config_entry entries[];
};

/* One NAME=value, from anywhere. */
struct assignment {
    const char *where; /* starts a message: "ucc.conf:3: ", or "" */
    const char *shown; /* the name as the user wrote it */
    const char *name;  /* without PREFIX_UCC_ */
    const char *text;
    enum source source;
    bool prefixed;
    const char *component;             /* NULL for all */
    const struct condition *condition; /* NULL outside a section */
};

/* config.c */

/* All defaults. `prefix` may be NULL. */
ucc_status_t config_create(const char *prefix, struct config **result);

/* Sets every setting that the name stands for, or none. UCC_ERR_NO_MESSAGE, and nothing logged, if there is none. */
ucc_status_t config_assign(struct config *config, const struct assignment *assignment);

const char *config_entry_text(const struct config_entry *entry);

/* config_names.c */

enum name_match { NAME_OTHER, NAME_GENERAL, NAME_EXACT };
enum name_match config_match_name(const struct config_entry *entry, const char *component, const char *name);

/* What follows UCC_, or the config's PREFIX_UCC_, in a variable's name. NULL if it starts with neither. */
const char *config_strip_prefix(const struct config *config, const char *variable, bool *prefixed);

/* Writes the closest real name to `nearest`, or "", and returns whether `name` is likely a misspelling of it. */
bool config_nearest_name(const struct config *config, const char *component, const char *name,
                         char nearest[SETTING_NAME_BYTES]);

/* Whether it is one of the settings that UCC has and Tutti does not need. `component` is NULL for any. */
bool config_is_foreign_name(const char *component, const char *name);

/* The first setting that the name stands for, or NULL. */
const struct setting *config_find_setting(const struct config *config, const char *name);

/* config_value.c */

/* A text value points into `text`. */
bool setting_parse(const struct setting *setting, const char *text, union setting_value *value);
size_t setting_size(const struct setting *setting);
void setting_syntax(const struct setting *setting, char syntax[SETTING_SYNTAX_BYTES]);

/* config_section.c */

/* `header` is what follows the opening bracket. */
ucc_status_t condition_parse(const char *where, const char *header, struct condition *condition);
bool condition_is_about_teams(const struct condition *condition);
bool condition_holds(const struct condition *condition, const struct team_traits *traits);

/* config_environment.c */

ucc_status_t config_read_environment(struct config *config);
void config_warn_of_misspelt_variables(const struct config *config);

/* config_file.c */

/* `path` is for messages. After an error the config holds a part of the file. */
ucc_status_t config_read_stream(struct config *config, FILE *stream, const char *path, enum source source);

/* Where a comment starts within a line of a file: at a # or ; after a blank. Else the end of the text. */
const char *config_find_comment(const char *text);

/* config_print.c */

void config_print(const struct config *config, FILE *stream, const char *title, unsigned flags);

#endif
