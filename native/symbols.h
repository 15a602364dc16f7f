/* Names native and kernel addresses in batches. No table outlives the call. */
#pragma once

#include "native/frame.h"
#include "native/module.h"

enum file_root {
    ROOT_TARGET,
    ROOT_HOST,
    ROOT_SERVER, /* debuginfod's files, whose path is a build id */
};

/* Helpers can open nothing themselves. Returns a descriptor of an ELF file, or negative errno. */
struct debug_file_opener {
    int (*open)(struct debug_file_opener *opener, enum file_root root, const char *path);
};

/*
 * Gives `sink` at least one frame for each of `file_offsets`, which rise. Returns whether it read
 * DWARF for files, lines and inlined calls, which it does only if `may_read_dwarf`.
 */
bool symbols_name(struct module *module, const u64 *file_offsets, size_t count, bool may_read_dwarf,
                  struct debug_file_opener *opener, struct frame_sink *sink);

/* The worst first. */
enum name_source {
    NAMES_EXPORTS,
    NAMES_MINI_DEBUG_INFO,
    NAMES_SYMBOL_TABLE,
    NAMES_DEBUG_FILE,
    NAMES_DWARF,
    NAMES_GO_TABLE,
    NAME_SOURCE_COUNT,
};

/* The best that symbols_name() has for a module. */
enum name_source symbols_source(struct module *module, struct debug_file_opener *opener);

/* Gives `sink` one frame for each of `addresses`, which rise. Takes `kallsyms_fd`. */
void symbols_name_kernel(int kallsyms_fd, const u64 *addresses, size_t count,
                         struct frame_sink *sink);

/* Makes a frame of what the kernel prints for `%ps`: `name`, `name [module]` or a bare address. */
void symbols_name_printed(const char *printed, struct frame_sink *sink);
