/* Messages for the user. A failure is logged once, where it is found. */
#ifndef TUTTI_UTIL_LOG_H
#define TUTTI_UTIL_LOG_H

#include "util/base.h"

enum log_level { LOG_FATAL, LOG_ERROR, LOG_WARN, LOG_DIAG, LOG_INFO, LOG_DEBUG, LOG_TRACE };

/* Writes one line if LOG_LEVEL admits it. */
void log_message(enum log_level level, const char *format, ...) EXPORTED(log_message) PRINTF_LIKE(2) COLD;

/* Writes one line whatever LOG_LEVEL is, for output that another setting asked for. */
void log_always(const char *format, ...) PRINTF_LIKE(1) COLD;

/* Logs an error and has the value `status`. A macro, so that static analysis sees that value. */
#define log_failure(status, ...) (log_message(LOG_ERROR, __VA_ARGS__), (status))

/* Process-wide. `file` may hold %h and %p; empty means standard output. */
void log_configure(enum log_level level, const char *file);

/* The same, for the messages that come before the first log_configure. After that it does nothing. */
void log_configure_early(enum log_level level, const char *file);

/* A warning that the process gives only once, however often its text comes up. */
void log_warn_once(const char *format, ...) PRINTF_LIKE(1) COLD;

/* Adds to a string, as far as it fits. */
void text_append(char *text, size_t room, const char *format, ...) PRINTF_LIKE(3);

const char *status_text(ucc_status_t status);

#endif
