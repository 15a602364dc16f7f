/*
 * A thread with a table of descriptors of its own, from which children are started.
 *
 * A new child closes its copy of each of its parent's descriptors, while the parent waits. Closing
 * a file on FUSE waits for the server, so the parent must hold none of the targets' files.
 */
#pragma once

#include <sys/types.h>

#include "native/base/types.h"

#define SPAWNER_FDS_MAX 4

/* Before any target's file is opened. Where it fails, the caller's own thread serves. */
void spawner_start(void);

/* The thread under which /proc lists our children. */
pid_t spawner_thread_id(void);

/* Runs `spawn` there, with copies of the descriptors, and returns its result. */
int spawner_run(int (*spawn)(const int *fds, size_t count, void *context), const int *fds,
                size_t count, void *context);
