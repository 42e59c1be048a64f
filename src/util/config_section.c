/* The headers of a settings file, such as [team_size=2-8 ppn=1]. */
#include "util/ascii.h"
#include "util/config_store.h"
#include "util/log.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

static const char blanks[] = " \t";
static const char *const trait_keys[TRAITS] = {"team_size", "nnodes", "ppn", "sock"};

/* A name may have several rows. */
static const struct {
    const char *name;
    unsigned family, first_model, last_model;
} x86_models[] = {
    {"haswell", 6, 0x3c, 0x3c}, {"haswell", 6, 0x3f, 0x3f},  {"broadwell", 6, 0x4f, 0x4f}, {"broadwell", 6, 0x56, 0x56},
    {"skylake", 6, 0x55, 0x55}, {"skylake", 6, 0x5e, 0x5e},  {"icelake", 6, 0x6a, 0x6c},   {"naples", 0x17, 0x00, 0x0f},
    {"rome", 0x17, 0x30, 0x3f}, {"milan", 0x19, 0x00, 0x0f}, {"genoa", 0x19, 0x10, 0x1f},
};

enum cpu_match { CPU_UNKNOWN, CPU_OTHER, CPU_MINE };

static enum cpu_match match_vendor(const char *name)
{
#ifdef __x86_64__
    const char *mine = __builtin_cpu_is("intel") ? "intel" : __builtin_cpu_is("amd") ? "amd" : "";
#else
    const char *mine = "arm";
#endif
    if (ascii_same(name, mine))
        return CPU_MINE;
    return ascii_same(name, "intel") || ascii_same(name, "amd") || ascii_same(name, "arm") ? CPU_OTHER : CPU_UNKNOWN;
}

static enum cpu_match match_model(const char *name)
{
    unsigned signature = 0;
#ifdef __x86_64__
    unsigned unused[3];
    __get_cpuid(1, &signature, &unused[0], &unused[1], &unused[2]);
#endif
    unsigned family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
    unsigned model = (signature >> 4 & 0xf) | (signature >> 12 & 0xf0);
    enum cpu_match match = CPU_UNKNOWN;
    for (size_t i = 0; i < ARRAY_LENGTH(x86_models) && match != CPU_MINE; i++) {
        bool fits =
            family == x86_models[i].family && model >= x86_models[i].first_model && model <= x86_models[i].last_model;
        if (ascii_same(name, x86_models[i].name))
            match = fits ? CPU_MINE : CPU_OTHER;
    }
    return match;
}

/* N, N-M or N-inf. */
static bool read_range(const char **at, uint64_t *least, uint64_t *most)
{
    if (!read_decimal(at, least))
        return false;
    *most = *least;
    const char *next = *at + strspn(*at, blanks);
    if (*next != '-')
        return true;
    *at = next + 1 + strspn(next + 1, blanks);
    const char *after_inf = ascii_after(*at, "inf");
    if (!after_inf)
        return read_decimal(at, most) && *least <= *most;
    *at = after_inf;
    *most = UINT64_MAX;
    return true;
}

static bool read_cpu_name(const char *where, const char **at, enum cpu_match (*match)(const char *),
                          struct condition *condition)
{
    char name[32];
    size_t length = strcspn(*at, " \t,=]");
    if (length == 0 || length >= sizeof name)
        return false;
    memcpy(name, *at, length);
    name[length] = '\0';
    *at += length;
    if (match(name) == CPU_UNKNOWN)
        log_warn_once("%sTutti knows no processor \"%s\", so this section applies nowhere", where, name);
    condition->other_cpu |= match(name) != CPU_MINE;
    return true;
}

/* Moves past "key =" if that comes next. */
static bool read_key(const char **at, const char *key)
{
    const char *rest = ascii_after(*at, key);
    if (!rest || *(rest += strspn(rest, blanks)) != '=')
        return false;
    *at = rest + 1 + strspn(rest + 1, blanks);
    return true;
}

static bool read_term(const char *where, const char **at, struct condition *condition)
{
    for (unsigned trait = 0; trait < TRAITS; trait++)
        if (read_key(at, trait_keys[trait]))
            return read_range(at, &condition->least[trait], &condition->most[trait]);
    if (read_key(at, "vendor"))
        return read_cpu_name(where, at, match_vendor, condition);
    return read_key(at, "model") && read_cpu_name(where, at, match_model, condition);
}

ucc_status_t condition_parse(const char *where, const char *header, struct condition *condition)
{
    *condition = (struct condition){0};
    for (unsigned trait = 0; trait < TRAITS; trait++)
        condition->most[trait] = UINT64_MAX;
    const char *at = header;
    while (*(at += strspn(at, " \t,")) != ']') {
        const char *term = at;
        if (!*at)
            return log_failure(UCC_ERR_INVALID_PARAM, "%sthe header has no closing ]", where);
        if (!read_term(where, &at, condition))
            return log_failure(UCC_ERR_INVALID_PARAM,
                               "%scannot read \"%.200s\" in the header; it takes team_size, nnodes, ppn or sock as "
                               "KEY=N or KEY=N-M, and vendor=NAME or model=NAME",
                               where, term);
    }
    at += 1 + strspn(at + 1, blanks);
    if (*at && *at != '#' && *at != ';')
        return log_failure(UCC_ERR_INVALID_PARAM, "%s\"%.200s\" after the header needs a line of its own", where, at);
    return UCC_OK;
}

bool condition_is_about_teams(const struct condition *condition)
{
    for (unsigned trait = 0; trait < TRAITS; trait++)
        if (condition->least[trait] > 1 || condition->most[trait] != UINT64_MAX)
            return true;
    return false;
}

bool condition_holds(const struct condition *condition, const struct team_traits *traits)
{
    const rank_t values[TRAITS] = {traits->size, traits->hosts, traits->ranks_per_host, traits->ranks_per_socket};
    for (unsigned trait = 0; trait < TRAITS; trait++)
        if (values[trait] < condition->least[trait] || values[trait] > condition->most[trait])
            return false;
    return true;
}
