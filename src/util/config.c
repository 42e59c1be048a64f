/* The store of values. Each remembers how strong its source was, so sources can be read in any order. */
#include "util/ascii.h"
#include "util/config_store.h"
#include "util/log.h"

#include <ctype.h>
#include <stdalign.h>
#include <stdlib.h>

static ucc_status_t no_memory(void)
{
    return log_failure(UCC_ERR_NO_MEMORY, "no memory for the settings");
}

const char *config_entry_text(const struct config_entry *entry)
{
    return entry->text ? entry->text : entry->setting->default_value;
}

static bool refresh_value(const struct config_entry *entry)
{
    union setting_value value;
    bool valid = setting_parse(entry->setting, config_entry_text(entry), &value);
    memcpy(entry->values + entry->setting->offset, &value, setting_size(entry->setting));
    return valid;
}

/* `text` has been checked. */
static bool set_entry(struct config_entry *entry, const char *text, unsigned strength)
{
    if (strength < entry->strength)
        return true;
    char *copy = strdup(text);
    if (!copy)
        return false;
    free(entry->text);
    entry->text = copy;
    entry->strength = strength;
    return refresh_value(entry);
}

static bool add_conditional(struct config *config, struct conditional line, const char *text)
{
    struct conditional *grown = reallocarray(config->conditionals, config->conditional_count + 1, sizeof *grown);
    if (!grown)
        return false;
    config->conditionals = grown;
    line.text = strdup(text);
    if (line.text)
        config->conditionals[config->conditional_count++] = line;
    return line.text != NULL;
}

static const struct setting_table *tables[16];

void config_register(const struct setting_table *table)
{
    size_t count = 0;
    while (tables[count])
        count++;
    if (count + 1 < ARRAY_LENGTH(tables))
        tables[count] = table;
}

static size_t padded_size(const struct setting_table *table)
{
    return round_up(table->struct_size, alignof(max_align_t));
}

/* Its values are not set yet. Takes over `prefix`. */
static struct config *allocate(char *prefix)
{
    size_t entries = 0, bytes = 1;
    const struct setting_table *table;
    for (unsigned i = 0; (table = tables[i]); i++) {
        bytes += padded_size(table);
        for (const struct setting *setting = table->settings; setting->name; setting++)
            entries++;
    }
    struct config *config = calloc(1, sizeof *config + entries * sizeof config->entries[0]);
    char *values = calloc(1, bytes);
    if (!config || !values || !prefix) {
        free(config);
        free(values);
        free(prefix);
        return NULL;
    }
    config->prefix = prefix;
    config->values = values;
    for (unsigned i = 0; (table = tables[i]); i++) {
        for (const struct setting *setting = table->settings; setting->name; setting++)
            config->entries[config->entry_count++] = (struct config_entry){table, setting, values};
        values += padded_size(table);
    }
    return config;
}

ucc_status_t config_create(const char *prefix, struct config **result)
{
    char *full_prefix;
    if (asprintf(&full_prefix, "%s%s", prefix ? prefix : "", prefix && *prefix ? "_" : "") < 0)
        return no_memory();
    struct config *config = allocate(full_prefix);
    if (!config)
        return no_memory();
    for (size_t i = 0; i < config->entry_count; i++) {
        const struct setting *setting = config->entries[i].setting;
        if (!refresh_value(&config->entries[i])) {
            config_release(config);
            return log_failure(UCC_ERR_INVALID_PARAM, "the default of %s is not a valid value", setting->name);
        }
    }
    *result = config;
    return UCC_OK;
}

struct config *config_clone(const struct config *config)
{
    struct config *copy = allocate(strdup(config->prefix));
    bool whole = copy != NULL;
    for (size_t i = 0; whole && i < copy->entry_count; i++) {
        const struct config_entry *entry = &config->entries[i];
        whole =
            entry->text ? set_entry(&copy->entries[i], entry->text, entry->strength) : refresh_value(&copy->entries[i]);
    }
    for (size_t i = 0; whole && i < config->conditional_count; i++)
        whole = add_conditional(copy, config->conditionals[i], config->conditionals[i].text);
    if (whole) {
        memcpy(copy->files, config->files, sizeof copy->files);
        return copy;
    }
    config_release(copy);
    return NULL;
}

const char *config_files(const struct config *config)
{
    return config->files;
}

void config_release(struct config *config)
{
    if (!config)
        return;
    for (size_t i = 0; i < config->entry_count; i++)
        free(config->entries[i].text);
    for (size_t i = 0; i < config->conditional_count; i++)
        free(config->conditionals[i].text);
    free(config->conditionals);
    free(config->values);
    free(config->prefix);
    free(config);
}

const void *config_values(const struct config *config, const struct setting_table *table)
{
    for (size_t i = 0; i < config->entry_count; i++)
        if (config->entries[i].table == table)
            return config->entries[i].values;
    return NULL;
}

static char *trimmed_copy(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return strndup(text, length);
}

/* An empty value asks for the default, except where it is a value in itself. */
static const char *text_for(const struct setting *setting, const char *text)
{
    return *text || setting->type == SETTING_TEXT ? text : setting->default_value;
}

