/* gProfiler's collapsed stacks, as in its .col files and in uploads to Performance Studio. */
#pragma once

#include <jansson.h>

#include "orchestrator/profile/profile.h"

/* Keeps a percentage to the digits that it had. */
#define COL_JSON_FLAGS JSON_REAL_PRECISION(6)

enum col_part {
    COL_INDEX = 1 << 0,
    COL_CONTAINER_FIELD = 1 << 1, /* with the index, as in the format's first version */
    COL_CONTAINER_NAMES = 1 << 2,
    COL_APPLICATION_IDS = 1 << 3,
    COL_METRICS = 1 << 4,
};

struct col_options {
    const char *host_name;
    u64 agent_start; /* since the Unix epoch */
    u32 omits;       /* of `enum col_part` */
};

struct col_time {
    char text[sizeof("2026-01-31T09:05:00")];
};

/* Errors show in ferror(). */
void col_write(const struct profile *profile, const struct col_options *options, FILE *stream);

/* In UTC, with no zone. */
struct col_time col_time_of(u64 time);
/* A new object of `cpu_avg` and `mem_avg`. */
json_t *col_metrics(const struct profile *profile, const struct col_options *options);
