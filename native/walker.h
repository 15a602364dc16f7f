/* The native walker: one step from a frame to its caller, by an unwind rule. Freestanding. */
#pragma once

#include "native/walk.h"

/* Fields of Go's goroutine. The last is where it was up to Go 1.20, the last to need it. */
#define GO_G_STACK_HIGH 0x08
#define GO_G_M 0x30
#define GO_G_SAVED_SP 0x38
#define GO_G_SAVED_FP 0x68

INLINE bool cursor_knows(const struct walk_cursor *cursor, u32 which)
{
    return cursor->known >> which & 1;
}

/* Restores one callee-saved register, and returns its bit if the caller's value is known. */
INLINE u32 restore_register(struct walk *walk, u32 which, s64 slot, u64 cfa)
{
    struct walk_cursor *cursor = &walk->cursor;
    u64 address = cfa + (u64)slot * WORD_BYTES;
    if (slot == SLOT_LOST)
        return 0;
    if (slot == SLOT_AT_FP)
        address = cursor->registers[REGISTER_FP];
    if (slot == SLOT_UNCHANGED)
        return cursor->known & 1U << which;
    cursor->registers[which] = walk_hot_stack_word(walk, address);
    return 1U << which;
}

INLINE enum walk_status leave_signal_frame(struct walk *walk)
{
    const struct signal_registers *saved = (const void *)walk->scratch;
    u64 address = walk->cursor.registers[REGISTER_SP] + SIGNAL_REGISTERS_OFFSET;
    for (u32 i = 0; i < sizeof(*saved) / WORD_BYTES; i++)
        walk->scratch[i] = walk_stack_word(address + i * WORD_BYTES);
    if (walk->faulted)
        return WALK_UNREADABLE;
    CURSOR_LOAD(&walk->cursor, saved);
    return WALK_ON;
}

INLINE enum walk_status leave_by_frame_pointer(struct walk *walk)
{
    u64 fp = walk->cursor.registers[REGISTER_FP];
    if (!cursor_knows(&walk->cursor, REGISTER_FP) || fp == 0 || fp % WORD_BYTES)
        return WALK_NO_RULE;
    u64 caller_fp = walk_hot_stack_word(walk, fp);
    u64 return_address = walk_hot_stack_word(walk, fp + WORD_BYTES);
    if (walk->faulted || caller_fp == fp)
        return WALK_NO_RULE;
    walk_move_to(walk, return_address, fp + 2 * WORD_BYTES, caller_fp);
    return WALK_ON;
}

/*
 * asmcgocall saves how deep the goroutine's stack was, and then the goroutine, since a callback may
 * move that stack. With no goroutine, it saves the stack pointer itself.
 */
INLINE u64 go_sp_before_c_call(u64 saved_at)
{
    u64 depth = walk_stack_word(saved_at);
    u64 goroutine = walk_stack_word(saved_at + WORD_BYTES);
    return goroutine ? walk_word(goroutine + GO_G_STACK_HIGH) - depth : depth;
}

/*
 * Up to Go 1.20, systemstack has no frame, so the frame pointer leads past its caller. The
 * goroutine's saved context leads to it, unless that has changed since the sample.
 */
INLINE enum walk_status leave_go_system_stack(struct walk *walk, u64 current_offset)
{
    u64 thread = walk_word(walk_word(walk->cursor.thread_pointer - WORD_BYTES) + GO_G_M);
    u64 goroutine = walk_word(thread + current_offset);
    u64 sp = walk_word(goroutine + GO_G_SAVED_SP);
    u64 fp = walk->cursor.registers[REGISTER_FP];
    u64 return_address = sp && walk_word(goroutine + GO_G_SAVED_FP) == fp ? walk_stack_word(sp) : 0;
    walk->faulted = false;
    if (!return_address)
        return leave_by_frame_pointer(walk);
    walk_move_to(walk, return_address, sp + WORD_BYTES, fp);
    return WALK_ON;
}

