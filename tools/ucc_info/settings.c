/* The settings: as a file that reads back, and as the manual's table. */
#include "util/config_store.h"
#include "view.h"

static const char *with_hidden, *with_help;

static json_t *describe(const struct config_entry *entry)
{
    const struct setting *setting = entry->setting;
    char syntax[SETTING_SYNTAX_BYTES];
    setting_syntax(setting, syntax);
    return json_pack("{ss++ so ss ss ss ss? sb sb}", "name", "UCC_", entry->table->prefix, setting->name, "value",
                     user_text(config_entry_text(entry)), "default", setting->default_value, "takes", syntax, "help",
                     setting->help, "component", entry->table->component, "shared", setting->flags & SETTING_SHARED,
                     "hidden", setting->flags & SETTING_HIDDEN);
}

static json_t *describe_all(const struct config *config, bool hidden_too)
{
    json_t *settings = json_array();
    for (size_t i = 0; i < config->entry_count; i++)
        if (hidden_too || !(config->entries[i].setting->flags & SETTING_HIDDEN))
            json_array_append_new(settings, describe(&config->entries[i]));
    return settings;
}

/* The text form is the library's own, which needs the config and not the facts. */
static struct config *kept;

static json_t *collect_settings(const struct config *config)
{
    kept = config_clone(config);
    return kept ? describe_all(config, with_hidden) : complain("out of memory");
}

static void print_settings(const json_t *facts)
{
    (void)facts;
    config_print(kept, stdout, NULL,
                 UCC_CONFIG_PRINT_CONFIG | (with_help ? UCC_CONFIG_PRINT_DOC : 0) |
                     (with_hidden ? UCC_CONFIG_PRINT_HIDDEN : 0));
}

static const struct flag settings_options[] = {
    {'a', "all", NULL, "also the hidden ones, which are for tests", &with_hidden},
    {'f', "full", NULL, "with help for each", &with_help},
    {0},
};

const struct view settings_view = {{'c', "settings", NULL, "the settings, with the file and the environment applied"},
                                   settings_options,
                                   collect_settings,
                                   print_settings};

static json_t *collect_table(const struct config *config)
{
    return describe_all(config, false);
}

static void print_cell(const char *text, const char *quote)
{
    printf("| %s", *text ? quote : "");
    for (const char *at = text; *at; at++) {
        if (*at == '|' || (!*quote && (*at == '<' || *at == '*')))
            putchar('\\');
        putchar(*at == '\n' ? ' ' : *at);
    }
    printf("%s ", *text ? quote : "");
}

static void print_table(const json_t *facts)
{
    puts("| Setting | Default | Takes | Shared | Meaning |\n|---|---|---|---|---|");
    size_t index;
    const json_t *setting;
    json_array_foreach (facts, index, setting) {
        print_cell(text_at(setting, "name"), "`");
        print_cell(text_at(setting, "default"), "`");
        print_cell(text_at(setting, "takes"), "");
        print_cell(json_is_true(json_object_get(setting, "shared")) ? "yes" : "", "");
        print_cell(text_at(setting, "help"), "");
        puts("|");
    }
}

const struct view markdown_view = {
    {0, "markdown", NULL, "the settings and their defaults, as a Markdown table"}, NULL, collect_table, print_table};
