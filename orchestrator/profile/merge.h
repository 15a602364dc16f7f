/* Weaves one sample's heap frames into its stack frames. */
#pragma once

#include "runtimes/attachment.h"

/* Innermost first. */
struct frame_list {
    const struct raw_frame *frames;
    size_t count;
    enum walk_status status;
};

struct merge_input {
    struct frame_list stack;
    struct frame_list heap;
    bool heap_was_walked;
    const struct attachment *attachment; /* NULL without a runtime */
};

enum marker {
    MARKER_NONE,
    MARKER_RUNTIME_MISSED, /* an eval loop was running frames that we do not have */
    MARKER_NATIVE_MISSED,  /* native frames that we do not have lie between these two */
};

struct merged_frame {
    const struct raw_frame *frame; /* NULL for a marker */
    enum marker marker;
};

struct merged {
    /* Innermost first. A marker may come with each stack frame, and with each group. */
    struct merged_frame frames[2 * WALK_FRAMES_MAX];
    size_t count;
    enum walk_status status; /* WALK_WHOLE, or why the outer frames are missing */
};

/* Whether there is one group for each eval loop, as far as the stack was walked. */
bool merge_lists_match(const struct merge_input *input);

/* The lists together hold at most WALK_FRAMES_MAX frames. */
void merge(const struct merge_input *input, struct merged *ret);
