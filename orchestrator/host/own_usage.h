/* What our own processes use. */
#pragma once

#include <sys/types.h>

#include "native/base/types.h"

struct own_usage {
    u64 cpu;                                            /* of all, ended ones too */
    u64 supervisor_bytes, uploader_bytes, helper_bytes; /* resident */
};

/* Must be called on the main thread. */
struct own_usage own_usage_read(pid_t uploader);