static ucc_status_t check_value(const struct config *config, const struct assignment *assignment, const char *text)
{
    ucc_status_t status = UCC_ERR_NO_MESSAGE;
    for (size_t i = 0; i < config->entry_count; i++) {
        const struct setting *setting = config->entries[i].setting;
        if (config_match_name(&config->entries[i], assignment->component, assignment->name) == NAME_OTHER)
            continue;
        union setting_value value;
        if (!setting_parse(setting, text_for(setting, text), &value)) {
            char syntax[SETTING_SYNTAX_BYTES];
            setting_syntax(setting, syntax);
            return log_failure(UCC_ERR_INVALID_PARAM, "%s%s cannot be \"%.200s\"; it takes %s", assignment->where,
                               assignment->shown, text, syntax);
        }
        status = UCC_OK;
    }
    return status;
}

static bool is_per_team(const struct setting *setting)
{
    return setting->flags & (SETTING_SHARED | SETTING_PER_TEAM) && !(setting->flags & SETTING_PER_CONTEXT);
}

/* Why nothing would ever read the value, or NULL. */
static const char *why_too_late(const struct config *config, const struct config_entry *entry,
                                const struct assignment *assignment, const char *text)
{
    if (is_per_team(entry->setting))
        return NULL;
    if (assignment->condition && condition_is_about_teams(assignment->condition))
        return "it is needed before there is a team, so move it above the headers";
    if (assignment->source == SOURCE_ENVIRONMENT || !strcmp(text, config_entry_text(entry)))
        return NULL;
    if (!strcmp(entry->setting->name, "CONFIG_FILE"))
        return *text && !ascii_same(text, "auto") ? "only the environment can name the file" : NULL;
    return config->of_context && entry->table == tables[0] ? "it belongs in the library's config" : NULL;
}

static bool store_value(struct config *config, size_t index, const struct assignment *assignment, const char *text)
{
    struct config_entry *entry = &config->entries[index];
    enum name_match match = config_match_name(entry, assignment->component, assignment->name);
    const struct condition *condition = assignment->condition;
    if (match == NAME_OTHER || (condition && condition->other_cpu))
        return true;
    /* Within a source a prefix counts most, and then a component's own name. Calls to modify count in order. */
    bool exact = match == NAME_EXACT || assignment->source == SOURCE_MODIFY;
    unsigned strength = (assignment->source + (condition != NULL)) * 4 + assignment->prefixed * 2U + exact;
    text = text_for(entry->setting, text);
    const char *reason = why_too_late(config, entry, assignment, text);
    if (reason) {
        log_warn_once("%s%s has no effect here: %s", assignment->where, assignment->shown, reason);
        return true;
    }
    if (condition && is_per_team(entry->setting))
        return add_conditional(config, (struct conditional){*condition, index, .strength = strength}, text);
    return set_entry(entry, text, strength);
}

ucc_status_t config_assign(struct config *config, const struct assignment *assignment)
{
    char *text = trimmed_copy(assignment->text);
    if (!text)
        return no_memory();
    ucc_status_t status = check_value(config, assignment, text);
    for (size_t i = 0; status == UCC_OK && i < config->entry_count; i++)
        if (!store_value(config, i, assignment, text))
            status = no_memory();
    free(text);
    return status;
}

ucc_status_t config_for_team(const struct config *config, const struct team_traits *traits, struct config **result)
{
    struct config *copy = NULL;
    *result = NULL;
    for (size_t i = 0; i < config->conditional_count; i++) {
        const struct conditional *line = &config->conditionals[i];
        if (!condition_holds(&line->condition, traits))
            continue;
        if (!copy)
            copy = config_clone(config);
        if (!copy || !set_entry(&copy->entries[line->entry], line->text, line->strength)) {
            config_release(copy);
            return no_memory();
        }
    }
    *result = copy;
    return UCC_OK;
}

/* Of the value and not its spelling, so that 4k and 4096 agree. */
static uint64_t hash_value(uint64_t hash, const struct setting *setting, const char *text)
{
    union setting_value value;
    setting_parse(setting, text, &value);
    return setting->type == SETTING_TEXT ? hash_text(hash, text) : hash_word(hash, value.number);
}

uint64_t config_shared_hash(const struct config *config)
{
    uint64_t hash = 1;
    for (size_t i = 0; i < config->entry_count; i++)
        if (config->entries[i].setting->flags & SETTING_SHARED)
            hash = hash_value(hash, config->entries[i].setting, config_entry_text(&config->entries[i]));
    for (size_t i = 0; i < config->conditional_count; i++) {
        const struct conditional *line = &config->conditionals[i];
        const struct config_entry *entry = &config->entries[line->entry];
        if (!(entry->setting->flags & SETTING_SHARED) || line->strength < entry->strength)
            continue;
        for (unsigned trait = 0; trait < TRAITS; trait++)
            hash = hash_word(hash_word(hash, line->condition.least[trait]), line->condition.most[trait]);
        hash = hash_value(hash_word(hash_word(hash, line->entry), line->strength), entry->setting, line->text);
    }
    return hash;
}
