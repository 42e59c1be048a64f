/* Letter case without the locale: under a Turkish one, strcasecmp finds "INFO" and "info" different. */
#ifndef TUTTI_UTIL_ASCII_H
#define TUTTI_UTIL_ASCII_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline int ascii_upper(char letter)
{
    return letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter;
}

/* Compares at most `length` characters. */
static inline bool ascii_equal(const char *a, const char *b, size_t length)
{
    for (size_t i = 0; i < length && (a[i] || b[i]); i++)
        if (ascii_upper(a[i]) != ascii_upper(b[i]))
            return false;
    return true;
}

static inline bool ascii_same(const char *a, const char *b)
{
    return ascii_equal(a, b, (size_t)-1);
}

/* What follows `start` in `text`; NULL if `text` is NULL or starts otherwise. */
static inline const char *ascii_after(const char *text, const char *start)
{
    size_t length = strlen(start);
    return text && ascii_equal(text, start, length) ? text + length : NULL;
}

static inline char *ascii_trim(char *text)
{
    text += strspn(text, " \t\f\v");
    for (size_t length = strlen(text); length && strchr(" \t\f\v", text[length - 1]); length--)
        text[length - 1] = '\0';
    return text;
}

/* Reads decimal digits and moves past them. False if there are none, or too many. */
static inline bool read_decimal(const char **at, uint64_t *number)
{
    const char *start = *at;
    for (*number = 0; **at >= '0' && **at <= '9'; ++*at)
        if (__builtin_mul_overflow(*number, 10, number) || __builtin_add_overflow(*number, **at - '0', number))
            return false;
    return *at != start;
}

#endif
