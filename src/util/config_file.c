/* Settings files. inih splits the lines; our reader counts them, and takes the headers, which inih would cut short. */
#include "util/ascii.h"
#include "util/config_store.h"
#include "util/log.h"

#include <errno.h>
#include <ini.h>
#include <limits.h>
#include <stdlib.h>

enum { LONGEST_LINE = 64 * KIB };

struct reader {
    struct config *config;
    FILE *stream;
    const char *path;
    enum source source;
    unsigned line;
    char where[PATH_MAX + 16];
    bool in_section;
    struct condition condition;
    ucc_status_t status; /* the first error ends the reading */
};

/* inih is linked in statically, so these are ours alone. */
__attribute__((constructor)) static void configure_inih(void)
{
    ini_use_stack = false;
    ini_initial_alloc = LONGEST_LINE + 1;
    ini_max_line = LONGEST_LINE + 1;
    ini_inline_comment_prefixes = ";#";
    ini_stop_on_first_error = true;
}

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

/* Past a byte order mark, an indent, which inih would take for a continued value, and a shell's "export". */
static const char *start_of_content(const char *line)
{
    const char *rest = ascii_after(line, "\xef\xbb\xbf");
    line = rest ? rest : line;
    line += strspn(line, " \t\f\v");
    rest = ascii_after(line, "export ");
    return rest ? rest + strspn(rest, " \t") : line;
}

static char *next_line(char *line, int capacity, void *stream)
{
    struct reader *reader = stream;
    snprintf(reader->where, sizeof reader->where, "%s:%u: ", reader->path, ++reader->line);
    if (!read_raw_line(reader, line, (size_t)capacity) || reader->status != UCC_OK)
        return NULL;
    const char *content = start_of_content(line);
    if (*content == '[') {
        reader->in_section = true;
        reader->status = condition_parse(reader->where, content + 1, &reader->condition);
        content = "";
    }
    memmove(line, content, strlen(content) + 1);
    return reader->status == UCC_OK ? line : NULL;
}

static void report_unknown(const struct reader *reader, const char *shown, const char *name)
{
    char nearest[SETTING_NAME_BYTES];
    if (config_nearest_name(reader->config, NULL, name ? name : shown, nearest))
        log_warn_once("%s%.200s is not a setting; did you mean UCC_%s?", reader->where, shown, nearest);
    else if (name ? config_is_foreign_name(name) : strcasestr(shown, "_UCC_") != NULL)
        log_message(LOG_INFO, "%s%.200s has no effect here", reader->where, shown);
    else
        log_warn_once("%s%.200s is not a setting; `ucc_info -c` lists them", reader->where, shown);
}

static ucc_status_t assign_line(struct reader *reader, const char *shown, const char *text)
{
    struct assignment assignment = {.where = reader->where,
                                    .shown = shown,
                                    .text = text,
                                    .source = reader->source,
                                    .condition = reader->in_section ? &reader->condition : NULL};
    assignment.name = config_strip_prefix(reader->config, shown, &assignment.prefixed);
    ucc_status_t status = assignment.name ? config_assign(reader->config, &assignment) : UCC_ERR_NO_MESSAGE;
    if (status != UCC_ERR_NO_MESSAGE)
        return status;
    report_unknown(reader, shown, assignment.name);
    return UCC_OK;
}

static int take_pair(void *user, const char *section, const char *name, const char *value)
{
    (void)section;
    struct reader *reader = user;
    size_t length = strlen(value);
    size_t quoted = *value == '"' || *value == '\'';
    char *text = NULL;
    if (quoted && (length < 2 || value[length - 1] != *value))
        reader->status =
            log_failure(UCC_ERR_INVALID_PARAM, "%sthe quote in the value of %.200s is not closed", reader->where, name);
    else if ((text = strndup(value + quoted, length - 2 * quoted)))
        reader->status = assign_line(reader, name, text);
    else
        reader->status = log_failure(UCC_ERR_NO_MEMORY, "no memory to read %s", reader->path);
    free(text);
    return reader->status == UCC_OK;
}

ucc_status_t config_read_stream(struct config *config, FILE *stream, const char *path, enum source source)
{
    struct reader reader = {config, stream, path, source};
    int result = ini_parse_stream(next_line, &reader, take_pair, &reader);
    if (reader.status != UCC_OK || result == 0)
        return reader.status;
    if (result < 0)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory to read %s", path);
    return log_failure(UCC_ERR_INVALID_PARAM, "%sexpected UCC_NAME=value, a [header] or a # comment", reader.where);
}
