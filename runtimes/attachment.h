/* What a runtime's helper works out about a process, once. Forked children share it. */
#pragma once

#include "native/walk.h"

#define EVAL_LOOPS_MAX 8

struct address_range {
    u64 start;
    u64 end;
};

struct attachment {
    /* The runtime's own struct, for its walker and for naming. */
    u64 layout[WALK_LAYOUT_BYTES / WORD_BYTES];
    u32 layout_size;
    /* The code of the native functions that each run one group of heap frames. */
    u32 eval_loop_count;
    struct address_range eval_loops[EVAL_LOOPS_MAX];
    /* Whether a group's first frame is current a moment before its eval loop is called. */
    u32 groups_start_early;
    /* The version; or why the runtime cannot be read, to follow "only native frames: ". */
    char remark[200];
};
