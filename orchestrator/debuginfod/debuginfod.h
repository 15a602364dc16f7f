/*
 * Debug files from a debuginfod server. No helper waits for one: it names what it can, and is asked
 * again when the file has come. The uploader downloads it, and the native helper checks it.
 */
#pragma once

#include "orchestrator/debuginfod/settings.h"

/* Embed one, and find its owner with CONTAINER_OF. */
struct download_waiter {
    void (*wake)(struct download_waiter *waiter, bool has_come);
    u64 ticket;
    struct download_waiter *prev, *next;
};

/* Does nothing if the settings name no server. Logs its errors. */
int debuginfod_start(const struct debuginfod_settings *settings);
/* Ends all downloads and waits, for good. */
void debuginfod_stop(void);

/* A descriptor from the cache, or negative errno. -ENODATA calls for the next. Blocks. */
int debuginfod_find(const char *build_id);
/* For a file that was not in the cache at `looked_at`. Returns a ticket, or 0 if none will come. */
u64 debuginfod_fetch(const char *build_id, u64 looked_at);

/* Whether the file is still to come. */
bool debuginfod_is_pending(u64 ticket);
/* Wakes the waiter once, perhaps at once: when the download ends or fails, or patience does. */
void debuginfod_await(u64 ticket, struct download_waiter *waiter);
bool debuginfod_is_awaited(void);
void debuginfod_tick(u64 now);
