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
#include "runtimes/java/continuations.h"

/* How far the caller's stack pointer may be from ours, while arguments are moved between them. */
#define JAVA_ARGUMENT_BYTES_MAX (16 * KIB)
#define JAVA_STUB_FRAME_BYTES_MAX (8 * KIB)

/* The first eight letters of a blob's name. */
#define JAVA_NAME(a, b, c, d, e, f, g, h)                                          \
    ((u64)(a) | (u64)(b) << 8 | (u64)(c) << 16 | (u64)(d) << 24 | (u64)(e) << 32 | \
     (u64)(f) << 40 | (u64)(g) << 48 | (u64)(h) << 56)
#define JAVA_NAME_ROUTINES JAVA_NAME('S', 't', 'u', 'b', 'R', 'o', 'u', 't')
#define JAVA_NAME_ADAPTERS JAVA_NAME('I', '2', 'C', '/', 'C', '2', 'I', ' ')
#define JAVA_NAME_CACHE_FLUSH JAVA_NAME('f', 'l', 'u', 's', 'h', '_', 'i', 'c')
#define JAVA_NAME_FIELD_GETTER JAVA_NAME('j', 'n', 'i', '_', 'f', 'a', 's', 't')
#define JAVA_NAME_UPCALL JAVA_NAME('u', 'p', 'c', 'a', 'l', 'l', '_', 's')

INLINE enum walk_status java_leave_frameless(struct walk *walk)
{
    u64 sp = walk->cursor.registers[REGISTER_SP];
    walk_move_to(walk, walk_stack_word(sp), sp + WORD_BYTES, walk->cursor.registers[REGISTER_FP]);
    return walk->faulted ? WALK_UNREADABLE : WALK_ON;
}

/* The caller's stack pointer is `sp`, and its frame pointer is saved just below that. */
INLINE enum walk_status java_leave_frame(struct walk *walk, u64 sp)
{
    walk_move_to(walk, walk_stack_word(sp - WORD_BYTES), sp, walk_stack_word(sp - 2 * WORD_BYTES));
    return walk->faulted ? WALK_UNREADABLE : WALK_ON;
}

/*
 * For the moments between two frames, in an adapter or in the interpreter's entry to a method: the
 * caller's stack pointer is in a register, and the return address is on top or in another register.
 */
ROUTINE int java_leave_entry(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return false;
    const u64 *registers = walk->cursor.registers;
    u64 sp = registers[REGISTER_SP], fp = registers[REGISTER_FP];
    u64 sender_sp = registers[JAVA_REGISTER_SENDER_SP];
    if (sender_sp - sp > JAVA_ARGUMENT_BYTES_MAX)
        return false;
    if (fp - sp <= 2 * WORD_BYTES &&
        java_try_caller(walk_stack_word(fp + WORD_BYTES), sender_sp, walk_stack_word(fp)))
        return true;
    return java_try_caller(walk_stack_word(sp), sender_sp, fp) ||
           java_try_caller(registers[JAVA_REGISTER_ENTRY_RETURN], sender_sp, fp);
}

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

/* Leaves a frame of this size, which is in this state, and may have had more pushed on it. */
INLINE enum walk_status java_leave_doubtful_frame(const struct walk *walk, u64 size, u32 state)
{
    u64 sp = walk->cursor.registers[REGISTER_SP];
    if (state == JAVA_FRAME_FP_ONLY)
        sp += WORD_BYTES;
    else if (state != JAVA_FRAME_NONE && size)
        sp += size - WORD_BYTES;
    if (state == JAVA_FRAME_ROOM_ONLY &&
        java_try_caller(walk_stack_word(sp), sp + WORD_BYTES, walk->cursor.registers[REGISTER_FP]))
        return WALK_ON;
    return java_scan_for_caller(sp);
}

