/* The formats that can be read. Each logs its errors, with the file's name and the place. */
#pragma once

#include "native/base/log.h"
#include "native/base/memory.h"
#include "orchestrator/profile/profile.h"

/* Far above any real stack. */
#define INPUT_DEPTH_MAX (128 * KIB)

/* Folded text, or gProfiler's. The text ends with a NUL, and is changed. */
int read_folded(const char *path, char *text, struct profile **ret);
/* Ours or another tool's, no longer gzipped. */
int read_pprof(const char *path, const struct buffer *bytes, struct profile **ret);
