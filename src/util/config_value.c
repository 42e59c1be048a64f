/* The syntax of each type of setting. Nothing here depends on the locale. */
#include "util/ascii.h"
#include "util/config_store.h"
#include "util/log.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>

static const char blanks[] = " \t";

/* The index of the word among `names`, in any letter case, or -1. */
static int find_word(const char *const *names, const char *word, size_t length)
{
    for (int i = 0; names[i]; i++)
        if (strlen(names[i]) == length && ascii_equal(names[i], word, length))
            return i;
    return -1;
}

static int find_text(const char *const *names, const char *text)
{
    text += strspn(text, blanks);
    return find_word(names, text, strlen(text));
}

static bool parse_bool(const char *text, bool *flag)
{
    static const char *const words[] = {"n", "y", "no", "yes", "off", "on", "false", "true", "0", "1", NULL};
    int index = find_text(words, text);
    *flag = index % 2 == 1;
    return index >= 0;
}

static bool apply_byte_unit(const char *unit, uint64_t *bytes)
{
    static const char *const units[] = {"", "b", "bytes", "k", "kb", "kib", "m", "mb", "mib", "g", "gb", "gib", NULL};
    int index = find_text(units, unit);
    return index >= 0 && !__builtin_mul_overflow(*bytes, UINT64_C(1) << (index / 3 * 10), bytes);
}

static bool takes_auto(const struct setting *setting)
{
    return setting->default_value && ascii_same(setting->default_value, "auto");
}

static bool parse_number(const struct setting *setting, const char *text, uint64_t *number)
{
    if (ascii_same(text, "auto")) {
        *number = SETTING_AUTO;
        return takes_auto(setting);
    }
    if (ascii_same(text, "inf"))
        *number = UINT64_MAX;
    else if (!read_decimal(&text, number) || *number == SETTING_AUTO ||
             (setting->type == SETTING_BYTES ? !apply_byte_unit(text, number) : *text != '\0'))
        return false;
    return *number >= setting->least && (!setting->most || *number <= setting->most);
}

static bool parse_seconds(const struct setting *setting, const char *text, double *seconds)
{
    if (ascii_same(text, "auto")) {
        *seconds = SETTING_AUTO_SECONDS;
        return takes_auto(setting);
    }
    static const char *const units[] = {"", "ns", "us", "ms", "s", "sec", "m", "min", NULL};
    static const double scales[] = {1, 1e-9, 1e-6, 1e-3, 1, 1, 60, 60};
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return false;
    char *unit;
    *seconds = strtod_l(text, &unit, plain);
    freelocale(plain);
    int index = find_text(units, unit);
    if (unit == text || index < 0 || isnan(*seconds) || signbit(*seconds))
        return false;
    *seconds *= scales[index];
    return true;
}

static bool parse_set(const char *const *names, const char *text, uint64_t *set)
{
    static const char separators[] = ", \t";
    uint64_t all = 0;
    for (unsigned i = 0; names[i]; i++)
        all |= UINT64_C(1) << i;
    bool empty = *text == '\0', inverted = *text == '^';
    text += inverted;
    *set = 0;
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        int index = find_word(names, text, length);
        if (index < 0 && !(length == 3 && ascii_equal(text, "all", length)))
            return false;
        *set |= index < 0 ? all : UINT64_C(1) << index;
        text += length;
    }
    bool named_any = *set != 0;
    *set = inverted ? all & ~*set : *set;
    return named_any || empty;
}

bool setting_parse(const struct setting *setting, const char *text, union setting_value *value)
{
    memset(value, 0, sizeof *value);
    switch (setting->type) {
    case SETTING_BOOL: return parse_bool(text, &value->flag);
    case SETTING_COUNT:
    case SETTING_BYTES: return parse_number(setting, text, &value->number);
    case SETTING_SECONDS: return parse_seconds(setting, text, &value->seconds);
    case SETTING_CHOICE: return (int)(value->choice = (unsigned)find_text(setting->names, text)) >= 0;
    case SETTING_SET: return parse_set(setting->names, text, &value->number);
    case SETTING_TEXT: value->text = text; break;
    }
    return true;
}

size_t setting_size(const struct setting *setting)
{
    switch (setting->type) {
    case SETTING_BOOL: return sizeof(bool);
    case SETTING_CHOICE: return sizeof(unsigned);
    case SETTING_TEXT: return sizeof(char *);
    default: return sizeof(uint64_t);
    }
}

void setting_syntax(const struct setting *setting, char syntax[SETTING_SYNTAX_BYTES])
{
    static const char *const openings[] = {
        [SETTING_BOOL] = "y or n",
        [SETTING_COUNT] = "a whole number",
        [SETTING_BYTES] = "bytes",
        [SETTING_SECONDS] = "a time (with us, ms, s or m), or inf",
        [SETTING_TEXT] = "text",
        [SETTING_CHOICE] = "one of",
        [SETTING_SET] = "all, a list or a ^list of",
    };
    snprintf(syntax, SETTING_SYNTAX_BYTES, "%s", openings[setting->type]);
    if (setting->least || setting->most)
        text_append(syntax, SETTING_SYNTAX_BYTES, " from %" PRIu64, setting->least);
    if (setting->most)
        text_append(syntax, SETTING_SYNTAX_BYTES, " to %" PRIu64, setting->most);
    if (setting->type == SETTING_BYTES)
        text_append(syntax, SETTING_SYNTAX_BYTES, " (with k, m or g)%s", setting->most ? "" : ", or inf");
    if ((setting->type == SETTING_COUNT || setting->type == SETTING_BYTES || setting->type == SETTING_SECONDS) &&
        takes_auto(setting))
        text_append(syntax, SETTING_SYNTAX_BYTES, ", or auto");
    for (unsigned i = 0; setting->names && setting->names[i]; i++)
        text_append(syntax, SETTING_SYNTAX_BYTES, "%s %s", i ? "," : "", setting->names[i]);
}
