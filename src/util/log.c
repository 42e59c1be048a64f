#include "util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <ucc/api/tutti/recovery.h>
#include <unistd.h>

/* A pipe takes a write of this length whole, so the lines of different ranks never mix. */
enum { LINE_BYTES = PIPE_BUF, WARNINGS_REMEMBERED = 256 };

static const char *const level_labels[] = {"FATAL", "ERROR", "WARN", "DIAG", "INFO", "DEBUG", "TRACE"};

static atomic_uint most_verbose = LOG_WARN;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for all that follows */
static bool configured;
static char file_pattern[PATH_MAX];
static uint64_t warnings[WARNINGS_REMEMBERED];
static size_t warning_count;

void text_append(char *text, size_t room, const char *format, ...)
{
    size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text + length, room - length, format, arguments);
    va_end(arguments);
}

/* Opened for each line: messages are rare, and so a fork, a rotation or a closed descriptor does no harm. */
static int open_output(const char *host)
{
    if (!file_pattern[0])
        return STDOUT_FILENO;
    char path[PATH_MAX + 1] = "";
    for (const char *at = file_pattern; *at; at++) {
        if (at[0] != '%' || (at[1] != 'h' && at[1] != 'p'))
            text_append(path, sizeof path, "%c", *at);
        else if (*++at == 'h')
            text_append(path, sizeof path, "%s", host);
        else
            text_append(path, sizeof path, "%d", (int)getpid());
    }
    int output = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (output >= 0)
        return output;
    dprintf(STDOUT_FILENO, "[%s:%d] tutti WARN cannot open the log file %s: %s\n", host, (int)getpid(), path,
            strerror(errno));
    file_pattern[0] = '\0';
    return STDOUT_FILENO;
}

static void write_line(enum log_level level, const char *format, va_list arguments)
{
    int callers_errno = errno;
    char host[HOST_NAME_MAX + 1] = "", line[LINE_BYTES];
    gethostname(host, HOST_NAME_MAX);
    size_t length = (size_t)snprintf(line, sizeof line, "[%s:%d] tutti %s ", host, (int)getpid(), level_labels[level]);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    for (; line[length]; length++)
        if ((unsigned char)line[length] < ' ')
            line[length] = ' '; /* a user's text must not start a line of its own */
    line[length++] = '\n';

    pthread_mutex_lock(&lock);
    int output = open_output(host);
    while (write(output, line, length) < 0 && errno == EINTR)
        continue;
    if (file_pattern[0])
        close(output);
    pthread_mutex_unlock(&lock);
    errno = callers_errno;
}

static bool admits(enum log_level level)
{
    return level <= atomic_load_explicit(&most_verbose, memory_order_relaxed);
}

static _Thread_local char last_error[512];

const char *tutti_last_error(void)
{
    return last_error;
}

void log_message(enum log_level level, const char *format, ...)
{
    va_list arguments;
    if (level == LOG_ERROR) {
        va_start(arguments, format);
        (void)vsnprintf(last_error, sizeof last_error, format, arguments);
        va_end(arguments);
    }
    if (!admits(level))
        return;
    va_start(arguments, format);
    write_line(level, format, arguments);
    va_end(arguments);
}

void log_always(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(LOG_INFO, format, arguments);
    va_end(arguments);
}

static bool first_time(const char *text)
{
    uint64_t hash = hash_text(0, text);
    bool seen = false;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < min_size(warning_count, WARNINGS_REMEMBERED); i++)
        seen |= warnings[i] == hash;
    if (!seen)
        warnings[warning_count++ % WARNINGS_REMEMBERED] = hash;
    pthread_mutex_unlock(&lock);
    return !seen;
}

void log_warn_once(const char *format, ...)
{
    char text[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (admits(LOG_WARN) && first_time(text))
        log_message(LOG_WARN, "%s", text);
}

static void configure(enum log_level level, const char *file, bool early)
{
    pthread_mutex_lock(&lock);
    if (!early || !configured) {
        configured = !early;
        atomic_store_explicit(&most_verbose, level, memory_order_relaxed);
        snprintf(file_pattern, sizeof file_pattern, "%s", file ? file : "");
    }
    pthread_mutex_unlock(&lock);
}

void log_configure(enum log_level level, const char *file)
{
    configure(level, file, false);
}

void log_configure_early(enum log_level level, const char *file)
{
    configure(level, file, true);
}

const char *status_text(ucc_status_t status)
{
    switch (status) {
    case UCC_OK: return "Success";
    case UCC_INPROGRESS: return "In progress";
    case UCC_OPERATION_INITIALIZED: return "Initialized, not yet posted";
    case UCC_ERR_NOT_SUPPORTED: return "Not supported";
    case UCC_ERR_NOT_IMPLEMENTED: return "Not implemented";
    case UCC_ERR_INVALID_PARAM: return "Invalid parameter";
    case UCC_ERR_NO_MEMORY: return "Out of memory";
    case UCC_ERR_NO_RESOURCE: return "Resource not available";
    case UCC_ERR_NO_MESSAGE: return "Failed; see the log";
    case UCC_ERR_NOT_FOUND: return "Not found";
    case UCC_ERR_TIMED_OUT: return "Timed out";
    case UCC_ERR_IO_ERROR: return "Input or output error";
    default: return "Unknown status";
    }
}
