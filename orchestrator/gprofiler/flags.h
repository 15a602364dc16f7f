/* gProfiler's flags, its GPROFILER_* variables and its config.ini, of which the first one counts.
 */
#pragma once

#include <stdio.h>

#include "native/base/types.h"

/* The flags that we act on. */
enum flag {
    FLAG_CONFIG,
    FLAG_FREQUENCY,
    FLAG_DURATION,
    FLAG_CONTINUOUS,
    FLAG_PIDS,
    FLAG_OUTPUT_FOLDER,
    FLAG_NO_FLAMEGRAPH,
    FLAG_FLAMEGRAPH, /* only ever undoes the one before */
    FLAG_ROTATING,
    FLAG_UPLOAD,
    FLAG_SERVER,
    FLAG_TOKEN,
    FLAG_SERVICE,
    FLAG_UPLOAD_TIMEOUT,
    FLAG_NO_VERIFY,
    FLAG_API_VERSION,
    FLAG_NO_CONTAINER_NAMES,
    FLAG_NO_APPLICATION_METADATA,
    FLAG_NO_APPLICATION_IDS,
    FLAG_NO_METRICS,
    FLAG_NO_METADATA,
    FLAG_MODE,
    FLAG_DOTNET_MODE,
    FLAG_LOG_FILE,
    FLAG_PID_FILE,
    FLAG_HEARTBEAT_FILE,
    FLAG_CONTROLLER_PID,
    FLAG_VERBOSE,
    FLAG_VERSION,
    FLAG_HELP,
    FLAG_COUNT,
};

/* NULL for a flag that was not given, or a switch that is off. They last as long as the process. */
struct flags {
    const char *values[FLAG_COUNT];
};

/* Logs its errors, all of them wrong usage, and a notice of each flag that has no effect. */
int flags_read(int argc, char **argv, struct flags *ret);

const char *flag_name(enum flag flag);
void flags_print(FILE *stream);