/* The blob's header is in the scratch area, and is gone from there afterwards. */
INLINE enum java_frame_state java_state_in(struct walk *walk, const struct java_offsets *at,
                                           u64 blob)
{
    s64 offset = (s64)(walk->cursor.pc - java_place_in(walk, at->blob_code, blob));
    s16 complete = (s16)scratch_u16(walk, at->blob_frame_complete);
    return java_frame_state(walk->cursor.pc, offset < complete);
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
    (void)java_emit(JAVA_COMPILED, blob, key, state == JAVA_FRAME_WHOLE ? offset : 0);
    int status = java_leave_doubtful_frame(walk, size, state);
    if (is_native && !java_progress_of(walk)->native_caller)
        java_progress_of(walk)->native_caller = (u32)walk->cursor.pc;
    return status;
}

/* For the stubs through which native code calls Java. Their callers cannot be checked here. */
INLINE enum walk_status java_leave_to_native(struct walk *walk)
{
    u64 sp = walk->cursor.registers[REGISTER_SP], fp = walk->cursor.registers[REGISTER_FP];
    u32 state = walk->cursor.interrupted ? java_stub_state(walk->cursor.pc) : JAVA_FRAME_WHOLE;
    if (state == JAVA_FRAME_NONE)
        return java_leave_frameless(walk);
    if (state == JAVA_FRAME_FP_ONLY)
        fp = sp;
    if (fp - sp >= JAVA_FRAME_BYTES_MAX)
        return WALK_BAD_RUNTIME_FRAME;
    return java_leave_frame(walk, fp + 2 * WORD_BYTES);
}

/* Most intrinsics keep a frame pointer. In one that does not, it may be an interpreter frame's. */
ROUTINE int java_leave_routine(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return false;
    u64 fp = walk->cursor.registers[REGISTER_FP];
    if (fp - walk->cursor.registers[REGISTER_SP] >= JAVA_STUB_FRAME_BYTES_MAX ||
        (walk->cursor.interrupted && java_stub_state(walk->cursor.pc) != JAVA_FRAME_WHOLE))
        return false;
    if (walk_stack_word(fp - JAVA_SLOT_SENDER_SP) - fp < JAVA_FRAME_BYTES_MAX &&
        java_method_key(walk_stack_word(fp - JAVA_SLOT_METHOD), true) & JAVA_KEY_HAS_NAMES)
        return false;
    return java_try_caller(walk_stack_word(fp + WORD_BYTES), fp + 2 * WORD_BYTES,
                           walk_stack_word(fp));
}

ROUTINE int java_stub_step(u64 blob)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
    const struct java_layout *layout = java_layout_of(walk);
    const struct java_offsets *at = &layout->offsets;
    u64 name_address = scratch_u64(walk, at->blob_name);
    u64 size = java_frame_bytes(walk, at);
    (void)java_emit(JAVA_STUB, name_address, hash_mix(JAVA_STUB, name_address), 0);

    if (blob == layout->continuations.stubs)
        return java_go_to_carrier(walk, false);
    u64 name = walk_word(name_address);
    if (name == JAVA_NAME_UPCALL)
        return java_leave_to_native(walk);
    if (name == JAVA_NAME_CACHE_FLUSH || name == JAVA_NAME_FIELD_GETTER)
        return java_leave_frameless(walk);
    if (name == JAVA_NAME_ROUTINES && java_leave_routine())
        return WALK_ON;
    if (name == JAVA_NAME_ADAPTERS && walk->cursor.interrupted) {
        u64 sp = walk->cursor.registers[REGISTER_SP], fp = walk->cursor.registers[REGISTER_FP];
        if (java_try_caller(walk_stack_word(sp), sp + WORD_BYTES, fp) || java_leave_entry() ||
            java_try_caller(walk->cursor.registers[JAVA_REGISTER_ENTRY_RETURN], sp, fp))
            return WALK_ON;
    }
    /* A stub's frame size holds only at its calls into the JVM. */
    if (size && !walk->cursor.interrupted &&
        java_leave_doubtful_frame(walk, size, JAVA_FRAME_WHOLE) == WALK_ON)
        return WALK_ON;
    return java_scan_for_caller(walk->cursor.registers[REGISTER_SP]);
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

INLINE int java_stack_step(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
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
        int status = native_step();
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
    u64 blob = java_find_blob(pc);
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
