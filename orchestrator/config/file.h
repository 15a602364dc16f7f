/* The config file, which is INI. These log their errors, with the line, the cause and the fix. */
#pragma once

#include "orchestrator/config/settings.h"

/* The file that these settings name, or the default one. */
const char *config_file_path(const struct settings *settings);

/* Logs nothing, and may block. A default file that is not there reads as empty. */
int config_file_read(const char *path, struct buffer *ret);
int config_file_log_error(int error, const char *path);

/* Works out the settings in force from the same command line as `given`. `remote` may be empty. */
int config_resolve(const struct settings *given, const struct buffer *file,
                   const struct buffer *remote, struct settings *ret);

/* Reads the file into `text`, and works out the settings from it. */
int config_load(const struct settings *given, struct buffer *text, struct settings *ret);

/* Prints settings as a config file. */
void config_print(const struct settings *settings, FILE *stream);
