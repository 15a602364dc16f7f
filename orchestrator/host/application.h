#pragma once

#include "native/base/memory.h"

/*
 * The jar, class, script or module that an interpreter was started with, or NULL. `arguments` are
 * as in /proc/PID/cmdline, and end with a NUL. The caller frees the result.
 */
char *application_of(const char *executable, const struct buffer *arguments);
