/* A process's entries under /proc. */
#pragma once

#include "native/base/types.h"

#define DELETED " (deleted)"

/* The length of a path less the note that the kernel puts after a deleted file's. */
size_t proc_path_length(const char *path);

int proc_open(u32 pid, const char *name, int flags);

/* The last number on the line of `status` that starts with `key`. */
int proc_status_number(u32 pid, const char *key, u32 *ret);

bool proc_is_asleep(u32 pid);

struct maps_line {
    u64 start, end, file_offset, device, inode;
    const char *access; /* begins with four letters, such as r-xp */
    const char *path;
};

/* Calls `take` for each mapping, until it returns false. May block. */
void proc_read_maps(u32 pid, bool (*take)(const struct maps_line *line, void *context),
                    void *context);

/* True of a zombie, but not while any thread lives on. */
bool proc_has_ended(u32 pid);
