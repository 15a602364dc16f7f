#pragma once

#include "native/base/types.h"

struct debuginfod_settings {
    const char *url;          /* NULL for no server */
    const char *cache_folder; /* NULL for the user's own */
    u64 cache_bytes;
    u64 patience; /* how long names wait for a file */
};
