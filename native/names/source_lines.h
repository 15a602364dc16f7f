/* Files, lines and inlined calls from DWARF, for a batch of addresses. */
#pragma once

#include "native/dwarf_file.h"
#include "native/names/sorted.h"
#include "native/symbols.h"

struct source_lines;

/* Yields NULL if `elf`, which lies at `path`, has no usable DWARF. */
struct source_lines *source_lines_find(Elf *elf, const char *path, struct addresses addresses,
                                       struct debug_file_opener *opener);
void source_lines_free(struct source_lines *lines);

/* DWARF's name for the function at the `index`th address, which may be mangled, or NULL. */
const char *source_lines_function(struct source_lines *lines, size_t index);

/*
 * Gives `sink` the calls that are inlined at the `index`th address, and then `function` with its
 * file and line. Without `lines` it gets only `function`.
 */
void source_lines_emit(struct source_lines *lines, size_t index, const struct frame *function,
                       struct frame_sink *sink, size_t sink_index);
