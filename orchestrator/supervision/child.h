/* Starts the programs that are installed beside the supervisor. */
#pragma once

#include <sys/types.h>

#include "native/base/types.h"

#define CHILD_FIRST_FD 3

/*
 * Runs `arguments[0]` from our own folder, in a process group of its own, with `environment` (NULL
 * for none). It gets our stderr, and `fds` as CHILD_FIRST_FD and up; nothing else. Logs its errors.
 */
int child_start(const char *const arguments[], const char *const environment[], const int *fds,
                size_t fd_count, pid_t *ret);
