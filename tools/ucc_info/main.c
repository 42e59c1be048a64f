/* ucc_info: what this build of Tutti is, how it is set, and what it would do. */
#include "entry/lib.h"
#include "entry/settings.h"
#include "util/standard_descriptors.h"
#include "view.h"

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

extern const struct view version_view;
extern const struct view build_view;
extern const struct view settings_view;
extern const struct view markdown_view;
extern const struct view transports_view;
extern const struct view scores_view;
extern const struct view algorithms_view;
extern const struct view choose_view;
extern const struct view topology_view;
extern const struct view kernels_view;
extern const struct view devices_view;
extern const struct view hierarchy_view;
extern const struct view live_view;

/* In the order in which they print. */
/* clang-format off */
static const struct view *const views[] = {
    &version_view,
    &build_view,
    &settings_view,
    &markdown_view,
    &transports_view,
    &scores_view,
    &algorithms_view,
    &choose_view,
    &topology_view,
    &kernels_view,
    &devices_view,
    &hierarchy_view,
    &live_view,
};
/* clang-format on */

enum { VIEWS = ARRAY_LENGTH(views), MOST_FLAGS = 64, FIRST_LONG_CODE = 256, EXIT_USAGE = 2 };

static const char *as_json, *wants_help, *env_prefix;

static const struct flag general_flags[] = {
    {0, "prefix", "NAME", "read NAME_UCC_* variables too, as a client does (Open MPI: OMPI)", &env_prefix},
    {0, "json", NULL, "print one JSON object, with a key for each view", &as_json},
    {'h', "help", NULL, "show this help", &wants_help},
};

static struct {
    const struct flag *flag;
    size_t view; /* VIEWS for a general flag */
} flags[MOST_FLAGS];
static size_t flag_count;

json_t *complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("ucc_info: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return NULL;
}

/* The bytes of the UTF-8 character at `text`; 0 if it is none. */
static size_t character_length(const char *text)
{
    for (size_t length = 1; length <= strnlen(text, 4); length++) {
        json_t *valid = json_stringn(text, length);
        json_decref(valid);
        if (valid)
            return length;
    }
    return 0;
}

json_t *user_text(const char *text)
{
    size_t bytes = strlen(text) + 1;
    char *clean = memcpy(allocate_or_exit(bytes), text, bytes);
    for (char *at = clean; *at; at += character_length(at))
        if (!character_length(at))
            *at = '?';
    json_t *string = json_string(clean);
    free(clean);
    return string;
}

void *allocate_or_exit(size_t bytes)
{
    void *memory = malloc(bytes);
    if (!memory) {
        complain("out of memory");
        exit(EXIT_FAILURE);
    }
    return memory;
}

static void add_flag(const struct flag *flag, size_t view)
{
    if (flag_count == MOST_FLAGS)
        abort();
    flags[flag_count].flag = flag;
    flags[flag_count++].view = view;
}

static void list_flags(void)
{
    for (size_t view = 0; view < VIEWS; view++) {
        add_flag(&views[view]->flag, view);
        for (const struct flag *option = views[view]->options; option && option->name; option++)
            add_flag(option, view);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(general_flags); i++)
        add_flag(&general_flags[i], VIEWS);
}

static void print_help(FILE *stream)
{
    fputs("Usage: ucc_info VIEW... [OPTION...]\nShows what this build of Tutti is, how it is set, and what it would "
          "do.\n\n",
          stream);
    for (size_t i = 0; i < flag_count; i++) {
        const struct flag *flag = flags[i].flag;
        bool indented = flags[i].view < VIEWS && flag != &views[flags[i].view]->flag;
        int width = fprintf(stream, "  %s", indented ? "  " : "");
        width += flag->letter ? fprintf(stream, "-%c, ", flag->letter) : 0;
        width += fprintf(stream, "--%s %s", flag->name, flag->argument ? flag->argument : "");
        fprintf(stream, "%*s%s\n", width < 28 ? 28 - width : 1, "", flag->help);
    }
}

static bool parse_arguments(int argc, char **argv, bool wanted[VIEWS + 1])
{
    struct option options[MOST_FLAGS + 1] = {{0}};
    char letters[2 * MOST_FLAGS + 1] = "", *end = letters;
    for (size_t i = 0; i < flag_count; i++) {
        const struct flag *flag = flags[i].flag;
        int code = flag->letter ? flag->letter : FIRST_LONG_CODE + (int)i;
        options[i] = (struct option){flag->name, flag->argument ? required_argument : no_argument, NULL, code};
        if (flag->letter)
            end += sprintf(end, "%c%s", flag->letter, flag->argument ? ":" : "");
    }
    for (int code; (code = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
        size_t i = 0;
        while (i < flag_count && options[i].val != code)
            i++;
        if (i == flag_count)
            return false;
        wanted[flags[i].view] = true;
        if (flags[i].flag->value)
            *flags[i].flag->value = flags[i].flag->argument ? optarg : "";
    }
    if (optind < argc)
        complain("unexpected argument %s", argv[optind]);
    return optind == argc;
}

/* The library logs to standard output, which must hold nothing but what was asked for. */
static bool collect_views(const bool wanted[VIEWS], json_t *all)
{
    int output = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    ucc_lib_config_h config = NULL;
    bool fine = pucc_lib_config_read(env_prefix, NULL, &config) == UCC_OK &&
                components_load(config_of(config), &(unsigned){0}) == UCC_OK;
    for (size_t i = 0; fine && i < VIEWS; i++)
        if (wanted[i])
            fine = json_object_set_new(all, views[i]->flag.name, views[i]->collect(config_of(config))) == 0;
    pucc_lib_config_release(config);
    dup2(output, STDOUT_FILENO);
    close(output);
    return fine;
}

static bool print_views(const bool wanted[VIEWS], const json_t *all)
{
    if (as_json) {
        json_dumpf(all, stdout, JSON_INDENT(2));
        putchar('\n');
    }
    for (size_t i = 0; !as_json && i < VIEWS; i++)
        if (wanted[i])
            views[i]->print(json_object_get(all, views[i]->flag.name));
    bool written = fflush(stdout) == 0 && !ferror(stdout);
    if (!written)
        complain("cannot write the output: %s", strerror(errno));
    return written;
}

int main(int argc, char **argv)
{
    bool wanted[VIEWS + 1] = {false};
    reserve_standard_descriptors();
    list_flags();
    if (!parse_arguments(argc, argv, wanted)) {
        complain("see --help");
        return EXIT_USAGE;
    }
    if (wants_help || !memchr(wanted, true, VIEWS)) {
        print_help(wants_help ? stdout : stderr);
        return wants_help ? EXIT_SUCCESS : EXIT_USAGE;
    }
    json_set_alloc_funcs(allocate_or_exit, free);
    json_t *all = json_object();
    bool fine = collect_views(wanted, all) && print_views(wanted, all);
    json_decref(all);
    return fine ? EXIT_SUCCESS : EXIT_FAILURE;
}
