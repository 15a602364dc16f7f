/* The walkers' primitives in user space: a walk over a copy of the stack. */
#pragma once

#include "native/process_memory.h"
#include "native/walk.h"

struct rule_source {
    enum walk_status (*find)(struct rule_source *source, u64 address, union unwind_rule *ret);
    const struct code_range *(*find_range)(struct rule_source *source, u64 address);
};

/* Hears of each walk_read() that succeeds. */
struct read_observer {
    void (*on_read)(struct read_observer *observer, u64 address, u32 size, bool was_copied);
};

struct user_walk {
    struct walk walk;
    const struct process_memory *memory;
    const void *layout;
    struct rule_source *rules;      /* needed for stack frames only */
    struct read_observer *observer; /* or NULL */
    struct raw_frame frames[WALK_FRAMES_MAX];
};

/* Empties `walk`, and makes it the one that the primitives work on. */
void user_walk_begin(struct user_walk *walk, const struct process_memory *memory,
                     const void *layout);
