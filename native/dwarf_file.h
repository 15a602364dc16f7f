/* Opens a file's DWARF at the least cost. */
#pragma once

#include <elfutils/libdw.h>

#include "native/sections.h"

/*
 * libdw inflates every section that it knows, so all but `needed` (as "info"; ends with NULL) are
 * hidden from it, and from later users of `elf`. Yields NULL if they would take too much memory.
 */
Dwarf *open_dwarf(Elf *elf, const char *const *needed);

/* A section's contents once open_dwarf() has inflated them. */
struct span inflated_dwarf_section(Elf *elf, const char *name);

/* Whether the file has this DWARF section, compressed or not. */
bool has_dwarf_section(Elf *elf, const char *name);
