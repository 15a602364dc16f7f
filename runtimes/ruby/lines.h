/* An iseq's lines, in one form for all versions. */
#pragma once

#include "runtimes/runtime.h"

/* The line of the instructions from `position` on, which counts words. */
struct ruby_line {
    u32 position;
    u32 line;
};

/* Appends a `struct ruby_line` for each change of line in the iseq with this body. */
bool ruby_append_lines(const struct target *target, u64 body, u32 code_size, struct buffer *to);

/* 0 if none of them covers the position. */
u32 ruby_line_at(struct span lines, u32 position);
