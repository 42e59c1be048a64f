/* Prints a config as a settings file that reads back the same. */
#include "util/config_store.h"

#include <string.h>

enum { COMMENT_WIDTH = 98 };

static void print_comment(FILE *stream, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n");
        const char *space = length > COMMENT_WIDTH ? memrchr(text, ' ', COMMENT_WIDTH + 1) : NULL;
        length = space ? (size_t)(space - text) : length;
        fprintf(stream, "# %.*s\n", (int)length, text);
        text += length + (text[length] != '\0');
    }
}

static void print_entry(const struct config *config, const struct config_entry *entry, FILE *stream, unsigned flags)
{
    const struct setting *setting = entry->setting;
    if (flags & UCC_CONFIG_PRINT_DOC) {
        char syntax[SETTING_SYNTAX_BYTES];
        setting_syntax(setting, syntax);
        fputc('\n', stream);
        print_comment(stream, setting->help);
        fprintf(stream, "# Takes %s. Default: %s\n", syntax,
                *setting->default_value ? setting->default_value : "empty");
    }
    const char *text = config_entry_text(entry), *quote = "";
    if (*text == '"' || *text == '\'' || *config_find_comment(text))
        quote = strchr(text, '"') ? "'" : "\"";
    if (flags & UCC_CONFIG_PRINT_CONFIG)
        fprintf(stream, "%sUCC_%s%s=%s%s%s\n", config->prefix, entry->table->prefix, setting->name, quote, text, quote);
}

void config_print(const struct config *config, FILE *stream, const char *title, unsigned flags)
{
    if (title && (flags & UCC_CONFIG_PRINT_HEADER))
        print_comment(stream, title);
    for (size_t i = 0; i < config->entry_count; i++)
        if (!(config->entries[i].setting->flags & SETTING_HIDDEN) || (flags & UCC_CONFIG_PRINT_HIDDEN))
            print_entry(config, &config->entries[i], stream, flags);
}
