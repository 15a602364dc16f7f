/* What HotSpot's generated code does with frames and registers on x86-64. Freestanding. */
#pragma once

#include "runtimes/java/layout.h"

/* The interpreter's registers. */
#define JAVA_REGISTER_METHOD REGISTER_BX         /* at a method's entry */
#define JAVA_REGISTER_SENDER_SP REGISTER_R13     /* at a method's entry */
#define JAVA_REGISTER_ENTRY_RETURN REGISTER_AX   /* while the entry makes room for the locals */
#define JAVA_REGISTER_BYTECODE REGISTER_R13      /* in a method */
#define JAVA_REGISTER_EXIT_RETURN REGISTER_R13   /* once the frame is gone */
#define JAVA_REGISTER_EXIT_SENDER_SP REGISTER_BX /* once the frame is gone */

/* Slots of an interpreter frame, in bytes below its frame pointer. */
#define JAVA_SLOT_SENDER_SP (1 * WORD_BYTES)
#define JAVA_SLOT_METHOD (3 * WORD_BYTES)
#define JAVA_SLOT_BYTECODE(version) (((version) >= 9 ? 8 : 7) * WORD_BYTES)
#define JAVA_SLOT_LOCALS (7 * WORD_BYTES)
/* Of the call stub's frame. */
#define JAVA_SLOT_CALL_WRAPPER (6 * WORD_BYTES)

/* The call stub begins with: push rbp; mov rbp, rsp; sub rsp. It ends this soon after its call. */
#define JAVA_CALL_STUB_CODE "\x55\x48\x8b\xec\x48\x83\xec"
#define JAVA_CALL_STUB_TAIL_BYTES 128

/* A return barrier begins with: mov rsp, [r15 + the thread's continuation entry] */
#define JAVA_LOAD_ENTRY_CODE "\x49\x8b\xa7"

/* How much of its frame compiled code has on the stack. */
enum java_frame_state {
    JAVA_FRAME_WHOLE,
    JAVA_FRAME_ROOM_ONLY, /* the caller's frame pointer is not yet saved in it */
    JAVA_FRAME_FP_ONLY,
    JAVA_FRAME_NONE,
};

#define CODE_BEFORE_PC 64
#define CODE_AFTER_PC 32
#define OP_PUSH_FP 0x55
#define OP_POP_FP 0x5d
#define OP_POP 0x58 /* plus the register */
#define OP_HIGH_REGISTER 0x41
#define OP_CALL 0xe8
#define OP_CALL_R10 0xd2ff41
#define OP_RETURN 0xc3
#define OP_SET_FP 0xec8b48       /* mov rbp, rsp */
#define OP_SET_FP_OTHER 0xe58948 /* the same */
#define OP_GROW_STACK 0xec8148   /* sub rsp, imm; with OP_SHORT_FORM, imm8 */
#define OP_SHRINK_STACK 0xc48148 /* add rsp, imm; likewise */
#define OP_SHORT_FORM 0x000200
#define OP_POP_AND_NOTE_SP 0x8b4c58 /* pop rax; mov r13, rsp */
#define OP_NOTE_SP 0x6c8d4c         /* lea r13, [rsp + 8] */
#define ADAPTER_CODE_BYTES 240

/* Three bytes of the code in the scratch area. */
INLINE u32 java_code_at(const struct walk *walk, u64 offset)
{
    const u8 *bytes = (const u8 *)walk->scratch + offset % (WALK_SCRATCH_BYTES / 2);
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16;
}

INLINE bool java_sets_fp(u32 code)
{
    return code == OP_SET_FP || code == OP_SET_FP_OTHER;
}

/* The length of an instruction that some version runs between leaving a frame and returning. */
ROUTINE int java_poll_length(u32 code)
{
    switch (code) {
    case 0x028541: /* test [r10], eax */
        return 3;
    case 0x578b4d: /* mov r10, [r15 + disp8] */
    case 0x673b49: /* cmp rsp, [r15 + disp8] */
        return 4;
    case 0x7f8349: /* cmp [r15 + disp8], imm8 */
        return 5;
    case 0x978b4d: /* mov r10, [r15 + disp32] */
    case 0xa73b49: /* cmp rsp, [r15 + disp32] */
        return 7;
    case 0x7f8149: /* cmp [r15 + disp8], imm32 */
        return 8;
    }
    switch ((u16)code) {
    case 0x0585: /* test [rip + disp32], eax */
    case 0x850f: /* jne */
    case 0x870f: /* ja */
        return 6;
    case 0xba49: /* mov r10, imm64 */
        return 10;
    }
    return 0;
}

