/* Settings files: lines of NAME=value, [headers] and comments. */
#include "util/ascii.h"
#include "util/config_store.h"
#include "util/log.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

enum { LONGEST_LINE = 64 * KIB };

static const char blanks[] = " \t\f\v";

struct reader {
    struct config *config;
    FILE *stream;
    const char *path;
    enum source source;
    unsigned line;
    char where[PATH_MAX + 16];
    bool in_section;
    uint64_t rules_name; /* a hash of the name that last got rules in this section, or 0 */
    struct condition condition;
    ucc_status_t status; /* the first error ends the reading */
};

/* Up to LF, CRLF or CR. False at the end of the file. */
static bool read_raw_line(struct reader *reader, char *line, size_t capacity)
{
    size_t length = 0;
    int next;
    while ((next = getc(reader->stream)) != EOF && next != '\n' && next != '\r' && next && length + 1 < capacity)
        line[length++] = (char)next;
    line[length] = '\0';
    if (next == '\r') {
        int after = getc(reader->stream);
        if (after != '\n' && after != EOF)
            ungetc(after, reader->stream);
    } else if (ferror(reader->stream)) {
        reader->status = log_failure(UCC_ERR_IO_ERROR, "cannot read %s: %s", reader->path, strerror(errno));
    } else if (next == '\0') {
        reader->status =
            log_failure(UCC_ERR_INVALID_PARAM, "%sthis is not plain text; save it as UTF-8", reader->where);
    } else if (next != EOF && next != '\n') {
        reader->status =
            log_failure(UCC_ERR_INVALID_PARAM, "%sthe line is longer than %d bytes", reader->where, LONGEST_LINE);
    }
    return length || next != EOF;
}

/* Past a byte order mark, an indent, and a shell's "export". */
static const char *start_of_content(const char *line)
{
    const char *rest = ascii_after(line, "\xef\xbb\xbf");
    line = rest ? rest : line;
    line += strspn(line, blanks);
    rest = ascii_after(line, "export ");
    return rest ? rest + strspn(rest, " \t") : line;
}

const char *config_find_comment(const char *text)
{
    const char *at = text;
    while (*at && !(at > text && strchr(blanks, at[-1]) && (*at == '#' || *at == ';')))
        at++;
    return at;
}

static void report_unknown(const struct reader *reader, const char *shown, const char *name)
{
    char nearest[SETTING_NAME_BYTES];
    if (config_nearest_name(reader->config, NULL, name ? name : shown, nearest))
        log_warn_once("%s%.200s is not a setting; did you mean UCC_%s?", reader->where, shown, nearest);
    else if (name ? config_is_foreign_name(NULL, name) : strcasestr(shown, "_UCC_") != NULL)
        log_message(LOG_INFO, "%s%.200s has no effect here", reader->where, shown);
    else
        log_warn_once("%s%.200s is not a setting; `ucc_info -c` lists them", reader->where, shown);
}

/* A # also joins rules. One that touches a rule does that; with a blank between, the rule may be commented out. */
static bool starts_a_rule(const struct reader *reader, const struct setting *setting, char *mark)
{
    if (*mark != '#' || !setting || !setting->is_rule)
        return false;
    char *end = mark + (config_find_comment(mark) - mark), kept = *end;
    *end = '\0';
    bool touches = !strchr(blanks, mark[1]), is_rule = setting->is_rule(mark + 1);
    if (is_rule ? !touches : touches && strstr(mark, ":@"))
        log_warn_once("%s\"%.200s\" is read as a comment; if it is a rule, put the whole value in quotes",
                      reader->where, mark);
    *end = kept;
    return is_rule && touches;
}

/* Takes off the comment and the quotes. NULL if a quote is not closed. */
static const char *bare_value(const struct reader *reader, const struct setting *setting, char *text)
{
    bool quoted = *text == '"' || *text == '\'';
    for (char *end = text; *end;) {
        end += config_find_comment(end) - end;
        char *last = end - 1;
        while (last > text && strchr(blanks, *last))
            last--;
        if (quoted ? last > text && *last == *text : !starts_a_rule(reader, setting, end)) {
            last[!quoted] = '\0';
            return text + quoted;
        }
    }
    return quoted ? NULL : text;
}

/* Rules look as if they add up from line to line. */
static void check_for_replaced_rules(struct reader *reader, const struct assignment *assignment)
{
    uint64_t name = 1;
    for (const char *at = assignment->shown; *at; at++)
        name = hash_word(name, (uint64_t)ascii_upper(*at));
    if (name == reader->rules_name)
        log_warn_once("%sthis replaces the earlier %s; to keep both, join the rules with #", reader->where,
                      assignment->shown);
    reader->rules_name = *assignment->text ? name : 0;
}

static ucc_status_t assign_line(struct reader *reader, const char *shown, char *text)
{
    struct assignment assignment = {.where = reader->where,
                                    .shown = shown,
                                    .source = reader->source,
                                    .condition = reader->in_section ? &reader->condition : NULL};
    assignment.name = config_strip_prefix(reader->config, shown, &assignment.prefixed);
    const struct setting *setting = config_find_setting(reader->config, assignment.name);
    if (!(assignment.text = bare_value(reader, setting, text)))
        return log_failure(UCC_ERR_INVALID_PARAM, "%sthe quote in the value of %.200s is not closed", reader->where,
                           shown);
    if (!setting) {
        report_unknown(reader, shown, assignment.name);
        return UCC_OK;
    }
    if (setting->is_rule)
        check_for_replaced_rules(reader, &assignment);
    return config_assign(reader->config, &assignment);
}

static ucc_status_t take_line(struct reader *reader, char *line)
{
    line += start_of_content(line) - line;
    if (!*line || *line == '#' || *line == ';')
        return UCC_OK;
    if (*line == '[') {
        reader->in_section = true;
        reader->rules_name = 0;
        return condition_parse(reader->where, line + 1, &reader->condition);
    }
    char *separator = line + strcspn(line, "=:");
    const char *comment = config_find_comment(line);
    if (!*separator || comment < separator)
        return log_failure(UCC_ERR_INVALID_PARAM, "%sexpected UCC_NAME=value, a [header] or a # comment",
                           reader->where);
    char *value = separator + 1 + strspn(separator + 1, blanks);
    if (value == comment)
        *value = '\0';
    *separator = '\0';
    return assign_line(reader, ascii_trim(line), ascii_trim(value));
}

ucc_status_t config_read_stream(struct config *config, FILE *stream, const char *path, enum source source)
{
    struct reader reader = {config, stream, path, source};
    char *line = malloc(LONGEST_LINE + 1);
    if (!line)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory to read %s", path);
    while (reader.status == UCC_OK) {
        snprintf(reader.where, sizeof reader.where, "%s:%u: ", path, ++reader.line);
        if (!read_raw_line(&reader, line, LONGEST_LINE + 1) || reader.status != UCC_OK)
            break;
        reader.status = take_line(&reader, line);
    }
    free(line);
    return reader.status;
}
