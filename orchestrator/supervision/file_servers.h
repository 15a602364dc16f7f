/*
 * The FUSE and network file systems whose files helpers have been given. A helper maps its files,
 * so a server that stops in the middle of a read stops the helper, which serves all tenants.
 */
#pragma once

#include <sys/types.h>

#include "orchestrator/processes/binary.h"

/* Notes that a helper is to get this file. False if its server is being avoided. */
bool file_servers_allow(const struct file_identity *file);

/* Avoids each server whose files were given out since then. False if there is none. */
bool file_servers_blame(u64 since, pid_t helper);
