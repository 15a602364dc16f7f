/* What the perf and ptrace samplers know of Linux on x86-64. */
#pragma once

#include "bpf/x86_64.h"

/* From ax to ip, and from r8 to r15. */
#define PERF_REGISTERS_MASK 0xff01ffUL

struct perf_registers {
    u64 ax, bx, cx, dx, si, di, bp, sp, ip, r8, r9, r10, r11, r12, r13, r14, r15;
};

/* What PTRACE_GETREGS and PTRACE_SETREGS take. */
struct traced_registers {
    struct saved_registers saved;
    u64 thread_pointer, gs_base, ds, es, fs, gs;
};

/* The call that the thread is returning from, or -1. */
static inline long system_call_of(const struct traced_registers *registers)
{
    return in_32_bit_code(&registers->saved) ? -1 : GREATER((long)registers->saved.system_call, -1);
}

#define CALL_RESULT(registers) ((registers)->saved.ax)
