/* Decodes HotSpot's compressed tables, and spells its class names. */
#pragma once

#include "native/span.h"

struct java_stream {
    struct span rest;
    u32 version; /* of Java: from 20 on, no byte of a number is zero */
    bool ran_out;
};

u32 java_stream_number(struct java_stream *stream);

/* The line of the bytecode at `index`, or 0. The table is in no particular order. */
u32 java_line_at(struct span line_table, u32 version, u32 index);

/* Turns, in place, `a/b/C$$Lambda$7+0x7f00` into `a.b.C$$Lambda`, the same in every run. */
void java_spell_class(char *name);
