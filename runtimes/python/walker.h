/*
 * Walks CPython's frames. Freestanding.
 *
 * The thread's state comes from its pthread key, so a thread without the GIL has its own callers.
 * Each call of the eval loop keeps a cframe on the C stack, and runs the frames from that cframe's
 * current one out to one that is marked as the entry. The cframe's address is the group's anchor.
 */
#pragma once

#include "native/thread_keys.h"
#include "runtimes/python/layout.h"

#define PYTHON_NAME_WORDS 4

struct python_progress {
    u64 cframe;
    u64 frame;
    u64 stage;
};

enum python_stage {
    PYTHON_AT_START,
    PYTHON_IN_FIRST_GROUP,
    PYTHON_IN_LATER_GROUP,
};

/*
 * Tells the code object at `address` from any that had or will have that address; 0 if there is
 * none. Its strings reuse addresses as readily as it does, so the start of the name counts too.
 */
ROUTINE u64 python_code_key(u64 address)
{
    struct walk *walk = walk_current();
    if (!walk)
        return 0;
    const struct python_layout *layout = walk_layout(walk);
    const struct python_offsets *at = &layout->offsets;
    if (!walk_read_scratch(walk, at->code_line_table + WORD_BYTES, address) ||
        scratch_u64(walk, PYTHON_OBJECT_TYPE) != layout->code_type)
        return 0;
    u64 name = scratch_u64(walk, at->code_name);
    u64 key = hash_mix(address, scratch_u32(walk, at->code_first_line));
    key = hash_mix(key, scratch_u64(walk, at->code_file));
    key = hash_mix(key, scratch_u64(walk, at->code_line_table));
    key = hash_mix(key, name);

    /* A short string at the end of the heap's last page is known by the above alone. */
    if (!walk_read_scratch(walk, at->text_ascii_data + PYTHON_NAME_WORDS * WORD_BYTES, name))
        return key | 1;
    u64 left = scratch_u64(walk, at->text_length);
    key = hash_mix(key, left);
    if (!(scratch_u8(walk, at->text_state) & 0x40)) /* not ASCII, so the characters lie elsewhere */
        return key | 1;
    for (u32 i = 0; i < PYTHON_NAME_WORDS; i++, left -= WORD_BYTES) {
        u64 word = scratch_u64(walk, at->text_ascii_data + i * WORD_BYTES);
        if (left < WORD_BYTES)
            return hash_mix(key, word & ((1UL << left * 8) - 1)) | 1;
        key = hash_mix(key, word);
    }
    return key | 1;
}

INLINE u64 python_thread_state(const struct walk *walk, const struct python_layout *layout)
{
    u64 thread = walk->cursor.thread_pointer;
    u32 key = 0;
    if (!walk_read(&key, sizeof(key), layout->runtime + layout->offsets.runtime_thread_key))
        return 0;
    u64 state = thread_key_value(thread, key, LIBC_GLIBC);
    if (state && walk_word(state + layout->offsets.thread_id) == thread)
        return state;
    state = thread_key_value(thread, key, LIBC_MUSL);
    return state && walk_word(state + layout->offsets.thread_id) == thread ? state : 0;
}

INLINE void python_enter_group(struct python_progress *progress, const struct python_offsets *at,
                               u64 cframe)
{
    progress->cframe = cframe;
    progress->frame = cframe ? walk_word(cframe + at->cframe_current_frame) : 0;
}

/* The eval loop links its cframe a moment before it fills it in, so the first may be rubbish. */
INLINE int python_drop_group(struct walk *walk, struct python_progress *progress,
                             const struct python_offsets *at, u64 cframe)
{
    if (progress->stage != PYTHON_IN_FIRST_GROUP)
        return WALK_BAD_RUNTIME_FRAME;
    walk->frame_count = 0;
    progress->stage = PYTHON_IN_LATER_GROUP;
    python_enter_group(progress, at, walk_word(cframe + at->cframe_previous));
    return WALK_ON;
}

ROUTINE int python_heap_step(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
    const struct python_layout *layout = walk_layout(walk);
    const struct python_offsets *at = &layout->offsets;
    struct python_progress *progress = (void *)walk->cursor.remembered;

    if (progress->stage == PYTHON_AT_START) {
        u64 state = python_thread_state(walk, layout);
        if (!state)
            return WALK_WHOLE;
        python_enter_group(progress, at, walk_word(state + at->thread_cframe));
        progress->stage = PYTHON_IN_FIRST_GROUP;
        return WALK_ON;
    }
    u64 cframe = progress->cframe;
    if (!progress->frame && progress->stage == PYTHON_IN_LATER_GROUP)
        return WALK_WHOLE;
    if (!walk_read_scratch(walk, at->frame_size, progress->frame))
        return python_drop_group(walk, progress, at, cframe);

    u64 code = scratch_u64(walk, at->frame_code);
    u64 caller = scratch_u64(walk, at->frame_previous);
    bool is_entry = scratch_u8(walk, at->frame_is_entry);
    struct raw_frame frame = {
        .kind = RAW_RUNTIME,
        .address = code,
        .position = (u32)(scratch_u64(walk, at->frame_instruction) - code - at->code_instructions),
    };
    frame.key = python_code_key(code);
    if (!frame.key)
        return python_drop_group(walk, progress, at, cframe);
    (void)walk_emit(walk, &frame);
    progress->frame = caller;
    if (!is_entry)
        return WALK_ON;

    python_enter_group(progress, at, walk_word(cframe + at->cframe_previous));
    if (progress->frame != caller)
        return python_drop_group(walk, progress, at, cframe);
    progress->stage = PYTHON_IN_LATER_GROUP;
    (void)walk_emit(walk, &(struct raw_frame){.kind = RAW_GROUP_END, .address = cframe});
    return WALK_ON;
}

INLINE int python_stack_step(void)
{
    return WALK_DECLINED;
}
