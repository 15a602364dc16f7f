/*
 * Leaves generated code that is not a method: intrinsics, adapters and calls into the JVM. No table
 * describes their frames, so the surest evidence is tried first and a scan last. Freestanding.
 */
#pragma once

#include "runtimes/java/continuations.h"

#define JAVA_STUB_FRAME_BYTES_MAX (8 * KIB)
#define JAVA_SAVED_STATE_WORDS_MAX 400
#define JAVA_SAVED_REGISTER_BYTES_MAX 320

/* Compiled code may push arguments for a stub. It fits only once those are taken into account. */
INLINE bool java_try_stub_caller(const struct walk *walk, u64 slot, u64 stub, u64 stub_size)
{
    u64 pc = walk_stack_word(slot);
    if (!java_is_code(java_layout_of(walk), pc))
        return false;
    u64 popped = java_call_target(pc) - stub < stub_size ? java_words_popped(pc) : 0;
    if (!popped)
        return java_try_slot(walk, slot);
    return java_try_caller(pc, slot + (1 + popped) * WORD_BYTES,
                           walk->cursor.registers[REGISTER_FP]);
}

ROUTINE int java_scan_for_stub_caller(u64 slot, u64 stub, u64 stub_size)
{
    const struct walk *walk = walk_current();
    for (u32 i = 0; walk && i < JAVA_SCAN_WORDS; i++)
        if (java_try_stub_caller(walk, slot + i * WORD_BYTES, stub, stub_size))
            return WALK_ON;
    return WALK_BAD_RUNTIME_FRAME;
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

/* In a stub that keeps no frame pointer, the register may still be an interpreter frame's. */
ROUTINE int java_may_keep_fp(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return false;
    u64 fp = walk->cursor.registers[REGISTER_FP];
    if (fp - walk->cursor.registers[REGISTER_SP] >= JAVA_STUB_FRAME_BYTES_MAX ||
        (walk->cursor.interrupted && java_stub_state(walk->cursor.pc) != JAVA_FRAME_WHOLE))
        return false;
    return walk_stack_word(fp - JAVA_SLOT_SENDER_SP) - fp >= JAVA_FRAME_BYTES_MAX ||
           !(java_method_key(walk_stack_word(fp - JAVA_SLOT_METHOD), true) & JAVA_KEY_HAS_NAMES);
}

/*
 * A stub that keeps a frame pointer has the call to itself above that, or above one more word. This
 * is surer than a scan, which could meet an old return address in the room for saved registers.
 * Most intrinsics keep one however they were reached, as do stubs that save every register.
 */
ROUTINE int java_leave_stub_by_fp(u64 blob, u64 blob_size, u32 is_likely)
{
    struct walk *walk = walk_current();
    if (!walk || !java_may_keep_fp())
        return false;
    u64 fp = walk->cursor.registers[REGISTER_FP];
    for (u64 words = 1; words <= 2; words++) {
        u64 slot = fp + words * WORD_BYTES;
        u64 pc = walk_stack_word(slot);
        if (java_is_code(java_layout_of(walk), pc) && java_call_target(pc) - blob < blob_size)
            return java_try_caller(pc, slot + WORD_BYTES, walk_stack_word(fp));
    }
    return is_likely && java_try_caller(walk_stack_word(fp + WORD_BYTES), fp + 2 * WORD_BYTES,
                                        walk_stack_word(fp));
}

/* A stub's frame size holds at its calls into the JVM, and throughout one that C2 made. */
INLINE bool java_leave_sized_stub(const struct walk *walk, u64 code, u64 size)
{
    u32 state = JAVA_FRAME_WHOLE;
    if (walk->cursor.interrupted) {
        if (!java_starts_like_c2(code))
            return false;
        u64 pc = walk->cursor.pc;
        state = java_frame_state(code, pc, pc - code < JAVA_C2_PROLOGUE_BYTES);
    }
    return java_leave_doubtful_frame(walk, size, state) == WALK_ON;
}

/* To call the JVM, an adapter saves all registers. One of them points at its return address. */
ROUTINE int java_leave_calling_adapter(u64 sp, u64 fp)
{
    for (u32 i = 0; i < JAVA_SAVED_STATE_WORDS_MAX; i++) {
        u64 slot = sp + i * WORD_BYTES, saved = walk_stack_word(slot);
        if (saved - slot < JAVA_SAVED_REGISTER_BYTES_MAX &&
            java_try_caller(walk_stack_word(saved), saved + WORD_BYTES, fp))
            return true;
    }
    return false;
}

INLINE bool java_leave_adapter(const struct walk *walk, u64 code)
{
    u64 sp = walk->cursor.registers[REGISTER_SP], fp = walk->cursor.registers[REGISTER_FP];
    if (!walk->cursor.interrupted)
        return java_leave_calling_adapter(sp, fp);
    if (!java_adapter_has_sender_sp(code, walk->cursor.pc) &&
        java_try_caller(walk_stack_word(sp), sp + WORD_BYTES, fp))
        return true;
    return java_leave_entry() ||
           java_try_caller(walk->cursor.registers[JAVA_REGISTER_ENTRY_RETURN], sp, fp);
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
    u64 blob_size = scratch_u32(walk, at->blob_size);
    u64 code = java_place_in(walk, at->blob_code, blob);
    (void)java_emit(JAVA_STUB, name_address, hash_mix(JAVA_STUB, name_address), 0);

    if (blob == layout->continuations.stubs)
        return java_go_to_carrier(walk, false);
    u64 name = walk_word(name_address);
    if (name == JAVA_NAME_UPCALL)
        return java_leave_to_native(walk);
    if (name == JAVA_NAME_CACHE_FLUSH || name == JAVA_NAME_FIELD_GETTER)
        return java_leave_frameless(walk);
    if (name == JAVA_NAME_DISPATCH && java_try_slot(walk, walk->cursor.registers[REGISTER_SP]))
        return WALK_ON;
    bool fp_is_in_frame =
        walk->cursor.registers[REGISTER_FP] - walk->cursor.registers[REGISTER_SP] < size;
    if (java_leave_stub_by_fp(blob, blob_size, name == JAVA_NAME_ROUTINES || fp_is_in_frame))
        return WALK_ON;
    if (name == JAVA_NAME_ADAPTERS && java_leave_adapter(walk, code))
        return WALK_ON;
    if (size && java_leave_sized_stub(walk, code, size))
        return WALK_ON;
    return java_scan_for_stub_caller(walk->cursor.registers[REGISTER_SP], blob, blob_size);
}
