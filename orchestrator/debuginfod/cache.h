/* The folder of downloaded debug files, and of marks for those that a server lacks. All blocks. */
#pragma once

#include "native/base/clock.h"
#include "orchestrator/debuginfod/settings.h"

#define MISS_REMEMBERED (10 * 60 * SECOND)

struct debug_cache {
    int folder;
    u64 bytes_max;
    u64 server; /* a hash of its URL, since another may have what this one lacks */
};

/* Logs its errors. */
int debug_cache_open(const struct debuginfod_settings *settings, struct debug_cache *ret);

/* A descriptor; -ENOENT if the server lately lacked the file; -ENODATA if nothing is known. */
int debug_cache_find(const struct debug_cache *cache, const char *build_id);

/* A file with no name, which vanishes unless it is kept. */
int debug_cache_draft(const struct debug_cache *cache);

/* Keeps the draft, or with -1 notes a miss. What was used longest ago makes room. */
int debug_cache_keep(const struct debug_cache *cache, const char *build_id, int draft);
