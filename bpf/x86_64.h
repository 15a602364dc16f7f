/* What the BPF program knows of Linux on x86-64. */
#pragma once

#include "native/x86_64.h"

/* struct pt_regs, whose layout is fixed. */
struct saved_registers {
    u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    u64 system_call, ip, cs, flags, sp, ss;
};

#define KERNEL_STACK_BYTES (16 * KIB)
/* A function may use this much below the stack pointer. */
#define RED_ZONE_BYTES 128

INLINE bool in_user_mode(const struct saved_registers *saved)
{
    return saved->cs & 3;
}

INLINE bool in_32_bit_code(const struct saved_registers *saved)
{
    return (u16)saved->cs == 0x23;
}

INLINE bool in_exec_call(const struct saved_registers *saved)
{
    return saved->system_call == 59 || saved->system_call == 322;
}
