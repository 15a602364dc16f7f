/* A profile as pprof, not yet gzipped. */
#pragma once

#include "native/base/memory.h"
#include "orchestrator/profile/profile.h"

#define PPROF_FORMAT_VERSION 1

enum pprof_values {
    PPROF_COUNT_AND_TIME,
    PPROF_TIME_ONLY,
};

/* Appends to `bytes`. */
void pprof_encode(const struct profile *profile, enum pprof_values values, struct buffer *bytes);

/* Reads back what pprof_encode() wrote. -EBADMSG is damage, -ENOTSUP another format version. */
int pprof_decode(const u8 *bytes, size_t size, struct profile **ret);
