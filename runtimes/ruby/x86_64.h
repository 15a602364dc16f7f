/* What Ruby's walker knows of x86-64. Freestanding. */
#pragma once

#include "runtimes/ruby/layout.h"

/* YJIT's three registers and frame pointer, and all that it may save around a call. */
#define RUBY_JIT_FRAME_WORDS_MAX 20
#define RUBY_JIT_FRAME_WORDS 3

INLINE bool ruby_is_within(const struct address_range *range, u64 address)
{
    return address - range->start < range->end - range->start;
}

/* Whether this word follows a `call *reg` or `call *disp(reg)` in the interpreter. */
ROUTINE int ruby_is_return_from_jit(u64 word)
{
    struct walk *walk = walk_current();
    if (!walk || !ruby_is_within(&((const struct ruby_layout *)walk_layout(walk))->text, word))
        return false;
    u64 code = walk_word(word - WORD_BYTES);
    /* A fork has none of the code's pages until it runs them. */
    return !code || (code >> 48 & 0xf8ff) == 0xd0ff || (code >> 40 & 0xf8ff) == 0x50ff ||
           (code >> 32 & 0xffff) == 0x54ff || (code >> 16 & 0xf8ff) == 0x90ff;
}

/*
 * YJIT has one native frame for however many Ruby frames it runs, with no frame pointer unless it
 * is asked for one. That frame holds only saved registers, so its return address can be sought.
 */
ROUTINE int ruby_leave_compiled_code(void)
{
    struct walk *walk = walk_current();
    if (!walk)
        return WALK_UNREADABLE;
    u64 sp = walk->cursor.registers[REGISTER_SP];
    u64 fp = walk->cursor.registers[REGISTER_FP];
    for (u64 i = 0; i <= RUBY_JIT_FRAME_WORDS_MAX; i++) {
        /* The usual place comes first. */
        u64 slot = sp + (i == 0 ? RUBY_JIT_FRAME_WORDS : i - 1) * WORD_BYTES;
        u64 return_address = walk_stack_word(slot);
        if (!ruby_is_return_from_jit(return_address))
            continue;
        walk_move_to(walk, return_address, slot + WORD_BYTES,
                     fp == slot - WORD_BYTES ? walk_stack_word(fp) : fp);
        return WALK_ON;
    }
    return WALK_DECLINED;
}
