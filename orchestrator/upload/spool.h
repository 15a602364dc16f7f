/* A folder of stored windows, each named for its start: the history, or a destination's queue. */
#pragma once

#include "native/base/memory.h"

#define HISTORY_FOLDER "history"

struct window_name {
    char text[sizeof("20260131T090500.000Z.pb.gz")];
};

struct spooled {
    u64 start; /* milliseconds since the Unix epoch */
    u64 bytes; /* on disk */
    s64 dated; /* milliseconds since boot, for its age: nobody can set that clock */
    /* For a queue: */
    u64 samples_done;
    u16 suspicions; /* failures that may lie in this very window */
    bool refused;
};

struct spool {
    int folder;
    u64 bytes;
    ARRAY(struct spooled) windows; /* oldest first, whatever their starts say */
};

struct window_name window_name_of(u64 start);
bool window_name_parse(const char *name, u64 *ret);

/* Opens or creates the folder, and lists it. Blocks. */
int spool_open(struct spool *spool, int parent, const char *name);
void spool_done(struct spool *spool);

/* Takes note of a file that is there. */
void spool_add(struct spool *spool, u64 start, u64 size);
struct spooled *spool_find(const struct spool *spool, u64 start);
void spool_remove(struct spool *spool, struct spooled *window);
/* Removes the oldest until the rest are within the limits, or `kept` are left. Returns how many. */
size_t spool_trim(struct spool *spool, u64 bytes_max, u64 age_max, size_t kept);