/* `offset` is how far into the code it is. Before that may lie what is left of earlier code. */
INLINE enum java_frame_state java_prologue_state(const struct walk *walk, u64 offset)
{
    u32 next = java_code_at(walk, CODE_BEFORE_PC);
    for (u32 back = 4; back <= CODE_BEFORE_PC && back <= offset; back++)
        if ((java_code_at(walk, CODE_BEFORE_PC - back) & ~OP_SHORT_FORM) == OP_GROW_STACK)
            /* mov [rsp + disp], rbp */
            return next == 0x6c8948 || next == 0xac8948 ? JAVA_FRAME_ROOM_ONLY : JAVA_FRAME_WHOLE;
    bool follows_push = (offset >= 1 && (u8)java_code_at(walk, CODE_BEFORE_PC - 1) == OP_PUSH_FP) ||
                        (offset >= 3 && java_sets_fp(java_code_at(walk, CODE_BEFORE_PC - 3)));
    return follows_push && (java_sets_fp(next) || (next & ~OP_SHORT_FORM) == OP_GROW_STACK)
               ? JAVA_FRAME_FP_ONLY
               : JAVA_FRAME_NONE;
}

/* Of compiled code that starts at `start`, and is about to run the instruction at `pc`. */
ROUTINE int java_frame_state(u64 start, u64 pc, u32 in_prologue)
{
    struct walk *walk = walk_current();
    if (!walk || !walk_read_scratch(walk, CODE_BEFORE_PC + CODE_AFTER_PC, pc - CODE_BEFORE_PC))
        return JAVA_FRAME_WHOLE;
    if (in_prologue)
        return java_prologue_state(walk, pc - start);
    if ((u8)java_code_at(walk, CODE_BEFORE_PC) == OP_POP_FP)
        return JAVA_FRAME_FP_ONLY;
    if ((u8)java_code_at(walk, CODE_BEFORE_PC - 1) == OP_POP_FP &&
        (java_code_at(walk, CODE_BEFORE_PC - 5) == (OP_SHRINK_STACK | OP_SHORT_FORM) ||
         java_code_at(walk, CODE_BEFORE_PC - 8) == OP_SHRINK_STACK))
        return JAVA_FRAME_NONE;
    for (u32 i = 0, at = CODE_BEFORE_PC; i < 3; i++) {
        u32 code = java_code_at(walk, at);
        if ((u8)code == OP_RETURN)
            return JAVA_FRAME_NONE;
        at += (u32)java_poll_length(code);
    }
    return JAVA_FRAME_WHOLE;
}

/* Whether an adapter to the interpreter has noted its caller's stack pointer by `pc`. */
ROUTINE int java_adapter_has_sender_sp(u64 code, u64 pc)
{
    struct walk *walk = walk_current();
    u64 length = LESSER(pc - code, ADAPTER_CODE_BYTES);
    if (!walk || !walk_read_scratch(walk, length, pc - length))
        return false;
    for (u32 i = 0; i < ADAPTER_CODE_BYTES && i + 4 <= length; i++)
        if (java_code_at(walk, i) == OP_POP_AND_NOTE_SP || java_code_at(walk, i) == OP_NOTE_SP)
            return true;
    return false;
}

/* C2's stubs begin with: sub rsp, imm32; mov [rsp + disp], rbp */
#define JAVA_C2_PROLOGUE_BYTES 8

INLINE bool java_starts_like_c2(u64 code)
{
    return (walk_word(code) & 0xffffff) == OP_GROW_STACK;
}

/* Where the call that returns to `pc` went, or 0 if its code does not say. */
ROUTINE u64 java_call_target(u64 pc)
{
    u64 before = walk_word(pc - WORD_BYTES);
    if (before >> 40 == OP_CALL_R10) /* after: mov r10, imm64 */
        return walk_word(pc - WORD_BYTES - 3);
    return (u8)(before >> 24) == OP_CALL ? pc + (u64)((s64)before >> 32) : 0;
}

/* How many words of arguments are popped once a call has returned to `pc`. */
ROUTINE u64 java_words_popped(u64 pc)
{
    u64 code = walk_word(pc), words = 0;
    for (; words < 2; words++, code >>= 8) {
        if ((u8)code == OP_HIGH_REGISTER)
            code >>= 8;
        if ((code & 0xf8) != OP_POP)
            break;
    }
    return words;
}

/* Of a stub that keeps a frame pointer. */
INLINE enum java_frame_state java_stub_state(u64 pc)
{
    u32 code = (u32)walk_word(pc) & 0xffffff;
    if ((u8)code == OP_PUSH_FP || (u8)code == OP_RETURN)
        return JAVA_FRAME_NONE;
    return java_sets_fp(code) ? JAVA_FRAME_FP_ONLY : JAVA_FRAME_WHOLE;
}
