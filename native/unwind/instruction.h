/* What one x86-64 instruction does to the flow of control and to the registers that rules use. */
#pragma once

#include "native/module.h"

enum tracked {
    TRACKED_SP,
    TRACKED_FP,
    TRACKED_BX,
    UNTRACKED,
};

enum flow {
    FLOW_NEXT,
    FLOW_PADDING,
    FLOW_CALL,
    FLOW_BRANCH,
    /* Control does not fall through the rest. */
    FLOW_JUMP,
    FLOW_RETURN,
    FLOW_COMPUTED_JUMP,
    FLOW_STOP,
};

enum effect {
    EFFECT_NONE,
    EFFECT_PUSH,  /* of `from` */
    EFFECT_POP,   /* into `to` */
    EFFECT_SET,   /* to = from + offset; from UNTRACKED for any other write */
    EFFECT_ZERO,  /* to = 0 */
    EFFECT_LOAD,  /* to = *(from + offset) */
    EFFECT_STORE, /* *(to + offset) = from */
    EFFECT_LEAVE,
};

struct instruction {
    u64 target; /* of a direct call, branch or jump, else 0 */
    s32 offset;
    u8 length : 6;
    bool imported : 1; /* the return is a tail call through the GOT */
    bool is_system_call : 1;
    enum flow flow : 8;
    enum effect effect : 8;
    enum tracked to : 4;
    enum tracked from : 4;
};

/* What cannot be decoded is one byte of FLOW_STOP. */
struct instruction instruction_at(const struct module *module, u64 address);

static inline bool falls_through(const struct instruction *instruction)
{
    return instruction->flow < FLOW_JUMP;
}

static inline bool instruction_writes(const struct instruction *instruction, enum tracked which)
{
    return instruction->effect != EFFECT_STORE && instruction->to == which;
}
