/*
 * An unwind rule says, in one word, how to get from a frame to its caller. The CFA (canonical
 * frame address) is the caller's stack pointer; the return address lies just below it.
 * Rules are made and stored for one chunk of a file at a time. Freestanding.
 */
#pragma once

#include "native/x86_64.h"

#define CHUNK_BITS 11
#define CHUNK_BYTES (1UL << CHUNK_BITS)

enum rule_kind {
    RULE_NONE,            /* there is no safe way on */
    RULE_ROOT,            /* the thread's outermost frame */
    RULE_OFFSET,          /* CFA = base + offset */
    RULE_INDIRECT,        /* CFA = *(base + offset) */
    RULE_INDIRECT_RETURN, /* CFA = *(base + offset) + 8 */
    RULE_PLT,             /* CFA = sp + 8, and 8 more from byte `offset` of a 16-byte slot on */
    RULE_IN_REGISTER,     /* CFA = sp + offset, and the return address is in `base` */
    RULE_FRAME_POINTER,   /* CFA = fp + 16, and the caller may be on another stack */
    RULE_SIGNAL,          /* the trampoline to which a signal handler returns */
    RULE_INJECTED,        /* as RULE_OFFSET, but a signal handler faked the call */
    RULE_CLONE,           /* as RULE_OFFSET, but the root in the new thread, where ax is 0 */
    RULE_GO_C_CALL,       /* Go calls C; `offset` from sp is where it left the goroutine's stack */
    RULE_GO_SYSTEM_STACK, /* Go left the goroutine's stack; `offset` is that of m.curg */
};

/* Where the caller's value of a register is: this many words from the CFA, or one of these. */
#define SLOT_UNCHANGED 0
#define SLOT_LOST (-512)
#define SLOT_AT_FP 511

union unwind_rule {
    u64 bits;
    struct {
        u64 start : 12; /* the offset in its chunk from which the rule holds */
        u64 kind : 4;   /* enum rule_kind */
        u64 base : 4;   /* enum cpu_register */
        s64 offset : 24;
        s64 fp_slot : 10;
        s64 bx_slot : 10; /* the dynamic linker's lazy binder bases its CFA on rbx */
    };
};
