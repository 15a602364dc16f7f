/* The samples of one stretch of time, added up by thread and stack. */
#pragma once

#include "bpf/records.h"
#include "orchestrator/profile/catalog.h"

/* Once a window holds this much, further distinct stacks lose all but their innermost frame. */
#define WINDOW_BYTES_MAX (256 * MIB)
#define WINDOW_DEPTH_MAX (KERNEL_FRAMES_MAX + 2 * WALK_FRAMES_MAX + 1)

/* All zeroes is an empty one. */
struct window {
    struct interner stacks;     /* the value is the weight */
    struct interner label_sets; /* each NAME, NUL, VALUE, NUL, and so on */
    struct interner latencies;  /* a stack's index and a bucket; the value counts waits */
    size_t bytes;
};

struct window_stack {
    struct sampled_thread thread;
    u32 label_set;
    u32 wait;                        /* enum wait_state */
    u32 locations[WINDOW_DEPTH_MAX]; /* innermost first */
};

#define WINDOW_STACK_BYTES(depth) (offsetof(struct window_stack, locations) + (depth) * sizeof(u32))

u32 window_label_set(struct window *window, const struct buffer *labels);

/* Returns false, and adds nothing, if the stack is a new one of over two frames and there is no
 * room. */
bool window_add(struct window *window, const struct window_stack *stack, size_t depth, u64 weight,
                u64 bytes_max);

/* Counts waits of one length at a stack that is in the window. */
void window_add_latency(struct window *window, const struct window_stack *stack, size_t depth,
                        u64 length, u64 count);

/* Every location in the window must have a frame by now. */
struct profile *window_to_profile(const struct window *window, const struct catalog *catalog,
                                  const struct profile_times *times);
void window_done(struct window *window);
