/* Reads a code object's line table, in each of its formats. */
#pragma once

#include "native/span.h"

/* The line of the instruction that is `position` bytes into the code, or 0 if it has none. */
u32 python_line_at(u32 version, struct span table, u32 first_line, u32 position);
