/* Finds the debug data that was split from a module. Each Elf is the caller's to end. */
#pragma once

#include "native/base/memory.h"
#include "native/symbols.h"

#define BUILD_ID_BYTES_MAX 64

struct build_id {
    char hex[2 * BUILD_ID_BYTES_MAX + 1]; /* empty if the file has none */
};

struct build_id build_id_of(Elf *elf);

struct debug_file {
    Elf *elf;
    char *path;
    struct buffer inflated;
};

void debug_file_done(struct debug_file *file);

/* By build id, then by .gnu_debuglink; in the target's root, then the host's, then a server. */
bool debug_file_find(struct module *module, struct debug_file_opener *opener,
                     struct debug_file *ret);

/* The file into which dwz moved what several files share, by the link that `path` holds. */
bool debug_file_find_shared(const char *path, const char *link, struct span id,
                            struct debug_file_opener *opener, struct debug_file *ret);

/* Whether a download is of this build, and has anything to give. */
bool debug_file_is_of(int fd, const char *build_id);

/* MiniDebugInfo: a compressed file of symbols within the module. */
bool debug_file_inflate(Elf *elf, struct debug_file *ret);
