/* One line on stderr for each message. Control characters in it are shown as `?`. */
#pragma once

#include "native/base/types.h"

enum log_level {
    LOG_LEVEL_ERROR,
    LOG_LEVEL_INFO,
    LOG_LEVEL_DEBUG,
};

extern enum log_level log_threshold;
/* Set while a progress line is on the terminal; the next message erases it. */
extern bool log_erases_line;

/* Gets each message's line, and its format, which tells one kind of message from another. */
extern void (*log_writer)(enum log_level level, const char *format, const char *line);
void log_write_text(enum log_level level, const char *format, const char *line);

/* Until the second call, nothing is written. That one yields the first error, to free, or NULL. */
void log_catch_errors(void);
char *log_caught_error(void);

void log_message(enum log_level level, const char *format, ...) PRINTF(2);
void log_failure(int error, const char *format, ...) PRINTF(2);

/* Logs, with %m standing for the negative errno `error`, and yields `error`. */
#define log_error(error, ...)              \
    ({                                     \
        int logged_ = (error);             \
        log_failure(logged_, __VA_ARGS__); \
        logged_;                           \
    })
#define log_info(...) log_message(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_message(LOG_LEVEL_DEBUG, __VA_ARGS__)
