/*
 * Walks HotSpot's frames, which share the thread's stack with native ones. Freestanding.
 *
 * An interpreter frame hangs off the frame pointer. Compiled code has frames of a fixed size, and
 * uses that register as any other. Both hold only while the frame is calling another Java method.
 * A frame that was interrupted, or that called a stub or native code, may be half built, half gone,
 * or have pushed registers: there the code is examined, and a caller is taken only if it fits.
 */
#pragma once

#include "native/walker.h"
#include "runtimes/java/stubs.h"

/* Leaves an interrupted interpreter that has no frame of its own, if that is so. */
INLINE bool java_leave_between_frames(struct walk *walk)
{
    const u64 *registers = walk->cursor.registers;
    u64 sp = registers[REGISTER_SP], fp = registers[REGISTER_FP];
    u64 method = registers[JAVA_REGISTER_METHOD];
    u64 sender_sp = registers[JAVA_REGISTER_EXIT_SENDER_SP];
    if (sender_sp - sp <= JAVA_ARGUMENT_BYTES_MAX &&
        (java_try_caller(registers[JAVA_REGISTER_EXIT_RETURN], sender_sp, fp) ||
         java_try_caller(walk_stack_word(sp), sender_sp, fp)))
        return true;
    if (!java_leave_entry())
        return false;
    u64 key = java_method_key(method, true);
    if (key & JAVA_KEY_HAS_NAMES)
        (void)java_emit(JAVA_INTERPRETED, method, key, 0);
    return true;
}

ROUTINE int java_interpreted_step(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
    if (walk->cursor.interrupted && java_leave_between_frames(walk))
        return WALK_ON;
    u64 fp = walk->cursor.registers[REGISTER_FP];
    walk->faulted = false;
    if (fp - walk->cursor.registers[REGISTER_SP] >= JAVA_FRAME_BYTES_MAX)
        return WALK_BAD_RUNTIME_FRAME;
    if (!java_emit_interpreted())
        return walk->faulted ? WALK_UNREADABLE : WALK_BAD_RUNTIME_FRAME;
    /* Arguments and locals lie between this frame and the caller's own stack pointer. */
    u64 sender_sp = walk_stack_word(fp - JAVA_SLOT_SENDER_SP);
    if (sender_sp - fp >= JAVA_FRAME_BYTES_MAX)
        return WALK_BAD_RUNTIME_FRAME;
    walk_move_to(walk, walk_stack_word(fp + WORD_BYTES), sender_sp, walk_stack_word(fp));
    return walk->faulted ? WALK_UNREADABLE : WALK_ON;
}

/* The blob's header is in the scratch area, and is gone from there afterwards. */
INLINE enum java_frame_state java_state_in(struct walk *walk, const struct java_offsets *at,
                                           u64 blob)
{
    u64 code = java_place_in(walk, at->blob_code, blob), pc = walk->cursor.pc;
    s16 complete = (s16)scratch_u16(walk, at->blob_frame_complete);
    return java_frame_state(code, pc, (s64)(pc - code) < complete);
}

