/* Which settings a name stands for, and which it was meant to. */
#include "util/ascii.h"
#include "util/config_store.h"

static bool in_component(const struct config_entry *entry, const char *component)
{
    return !component || (entry->table->component && ascii_same(entry->table->component, component));
}

enum name_match config_match_name(const struct config_entry *entry, const char *component, const char *name)
{
    const struct setting *setting = entry->setting;
    if (!in_component(entry, component))
        return NAME_OTHER;
    if (setting->alias && ascii_same(name, setting->alias))
        return NAME_EXACT;
    if (ascii_same(name, setting->name))
        return NAME_GENERAL;
    const char *rest = ascii_after(name, entry->table->prefix);
    return rest && ascii_same(rest, setting->name) ? NAME_EXACT : NAME_OTHER;
}

const struct setting *config_find_setting(const struct config *config, const char *name)
{
    for (size_t i = 0; name && i < config->entry_count; i++)
        if (config_match_name(&config->entries[i], NULL, name) != NAME_OTHER)
            return config->entries[i].setting;
    return NULL;
}

const char *config_strip_prefix(const struct config *config, const char *variable, bool *prefixed)
{
    const char *name = config->prefix[0] ? ascii_after(ascii_after(variable, config->prefix), "UCC_") : NULL;
    *prefixed = name != NULL;
    return name ? name : ascii_after(variable, "UCC_");
}

/* How many letters must be added, dropped, replaced or swapped with a neighbour. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, SETTING_NAME_BYTES), b_length = strnlen(b, SETTING_NAME_BYTES);
    size_t rows[3][SETTING_NAME_BYTES + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *above_that = rows[(i + 1) % 3];
        for (size_t j = 0; j <= b_length; j++) {
            row[j] = i + j;
            if (i == 0 || j == 0)
                continue;
            int x = ascii_upper(a[i - 1]), y = ascii_upper(b[j - 1]);
            row[j] = min_size(min_size(above[j], row[j - 1]) + 1, above[j - 1] + (x != y));
            if (i > 1 && j > 1 && x == ascii_upper(b[j - 2]) && y == ascii_upper(a[i - 2]))
                row[j] = min_size(row[j], above_that[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

static void consider(const char *name, const char *prefix, const char *rest, size_t *least, char *nearest)
{
    char candidate[SETTING_NAME_BYTES];
    snprintf(candidate, sizeof candidate, "%s%s", prefix, rest);
    size_t distance = edit_distance(name, candidate);
    if (distance < *least) {
        *least = distance;
        memcpy(nearest, candidate, strlen(candidate) + 1);
    }
}

bool config_nearest_name(const struct config *config, const char *component, const char *name,
                         char nearest[SETTING_NAME_BYTES])
{
    size_t least = SIZE_MAX;
    nearest[0] = '\0';
    for (size_t i = 0; i < config->entry_count; i++) {
        const struct config_entry *entry = &config->entries[i];
        if (!in_component(entry, component))
            continue;
        consider(name, entry->table->prefix, entry->setting->name, &least, nearest);
        consider(name, "", entry->setting->name, &least, nearest);
        if (entry->setting->alias)
            consider(name, "", entry->setting->alias, &least, nearest);
    }
    return !least || (least <= (strlen(nearest) < 7 ? 1U : 2U) && !config_is_foreign_name(component, name));
}
