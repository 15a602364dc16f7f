/* Emits Java frames, whether they lie on a thread's stack or frozen in the heap. Freestanding. */
#pragma once

#include "native/thread_keys.h"
#include "runtimes/java/code_cache.h"

#define JAVA_BYTECODE_BYTES_MAX 0xffff

/* What the walk remembers from step to step. */
struct java_progress {
    u64 anchor;        /* the last call stub's record of the Java frame beyond its native callers */
    u64 chunk;         /* the heap object that holds the frames at the cursor, if they are frozen */
    u64 chunk_end;     /* of its frames */
    u32 native_caller; /* the low half of the innermost native method's return address */
    u32 callee_is_java;
};

INLINE struct java_progress *java_progress_of(struct walk *walk)
{
    return (struct java_progress *)walk->cursor.remembered;
}

INLINE u64 java_thread(const struct walk *walk)
{
    const struct java_layout *layout = java_layout_of(walk);
    if (!layout->has_thread_key)
        return 0;
    return thread_key_value(walk->cursor.thread_pointer, layout->thread_key, layout->c_library);
}

ROUTINE int java_emit(u32 type, u64 address, u64 key, u32 position)
{
    struct walk *walk = walk_current();
    struct raw_frame frame = {
        .kind = RAW_RUNTIME,
        .type = (u16)type,
        .address = address,
        .key = key,
        .position = position,
    };
    return walk && walk_emit(walk, &frame);
}

INLINE void java_emit_gap(enum java_frame_type type)
{
    (void)java_emit(type, 0, type, 0);
}

/* Emits the interpreter frame at the cursor. Only a leaf has its bytecode pointer in a register. */
ROUTINE int java_emit_interpreted(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return false;
    const struct java_layout *layout = java_layout_of(walk);
    const struct walk_cursor *cursor = &walk->cursor;
    u64 fp = cursor->registers[REGISTER_FP];
    u64 method = cursor->interrupted && cursor->registers[REGISTER_SP] > fp - JAVA_SLOT_METHOD
                     ? cursor->registers[JAVA_REGISTER_METHOD]
                     : walk_stack_word(fp - JAVA_SLOT_METHOD);
    u64 key = java_method_key(method, true);
    if (!key)
        return false;
    u64 code = walk->scratch[1] + layout->offsets.const_size;
    u64 index = cursor->registers[JAVA_REGISTER_BYTECODE] - code;
    if (!cursor->interrupted || index > JAVA_BYTECODE_BYTES_MAX)
        index = walk_stack_word(fp - JAVA_SLOT_BYTECODE(layout->version)) - code;
    (void)java_emit(JAVA_INTERPRETED, method, key,
                    index > JAVA_BYTECODE_BYTES_MAX ? 0 : (u32)index);
    return true;
}

/* The nmethod's header is in the scratch area. Only a native method's has no way to deoptimise. */
INLINE bool java_is_native_method(const struct walk *walk, const struct java_offsets *at, u64 blob)
{
    return java_place_in(walk, at->nmethod_deopt, blob) - blob - 1 >=
           scratch_u32(walk, at->blob_size);
}

/*
 * The offset of the frame at the cursor in its nmethod, whose header is in the scratch area.
 * Deoptimisation points a frame's return address at a handler, and keeps the original in the frame.
 */
INLINE u32 java_code_offset(const struct walk *walk, const struct java_offsets *at, u64 blob)
{
    u64 pc = walk->cursor.pc;
    if (pc == java_place_in(walk, at->nmethod_deopt, blob) ||
        pc == java_place_in(walk, at->nmethod_handle_deopt, blob))
        pc = walk_stack_word(walk->cursor.registers[REGISTER_SP] +
                             scratch_u32(walk, at->nmethod_original_pc));
    u64 offset = pc - java_place_in(walk, at->blob_code, blob);
    return offset < scratch_u32(walk, at->blob_size) ? (u32)offset : 0;
}
