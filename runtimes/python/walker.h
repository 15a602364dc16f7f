/*
 * Walks CPython's frames. Freestanding.
 *
 * What one call of the eval loop runs, and where on the C stack that call is, depends on the age:
 *
 *   up to 3.10   one frame; no anchor
 *   3.11         the frames out to one that is marked as the entry; its cframe
 *   3.12         the frames out to a shim, which is not shown; its cframe
 *   from 3.13    the frames out to a shim; the shim itself
 */
#pragma once

#include "runtimes/python/keys.h"

/* Frames further out than this have run for long enough to be named from live memory. */
#define PYTHON_KEPT_FRAMES 32
/* From 3.11, frames lie one after another, and begin with this much that is alike. */
#define PYTHON_FRAME_BYTES 80
/* The low bits of a frame's reference to its code say how it is counted. */
#define PYTHON_REFERENCE_TAGS 3UL

/* How many bytes into its code the frame in the scratch area is. Negative before the first. */
INLINE u32 python_position(const struct walk *walk, const struct python_layout *layout, u64 code)
{
    const struct python_offsets *at = &layout->offsets;
    if (layout->version < PYTHON_VERSION(3, 11))
        return scratch_u32(walk, at->frame_position) << (layout->version == PYTHON_VERSION(3, 10));
    /* Without the GIL, a thread runs its own copy of the code. The copies follow their count. */
    u64 copy = at->frame_copy ? scratch_u32(walk, at->frame_copy) : 0;
    u64 start = copy ? walk_word(walk_word(code + at->code_copies) + (copy + 1) * WORD_BYTES)
                     : code + at->code_size;
    return (u32)(scratch_u64(walk, at->frame_position) - start);
}

/* Emits the frame in the scratch area. False if it is no frame. */
INLINE bool python_emit_frame(struct walk *walk)
{
    const struct python_layout *layout = walk_layout(walk);
    u64 code = scratch_u64(walk, layout->offsets.frame_code) & ~PYTHON_REFERENCE_TAGS;
    struct raw_frame frame = {
        .kind = RAW_RUNTIME,
        .address = code,
        .position = python_position(walk, layout, code),
        .key = walk_noted(walk, PYTHON_NOTE_CODE, code),
    };
    struct python_memo memo = {};
    bool is_known = frame.key;
    if (!is_known) {
        memo = python_recall(walk, &layout->offsets, code);
        frame.key = memo.key ?: python_code_key(walk, code);
        is_known = memo.key || frame.key == memo.hint;
        walk_note(walk, PYTHON_NOTE_CODE, code, frame.key);
    }
    if (frame.key == PYTHON_NO_CODE || frame.key == PYTHON_INTERNAL_CODE)
        return frame.key != PYTHON_NO_CODE;
    if (is_known)
        walk_emit_named(walk, &frame);
    else if (!walk_emit(walk, &frame))
        python_memorise(walk, &memo, frame.key);
    else if (walk->frame_count <= PYTHON_KEPT_FRAMES)
        python_keep_code(walk, code);
    return true;
}

/* An eval loop that runs no frame, as it starts or ends, stays a native frame. */
INLINE int python_end_group(struct walk *walk, u64 anchor)
{
    struct python_progress *progress = python_progress(walk);
    if (walk->frame_count > progress->group_start)
        (void)walk_emit(walk, &(struct raw_frame){.kind = RAW_GROUP_END, .address = anchor});
    progress->group_start = (u16)walk->frame_count;
    progress->in_later_group = true;
    return progress->frame ? WALK_ON : WALK_WHOLE;
}

/* The eval loop links its cframe a moment before it fills it in, so the first may be rubbish. */
ROUTINE int python_drop_group(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
    const struct python_offsets *at = &((const struct python_layout *)walk_layout(walk))->offsets;
    struct python_progress *progress = python_progress(walk);
    if (!at->cframe_previous || progress->in_later_group)
        return WALK_BAD_RUNTIME_FRAME;
    walk->frame_count = 0;
    progress->cframe = walk_word(progress->cframe + at->cframe_previous);
    progress->frame = walk_word(progress->cframe + at->cframe_frame);
    return python_end_group(walk, 0);
}

INLINE u64 python_cframe_word(struct walk *walk, u64 address)
{
    return walk_hot_read_in_run(walk, WALK_RUN_STACK, WORD_BYTES, address) ? walk->scratch[0] : 0;
}

ROUTINE int python_heap_step(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
    const struct python_layout *layout = walk_layout(walk);
    const struct python_offsets *at = &layout->offsets;
    struct python_progress *progress = python_progress(walk);
    if (!progress->started) {
        progress->frame = python_first_frame(walk);
        progress->started = true;
        return progress->frame ? WALK_ON : WALK_WHOLE;
    }

    u64 frame = progress->frame;
    bool is_read = layout->version >= PYTHON_VERSION(3, 11) &&
                   layout->frame_span <= PYTHON_FRAME_BYTES &&
                   walk_hot_read_in_run(walk, WALK_RUN_FRAMES, PYTHON_FRAME_BYTES, frame);
    if (!is_read && !walk_read_scratch(walk, layout->frame_span, frame))
        return python_drop_group();
    progress->frame = scratch_u64(walk, at->frame_previous);
    u8 mark = scratch_u8(walk, at->frame_mark);
    bool is_shim = layout->version >= PYTHON_VERSION(3, 12) && mark >= PYTHON_OWNER_SHIM;
    if (!is_shim && !python_emit_frame(walk))
        return python_drop_group();
    if (layout->version < PYTHON_VERSION(3, 11))
        return python_end_group(walk, 0);
    if (!is_shim && !(layout->version == PYTHON_VERSION(3, 11) && mark))
        return WALK_ON;
    if (!at->cframe_previous)
        return python_end_group(walk, frame);

    /* A generator that throw() passes through is marked as an entry, but has no eval loop. */
    u64 cframe = progress->cframe;
    u64 outer = python_cframe_word(walk, cframe + at->cframe_previous);
    if (python_cframe_word(walk, outer + at->cframe_frame) != progress->frame)
        return WALK_ON;
    progress->cframe = outer;
    return python_end_group(walk, cframe);
}

INLINE int python_stack_step(UNUSED struct walk *walk)
{
    return WALK_DECLINED;
}