ROUTINE int java_compiled_step(u64 blob, u32 callee_is_java)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
    const struct java_offsets *at = &java_layout_of(walk)->offsets;
    u64 sp = walk->cursor.registers[REGISTER_SP];
    u64 size = java_frame_bytes(walk, at);
    u64 key = java_nmethod_key(walk, at, blob);
    u32 offset = java_code_offset(walk, at, blob);
    bool is_native = java_is_native_method(walk, at, blob);
    if (callee_is_java) {
        /* A virtual thread's entry is hidden, as it must be when the walk comes from the heap. */
        if (!is_native)
            (void)java_emit(JAVA_COMPILED, blob, key, offset);
        return size ? java_leave_frame(walk, sp + size) : WALK_BAD_RUNTIME_FRAME;
    }

    /* A call to an interpreted method goes through a stub at the end of the caller's code. */
    if (walk->cursor.interrupted && !is_native &&
        walk->cursor.pc >= blob + scratch_u32(walk, at->nmethod_stubs) &&
        walk_stack_word(sp) - blob < scratch_u32(walk, at->blob_size))
        return java_leave_frameless(walk);

    u32 state = java_state_in(walk, at, blob);
    /* A native method's wrapper keeps a frame pointer, and runs on for a while without a frame. */
    if (is_native && state == JAVA_FRAME_WHOLE && walk->cursor.interrupted &&
        walk->cursor.registers[REGISTER_FP] != sp + size - 2 * WORD_BYTES &&
        java_is_code(java_layout_of(walk), walk_stack_word(sp)))
        state = JAVA_FRAME_NONE;
    (void)java_emit(JAVA_COMPILED, blob, key, state == JAVA_FRAME_WHOLE ? offset : 0);
    int status = java_leave_doubtful_frame(walk, size, state);
    if (is_native && !java_progress_of(walk)->native_caller)
        java_progress_of(walk)->native_caller = (u32)walk->cursor.pc;
    return status;
}

/*
 * Where native code cannot be unwound, goes on from the Java frame that the JVM noted before it
 * left Java. The thread's note is read as stack, since it is of no use to a deferred walk.
 */
ROUTINE int java_resume_at_anchor(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return false;
    const struct java_layout *layout = java_layout_of(walk);
    const struct java_offsets *at = &layout->offsets;
    u64 anchor = java_progress_of(walk)->anchor;
    if (!anchor)
        anchor = java_thread(walk) + at->thread_anchor;
    u64 sp = walk_stack_word(anchor + at->anchor_sp);
    u64 pc = walk_stack_word(anchor + at->anchor_pc);
    if (sp <= walk->cursor.registers[REGISTER_SP] ||
        !java_try_caller(pc ? pc : walk_stack_word(sp - WORD_BYTES), sp,
                         walk_stack_word(anchor + at->anchor_fp)))
        return false;
    java_emit_gap(JAVA_NATIVE_MISSED);
    return true;
}

ROUTINE int java_call_stub_step(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
    if (!walk->cursor.interrupted)
        java_progress_of(walk)->anchor =
            walk_stack_word(walk->cursor.registers[REGISTER_FP] - JAVA_SLOT_CALL_WRAPPER) +
            java_layout_of(walk)->offsets.wrapper_anchor;
    return java_leave_to_native(walk);
}

INLINE int java_stack_step(struct walk *walk)
{
    const struct java_layout *layout = java_layout_of(walk);
    struct java_progress *progress = java_progress_of(walk);
    u64 pc = walk->cursor.pc;
    u32 callee_is_java = progress->callee_is_java;
    progress->callee_is_java = false;
    walk->faulted = false;

    if (progress->chunk)
        return java_frozen_step();
    if (!java_is_code(layout, pc)) {
        /* Java is called only from generated code. */
        if (callee_is_java)
            return WALK_BAD_RUNTIME_FRAME;
        int status = native_step(walk);
        bool is_stuck = status == WALK_NO_RULE || status == WALK_NOT_CODE;
        return is_stuck && java_resume_at_anchor() ? WALK_ON : status;
    }
    if (pc >= layout->call_stub && pc < layout->call_stub_return + JAVA_CALL_STUB_TAIL_BYTES)
        return java_call_stub_step();
    if (pc == layout->continuations.return_barrier && !walk->cursor.interrupted)
        return java_barrier_step();
    if (java_in_interpreter(layout, pc)) {
        progress->callee_is_java = true;
        return java_interpreted_step();
    }
    u64 blob = WALK_HAS_MEMOS && !walk->cursor.interrupted ? java_find_calling_blob(pc)
                                                           : java_find_blob(pc);
    if (!blob)
        return WALK_BAD_RUNTIME_FRAME;
    if (!java_is_nmethod(walk, &layout->offsets))
        return java_stub_step(blob);
    progress->callee_is_java = true;
    return java_compiled_step(blob, callee_is_java);
}

INLINE int java_heap_step(void)
{
    return WALK_WHOLE;
}
