/*
 * Steps over the code that PHP's JIT and PCRE's make on x86-64. Neither has unwind tables or keeps
 * a frame pointer. Freestanding.
 */
#pragma once

#include "native/walker.h"
#include "runtimes/php/layout.h"

#define PHP_OPLINE_REGISTER REGISTER_R15
/* The largest frame of a JIT stub: the one that leaves a trace saves every register. */
#define PHP_STUB_WORDS_MAX 48
/* How far above its stack pointer pcre2_jit_match() has the arguments for a pattern. */
#define PCRE_ARGUMENTS_WORDS_MAX 6
#define PCRE_FRAME_BYTES_MAX (128 * KIB)
/* In those arguments: where matching starts, and the subject's start and end. */
#define PCRE_ARGUMENTS_POSITION 8
#define PCRE_ARGUMENTS_BEGIN 16
#define PCRE_ARGUMENTS_END 24
/* A pattern first pushes rbx, r15, r14, r13 and rbp. */
#define PCRE_SAVED_BX 1
#define PCRE_SAVED_FP 5

/* A fiber starts with rbp pointing at, or just past, the address that it would return to. */
INLINE bool php_at_fiber_root(const struct walk_cursor *cursor)
{
    return !cursor->interrupted && cursor_knows(cursor, REGISTER_FP) &&
           cursor->registers[REGISTER_FP] - cursor->pc < WORD_BYTES;
}

/* The slot of the return address into PCRE that lies just below `arguments`, or 0. */
ROUTINE u64 pcre_return_slot(u64 arguments)
{
    struct walk *walk = walk_current();
    if (!walk)
        return 0;
    const struct php_layout *layout = walk_layout(walk);
    u64 sp = walk->cursor.registers[REGISTER_SP];
    for (u32 i = 1; i <= PCRE_ARGUMENTS_WORDS_MAX; i++) {
        u64 slot = arguments - i * WORD_BYTES;
        if (slot - sp > PCRE_FRAME_BYTES_MAX)
            break;
        if (php_within(&layout->pattern_caller, walk_stack_word(slot)))
            return slot;
    }
    return 0;
}

/*
 * The same, for a register that may point at the arguments. In PHP's JIT code it may point anywhere
 * in the stack, even just above a return address that an earlier match left there.
 */
INLINE u64 pcre_slot_by_register(u64 arguments)
{
    u64 slot = pcre_return_slot(arguments);
    if (!slot)
        return 0;
    u64 begin = walk_stack_word(arguments + PCRE_ARGUMENTS_BEGIN);
    u64 position = walk_stack_word(arguments + PCRE_ARGUMENTS_POSITION);
    u64 end = walk_stack_word(arguments + PCRE_ARGUMENTS_END);
    return begin && begin <= position && position <= end && end - begin <= ~0U ? slot : 0;
}

/* At one of the pops that end a pattern, the number of words left to pop; else -1. */
INLINE int pcre_pops_left(u64 pc)
{
    const u64 ending = 0xc35b5f415e415d41; /* pop r13; pop r14; pop r15; pop rbx; ret */
    u64 code = walk_word(pc);
    if (code == ending)
        return 4;
    if (code << 16 == (ending & ~0xffffUL))
        return 3;
    if ((u32)code == ending >> 32)
        return 2;
    if ((u16)code == ending >> 48)
        return 1;
    return walk_word(pc - 7) == ending ? 0 : -1;
}

/* The caller's value of a register that is pushed `words` below the return address, if it is. */
INLINE u64 pcre_saved(const struct walk_cursor *cursor, u32 which, u64 slot, u32 words)
{
    u64 address = slot - words * WORD_BYTES;
    return address < cursor->registers[REGISTER_SP] ? cursor->registers[which]
                                                    : walk_stack_word(address);
}

/*
 * A compiled pattern's frame has a size of its own. But the pattern gets a pointer into its
 * caller's frame in rdi, and keeps it in rbp.
 */
ROUTINE int php_leave_pattern(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
    struct walk_cursor *cursor = &walk->cursor;
    u64 sp = cursor->registers[REGISTER_SP];
    u64 slot = pcre_slot_by_register(cursor->registers[REGISTER_FP]);
    if (!slot && cursor->interrupted)
        slot = pcre_slot_by_register(cursor->registers[REGISTER_DI]);
    if (!slot && cursor->interrupted) {
        int pops = pcre_pops_left(cursor->pc);
        slot = pops < 0 ? 0 : pcre_return_slot(sp + ((u64)pops + 1) * WORD_BYTES);
    }
    if (!slot)
        return WALK_DECLINED;

    struct raw_frame frame = {.kind = RAW_NATIVE, .address = cursor->pc, .extra = sp};
    (void)walk_emit(walk, &frame);
    cursor->registers[REGISTER_BX] = pcre_saved(cursor, REGISTER_BX, slot, PCRE_SAVED_BX);
    walk_move_to(walk, walk_stack_word(slot), slot + WORD_BYTES,
                 pcre_saved(cursor, REGISTER_FP, slot, PCRE_SAVED_FP));
    cursor->known |= 1U << REGISTER_BX;
    return WALK_ON;
}

INLINE bool php_in_loop_caller(const struct php_layout *layout, u64 address)
{
    for (u32 i = 0; i < PHP_LOOP_CALLERS; i++)
        if (php_within(&layout->loop_callers[i], address))
            return true;
    return false;
}

/*
 * Whether execute_ex() may return there; a saved register may hold a function's address. Callers
 * that were inlined or split are known by their call through zend_execute_ex.
 */
INLINE bool php_loop_returns_to(const struct php_layout *layout, u64 address)
{
    if (php_in_loop_caller(layout, address))
        return true;
    u64 before = php_within(&layout->code, address) ? walk_word(address - WORD_BYTES) : 0;
    return (u16)(before >> 16) == 0x15ff ||   /* call *offset(%rip) */
           (before >> 48 & 0x38ff) == 0x10ff; /* call *%reg, or *(%reg) */
}

/* How many words a stub has put on the stack, if `slot` is off by them; -1 if it is no stub. */
ROUTINE int php_stub_words(u64 slot)
{
    struct walk *walk = walk_current();
    if (!walk)
        return -1;
    const struct php_layout *layout = walk_layout(walk);
    for (int words = 1; words <= PHP_STUB_WORDS_MAX; words++)
        if (php_in_loop_caller(layout, walk_stack_word(slot + (u64)words * WORD_BYTES)))
            return words;
    return -1;
}

/* execute_ex() jumps to JIT code, which runs on in its frame, and so stands for it in the merge. */
ROUTINE int php_leave_jit_code(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
    const struct php_layout *layout = walk_layout(walk);
    u64 sp = walk->cursor.registers[REGISTER_SP];
    union unwind_rule rule;
    if (!layout->dispatch)
        return WALK_DECLINED;
    enum walk_status status = walk_find_rule(walk, layout->dispatch, &rule);
    if (status != WALK_ON)
        return status;

    u64 slot = walk->cursor.registers[rule.base] + (u64)rule.offset - WORD_BYTES;
    if (!php_loop_returns_to(layout, walk_stack_word(slot))) {
        int words = rule.base == REGISTER_SP ? php_stub_words(slot) : -1;
        if (words < 0)
            return WALK_DECLINED;
        sp += (u64)words * WORD_BYTES;
    }
    walk->cursor.registers[REGISTER_SP] = sp;
    struct raw_frame frame = {.kind = RAW_NATIVE, .address = layout->dispatch, .extra = sp};
    (void)walk_emit(walk, &frame);
    return native_follow_rule(rule.bits);
}
