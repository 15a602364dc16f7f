#include "native/base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "native/base/cleanup.h"
#include "native/base/memory.h"
#include "native/base/text.h"

enum log_level log_threshold = LOG_LEVEL_INFO;
bool log_erases_line;

void (*log_writer)(enum log_level level, const char *format, const char *line) = log_write_text;

void log_write_text(UNUSED enum log_level level, UNUSED const char *format, const char *line)
{
    (void)fprintf(stderr, "%sstackweave: %s\n", log_erases_line ? "\r\033[K" : "", line);
}

static typeof(log_writer) writer_before;
static char *first_error;

static void keep_error(enum log_level level, UNUSED const char *format, const char *line)
{
    if (level == LOG_LEVEL_ERROR && !first_error)
        first_error = duplicate_text(line);
}

void log_catch_errors(void)
{
    writer_before = log_writer;
    log_writer = keep_error;
}

char *log_caught_error(void)
{
    log_writer = writer_before;
    return STEAL(first_error);
}

__attribute__((format(printf, 2, 0))) static void write_line(enum log_level level,
                                                             const char *format, va_list arguments)
{
    char line[2048];
    /* NOLINTNEXTLINE(clang-analyzer-security.VAList): it does not know C23's va_start() */
    (void)vsnprintf(line, sizeof(line), format, arguments);
    text_make_printable(line);
    log_writer(level, format, line);
}

void log_message(enum log_level level, const char *format, ...)
{
    if (level > log_threshold)
        return;
    va_list arguments;
    va_start(arguments, format);
    write_line(level, format, arguments);
    va_end(arguments);
}

void log_failure(int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    errno = abs(error);
    write_line(LOG_LEVEL_ERROR, format, arguments);
    va_end(arguments);
}
