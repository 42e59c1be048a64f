/* Settings: each component describes its own in a table, and gets them back as a plain struct. */
#ifndef TUTTI_UTIL_CONFIG_H
#define TUTTI_UTIL_CONFIG_H

#include "util/base.h"

enum setting_type {
    SETTING_BOOL,    /* bool: y, n, yes, no, on, off, true, false, 1, 0 */
    SETTING_COUNT,   /* uint64_t from `least` to `most` */
    SETTING_BYTES,   /* uint64_t from `least` to `most`, with k, m or g; "inf" is UINT64_MAX */
    SETTING_SECONDS, /* double, with us, ms, s or m; "inf" is INFINITY */
    SETTING_TEXT,    /* char *, owned by the config */
    SETTING_CHOICE,  /* unsigned: an index into `names` */
    SETTING_SET,     /* uint64_t: a bit for each of `names`; written as all, a list, or ^list */
};

/* What "auto" reads as, in a count or size whose default is "auto". */
#define SETTING_AUTO (UINT64_MAX - 1)
#define SETTING_AUTO_SECONDS (-1.0) /* and in a time */

enum setting_flags {
    SETTING_HIDDEN = 1,      /* for tests; printed only on request */
    SETTING_SHARED = 2,      /* steers the choice of algorithm, so all ranks of a team must agree on it */
    SETTING_PER_TEAM = 4,    /* is read for each team, as shared ones are, so a section of a file may set it */
    SETTING_PER_CONTEXT = 8, /* is shared, but read before there is a team */
};

struct setting {
    const char *name; /* without UCC_ and the table's prefix */
    const char *default_value;
    const char *help;
    enum setting_type type;
    size_t offset;
    unsigned flags;
    uint64_t least, most;              /* most == 0: no upper limit */
    const char *const *names;          /* ends with NULL */
    const char *alias;                 /* another full name for it, or NULL */
    bool (*is_rule)(const char *text); /* for a text of rules joined by #: tells a rule from a comment */
};

struct setting_table {
    const char *component; /* "tl/shm"; NULL for the library's and the context's own */
    const char *prefix;    /* "TL_SHM_", or "" */
    size_t struct_size;
    const struct setting *settings; /* ends with a NULL name */
};

/* Before any config is made. The library's own table comes first. */
void config_register(const struct setting_table *table);

/* The values of every table. */
struct config;

/* What the header of a config file section can ask of a team. */
struct team_traits {
    rank_t size, hosts, ranks_per_host, ranks_per_socket; /* the last two are the largest over the team */
};

const void *config_values(const struct config *config, const struct setting_table *table);

/* The names of the files that it was read from, or "". */
const char *config_files(const struct config *config);

/* A copy that the caller releases; NULL when memory is short. */
struct config *config_clone(const struct config *config);
void config_release(struct config *config);

/* NULL in *result when no section of the file matches such a team; else a copy with those sections applied. */
ucc_status_t config_for_team(const struct config *config, const struct team_traits *traits, struct config **result);

/* Covers the SETTING_SHARED values, those in sections too. */
uint64_t config_shared_hash(const struct config *config);

#endif
