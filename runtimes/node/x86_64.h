/*
 * How far along V8's x86-64 code is in building or leaving its frame. Freestanding.
 * It has no unwind tables, but all its prologues and epilogues are of a few forms.
 */
#pragma once

#include "runtimes/node/objects.h"

#define NODE_FUNCTION_REGISTER REGISTER_DI
#define NODE_OFFSET_REGISTER REGISTER_R9
/* Where builtins that push arguments hold the return address meanwhile. */
#define NODE_RETURN_REGISTER REGISTER_R10

/* As they read in a little-endian word. */
#define NODE_ENTER_FRAME 0xe5894855 /* push rbp; mov rbp, rsp */
#define NODE_LEAVE_FRAME 0x5de58b48 /* mov rsp, rbp; pop rbp */
#define NODE_LOAD_BYTECODE 0xbc49   /* movabs r12, ... */
#define NODE_LOAD_FRAME_SIZE 0xbb   /* mov ebx, ... */
#define NODE_ZERO_FRAME_SIZE 0xdb33 /* xor ebx, ebx */
#define NODE_POP_FP 0x5d
#define NODE_RETURNS 0xc3 /* with the low bit set, as it is without an operand */
#define NODE_JUMP 0xe9
#define NODE_EPILOGUE_BYTES 28
#define NODE_BRANCH_BYTES 6 /* ending in its distance */
#define NODE_EXIT_BYTES 4

enum node_stage {
    NODE_IN_BODY,
    NODE_BEFORE_FRAME, /* the return address is on top of the stack */
    NODE_FP_PUSHED,
    NODE_FP_POPPING, /* the frame is all below the stack pointer, but still intact */
    NODE_AFTER_FRAME,
};

/* Four bytes of the scratch area, at any alignment. */
INLINE u32 node_code_at(const struct walk *walk, u64 offset)
{
    u64 shift = offset % WORD_BYTES * 8;
    return (u32)(scratch_u64(walk, offset) >> shift | scratch_u64(walk, offset + WORD_BYTES)
                                                          << 1 << (63 - shift));
}

/* Whether the scratch area has `wanted` at one of `count` offsets, at most a line's worth. */
ROUTINE int node_code_has(u32 wanted, u64 from, u64 count)
{
    struct walk *walk = walk_current();
    for (u64 i = 0; walk && i < NODE_LINE_BYTES && i < count; i++)
        if (node_code_at(walk, from + i) == wanted)
            return true;
    return false;
}

/* Baseline code loads two registers, and has a builtin make its frame. */
INLINE bool node_in_baseline_prologue(const struct walk *walk, u64 at)
{
    u64 start = at & ~(NODE_CODE_ALIGNMENT - 1);
    u32 first = node_code_at(walk, start);
    u64 load = (u8)first == NODE_LOAD_FRAME_SIZE ? 5 : (u16)first == NODE_ZERO_FRAME_SIZE ? 2 : 0;
    return load && (u16)node_code_at(walk, start + load) == NODE_LOAD_BYTECODE &&
           at <= start + load + 10;
}

/* Whether `address` follows a call: direct, through a register, or through one plus an offset. */
INLINE bool node_follows_call(u64 address)
{
    u64 before = address >> 47 || node_is_integer(address) ? 0 : walk_word(address - WORD_BYTES);
    return (u8)(before >> 24) == 0xe8 || (before >> 48 & 0xf8ff) == 0xd0ff ||
           (before >> 40 & 0xf8ff) == 0x50ff || (before >> 16 & 0xf8ff) == 0x90ff;
}

/* A builtin may make its frame anywhere or never, so only the instruction at hand counts there. */
ROUTINE int node_stage_at(u64 pc, u32 is_builtin)
{
    struct walk *walk = walk_current();
    u64 from = (pc & ~(NODE_LINE_BYTES - 1)) - NODE_CODE_ALIGNMENT;
    if (!walk || !walk_read(walk->scratch, NODE_LINE_BYTES + 2 * NODE_CODE_ALIGNMENT, from))
        return NODE_IN_BODY;
    u64 at = pc - from;
    u32 next = node_code_at(walk, at);
    if (next == NODE_ENTER_FRAME)
        return NODE_BEFORE_FRAME;
    if (node_code_at(walk, at - 1) == NODE_ENTER_FRAME)
        return NODE_FP_PUSHED;
    if ((u8)next == NODE_POP_FP)
        return NODE_FP_POPPING;
    if (((u8)next | 1) == NODE_RETURNS)
        return NODE_AFTER_FRAME;
    if (is_builtin)
        return NODE_IN_BODY;
    if (node_in_baseline_prologue(walk, at))
        return NODE_BEFORE_FRAME;
    /* A regular expression's prologue follows its body, and its first instruction jumps there. */
    bool may_be_early = ((u8)next == NODE_JUMP && pc % NODE_CODE_ALIGNMENT == 0) ||
                        node_code_has(NODE_ENTER_FRAME, at, NODE_LINE_BYTES - pc % NODE_LINE_BYTES);
    if (may_be_early && node_follows_call(walk_stack_word(walk->cursor.registers[REGISTER_SP])))
        return NODE_BEFORE_FRAME;
    bool has_popped = node_code_has(NODE_LEAVE_FRAME, at - NODE_EPILOGUE_BYTES,
                                    NODE_EPILOGUE_BYTES - sizeof(u32) + 1) &&
                      walk_stack_word(walk->cursor.registers[REGISTER_SP] - WORD_BYTES) ==
                          walk->cursor.registers[REGISTER_FP];
    return has_popped ? NODE_AFTER_FRAME : NODE_IN_BODY;
}

INLINE bool node_is_branch(u32 first_bytes)
{
    return (first_bytes & 0xf0ff) == 0x800f;
}
