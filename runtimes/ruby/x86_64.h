/* What Ruby's walker knows of x86-64. Freestanding. */
#pragma once

#include "runtimes/ruby/layout.h"

/* YJIT's three registers and frame pointer, and all that it may save around a call. */
#define RUBY_JIT_FRAME_WORDS_MAX 20
#define RUBY_JIT_FRAME_WORDS 3
/* The most code that it takes to fill in a frame, and to copy a fiber into its thread. */
#define RUBY_PUSH_CODE_BYTES 112
#define RUBY_SWITCH_CODE_BYTES 320

/* `subq $64, 16(%r12)`: 3.1's YJIT pushes a frame so, and only then loads its address. */
#define RUBY_JIT_PUSH 0x4010246c8349
#define RUBY_REX_MASK 0xf0
#define RUBY_REX 0x40
#define RUBY_TWO_BYTE_OPCODE 0x0f
/* A nibble each: our number for a register, by the instruction set's. */
#define RUBY_REGISTER_NUMBERS 0xfedcba9854673120UL

INLINE bool ruby_is_within(const struct address_range *range, u64 address)
{
    return address - range->start < range->end - range->start;
}

/* Whether the store whose opcode is at `at` in the scratch area writes to any of these bytes. */
ROUTINE int ruby_store_hits(u64 at, u64 address, u64 size)
{
    struct walk *walk = walk_current();
    if (!walk)
        return false;
    bool is_vector = scratch_u8(walk, at - 1) == RUBY_TWO_BYTE_OPCODE;
    u64 width = is_vector && scratch_u8(walk, at) != 0xd6 ? 2 * WORD_BYTES : WORD_BYTES;
    u8 rex = scratch_u8(walk, at - 1 - is_vector);
    u8 form = scratch_u8(walk, ++at) >> 6;
    u64 base = scratch_u8(walk, at) & 7;
    if ((form != 1 && form != 2) || (base == 4 && scratch_u8(walk, ++at) != 0x24))
        return false;
    base |= (rex & RUBY_REX_MASK) == RUBY_REX ? (rex & 1UL) << 3 : 0;
    s64 offset = form == 1 ? (s8)scratch_u8(walk, at + 1)
                           : scratch_u8(walk, at + 1) | scratch_u8(walk, at + 2) << 8;
    u64 target = walk->cursor.registers[RUBY_REGISTER_NUMBERS >> base * 4 & 15] + (u64)offset;
    return target + width - 1 - address < size + width - 1;
}

/*
 * Whether the next `ahead` bytes of code would store to these bytes, with the registers as they
 * are. No decoding is needed: other bytes hardly ever spell a store to exactly that place.
 */
ROUTINE int ruby_is_about_to_write(u64 address, u64 size, u64 ahead)
{
    struct walk *walk = walk_current();
    if (!walk)
        return false;
    u64 pc = walk->cursor.pc;
    if (!walk_read_scratch(walk, ahead + WORD_BYTES, pc)) {
        ahead = LESSER(ahead, PAGE_BYTES - pc % PAGE_BYTES);
        if (!walk_read_scratch(walk, ahead, pc))
            return false;
    }
    for (u64 at = 1; at < RUBY_SWITCH_CODE_BYTES && at < ahead; at++) {
        const u8 *code = (const u8 *)walk->scratch + at;
        bool is_store = code[-1] == RUBY_TWO_BYTE_OPCODE
                            ? code[0] == 0x11 || code[0] == 0x29 || code[0] == 0xd6
                            : (code[-1] & 0xf8) == 0x48 && (code[0] == 0x89 || code[0] == 0xc7);
        if (is_store && ruby_store_hits(at, address, size))
            return true;
    }
    return false;
}

/* Until a new frame is filled in, it is the last call's, and looks sound. */
INLINE bool ruby_is_filling_in(const struct walk *walk, u64 frame)
{
    const struct ruby_layout *layout = walk_layout(walk);
    if (layout->offsets.frames_are_fenced)
        return false;
    if (layout->offsets.frame_jit_return && !ruby_is_within(&layout->text, walk->cursor.pc) &&
        walk_word(walk->cursor.pc - WORD_BYTES) >> 16 == RUBY_JIT_PUSH)
        return true;
    return ruby_is_about_to_write(frame + RUBY_FRAME_ISEQ,
                                  layout->offsets.frame_env + WORD_BYTES - RUBY_FRAME_ISEQ,
                                  RUBY_PUSH_CODE_BYTES);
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