INLINE enum walk_status leave_to_cfa(struct walk *walk, union unwind_rule rule, u64 cfa)
{
    struct walk_cursor *cursor = &walk->cursor;
    if (rule.kind != RULE_PLT && !cursor_knows(cursor, rule.base))
        return WALK_NO_RULE;
    if (rule.base == REGISTER_SP && rule.kind == RULE_OFFSET &&
        cfa <= cursor->registers[REGISTER_SP])
        return WALK_NO_RULE;

    u64 base = cursor->registers[rule.base];
    u32 known = restore_register(walk, REGISTER_BX, rule.bx_slot, cfa);
    known |= restore_register(walk, REGISTER_FP, rule.fp_slot, cfa);
    u64 return_address =
        rule.kind == RULE_IN_REGISTER ? base : walk_hot_stack_word(walk, cfa - WORD_BYTES);
    if (walk->faulted)
        return WALK_UNREADABLE;
    walk_move_to(walk, return_address, cfa, cursor->registers[REGISTER_FP]);
    cursor->known = known | 1U << REGISTER_SP;
    cursor->interrupted = rule.kind == RULE_INJECTED;
    return WALK_ON;
}

/* Moves the cursor to the caller of the frame that `rule_bits` describes. */
ROUTINE int native_follow_rule(u64 rule_bits)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
    struct walk_cursor *cursor = &walk->cursor;
    union unwind_rule rule = {.bits = rule_bits};
    u64 sp = cursor->registers[REGISTER_SP];
    u64 cfa = cursor->registers[rule.base] + (u64)rule.offset;

    walk->faulted = false;
    switch (rule.kind) {
    case RULE_ROOT:
        return WALK_WHOLE;
    case RULE_SIGNAL:
        return leave_signal_frame(walk);
    case RULE_FRAME_POINTER:
        return leave_by_frame_pointer(walk);
    case RULE_GO_SYSTEM_STACK:
        return leave_go_system_stack(walk, (u64)rule.offset);
    case RULE_GO_C_CALL:
        cfa = go_sp_before_c_call(cfa) + (rule.fp_slot == SLOT_UNCHANGED ? 1 : 2) * WORD_BYTES;
        break;
    case RULE_CLONE:
        if (cursor_knows(cursor, REGISTER_AX) && cursor->registers[REGISTER_AX] == 0)
            return WALK_WHOLE;
        break;
    case RULE_OFFSET:
    case RULE_INJECTED:
        break;
    case RULE_INDIRECT:
        cfa = walk_stack_word(cfa);
        break;
    case RULE_INDIRECT_RETURN:
        cfa = walk_stack_word(cfa) + WORD_BYTES;
        break;
    case RULE_PLT:
        cfa = sp + ((s64)(cursor->pc % 16) >= rule.offset ? 2 : 1) * WORD_BYTES;
        break;
    case RULE_IN_REGISTER:
        cfa = sp + (u64)rule.offset;
        break;
    default:
        return WALK_NO_RULE;
    }
    return leave_to_cfa(walk, rule, cfa);
}

/* Emits the frame at the cursor and moves to its caller. WALK_DEFERRED leaves all as it was. */
INLINE int native_step(struct walk *walk)
{
    /* A return address may lie past the end of a function whose last call never returns. */
    u64 address = walk->cursor.pc - (walk->cursor.interrupted ? 0 : 1);
    union unwind_rule rule;
    enum walk_status status = walk_find_rule(walk, address, &rule);
    if (status != WALK_ON)
        return status;

    struct raw_frame frame = {
        .kind = RAW_NATIVE,
        .address = address,
        .extra = walk->cursor.registers[REGISTER_SP],
    };
    (void)walk_emit(walk, &frame);
    if (rule.kind != RULE_OFFSET)
        return native_follow_rule(rule.bits);
    walk->faulted = false;
    return leave_to_cfa(walk, rule, walk->cursor.registers[rule.base] + (u64)rule.offset);
}
