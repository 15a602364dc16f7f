/* A helper's open modules. It can open nothing itself, so it asks the supervisor. */
#pragma once

#include "native/symbols.h"
#include "runtimes/helper/protocol.h"

/* The descriptors with which a helper is started. */
#define HELPER_CHANNEL ((struct channel){.socket = 3, .body = 4})

/* Valid until modules_trim(). */
int modules_get(u32 id, struct module **ret);
#define MODULES_KEPT 24
void modules_trim(size_t kept);
bool modules_are_open(void);

/* A module of the caller's own. -ESTALE if the file was overwritten after it was mapped. */
int modules_open(u32 id, struct module **ret);

int modules_open_debug_file(u32 id, enum file_root root, const char *path);
