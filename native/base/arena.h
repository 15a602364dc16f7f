/* Memory for many small things that are freed together. They lie in the order that they came. */
#pragma once

#include "native/base/memory.h"

/* All zeroes is an empty one. */
struct arena {
    struct arena_block *block;
};

/* Zeroed, and aligned for a u64. */
void *arena_take(struct arena *arena, size_t size);
void arena_done(struct arena *arena);
