/* Checks and copies of a destination's settings. destination_problem() is in delivery.h. */
#pragma once

#include "orchestrator/upload/delivery.h"

enum upload_format {
    UPLOAD_PYROSCOPE,
    UPLOAD_OTLP,
    UPLOAD_STUDIO,
    UPLOAD_FORMAT_COUNT,
};

/* UPLOAD_FORMAT_COUNT for a name that is none. NULL is Pyroscope. */
enum upload_format upload_format_of(const char *name);

/* NULL, or what is wrong with an HTTP or HTTPS URL. Never quotes it. */
const char *url_problem(const char *url);

/* NULL stays NULL. */
char *copy_setting(const char *text);
bool same_setting(const char *left, const char *right);

/* Every setting is a text, so they can be taken in turn. */
#define DESTINATION_SETTING_COUNT (sizeof(struct destination_settings) / sizeof(const char *))
const char **destination_setting(const struct destination_settings *settings, size_t index);

struct destination_settings destination_settings_copy(const struct destination_settings *settings);
void destination_settings_done(struct destination_settings *settings);
bool destination_settings_equal(const struct destination_settings *left,
                                const struct destination_settings *right);
