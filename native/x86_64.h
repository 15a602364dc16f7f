/* What the walkers know of x86-64. Freestanding. */
#pragma once

#include "native/base/types.h"

/* DWARF's numbering. */
enum cpu_register {
    REGISTER_AX,
    REGISTER_DX,
    REGISTER_CX,
    REGISTER_BX,
    REGISTER_SI,
    REGISTER_DI,
    REGISTER_FP,
    REGISTER_SP,
    REGISTER_R8,
    REGISTER_R9,
    REGISTER_R10,
    REGISTER_R11,
    REGISTER_R12,
    REGISTER_R13,
    REGISTER_R14,
    REGISTER_R15,
    REGISTER_COUNT,
};

#define REGISTER_RETURN_ADDRESS 16
#define ALL_REGISTERS ((1U << REGISTER_COUNT) - 1)
#define PAGE_BYTES 4096UL
#define WORD_BYTES 8UL

/* The registers that the kernel saves for a signal handler, in the order of struct sigcontext. */
struct signal_registers {
    u64 r8, r9, r10, r11, r12, r13, r14, r15, di, si, bp, bx, dx, ax, cx, sp, ip;
};

/* Where they lie, from the stack pointer at the signal trampoline. */
#define SIGNAL_REGISTERS_OFFSET 40

#define SYSCALL_INSTRUCTION_BYTES 2
#define SYSCALL_UNFINISHED ((u64) - 38) /* -ENOSYS, until the kernel stores the result */

/*
 * The instruction that a thread is at. During a system call the kernel holds the next one, which
 * after sigreturn belongs to another function.
 */
#define INSTRUCTION_OF(saved)                                                       \
    ((saved)->ip - ((saved)->cx == (saved)->ip && (saved)->ax == SYSCALL_UNFINISHED \
                        ? SYSCALL_INSTRUCTION_BYTES                                 \
                        : 0))

/* Fills registers[REGISTER_COUNT] from any struct with the kernel's names for them. */
#define LOAD_REGISTERS(registers, saved)          \
    do {                                          \
        (registers)[REGISTER_AX] = (saved)->ax;   \
        (registers)[REGISTER_DX] = (saved)->dx;   \
        (registers)[REGISTER_CX] = (saved)->cx;   \
        (registers)[REGISTER_BX] = (saved)->bx;   \
        (registers)[REGISTER_SI] = (saved)->si;   \
        (registers)[REGISTER_DI] = (saved)->di;   \
        (registers)[REGISTER_FP] = (saved)->bp;   \
        (registers)[REGISTER_SP] = (saved)->sp;   \
        (registers)[REGISTER_R8] = (saved)->r8;   \
        (registers)[REGISTER_R9] = (saved)->r9;   \
        (registers)[REGISTER_R10] = (saved)->r10; \
        (registers)[REGISTER_R11] = (saved)->r11; \
        (registers)[REGISTER_R12] = (saved)->r12; \
        (registers)[REGISTER_R13] = (saved)->r13; \
        (registers)[REGISTER_R14] = (saved)->r14; \
        (registers)[REGISTER_R15] = (saved)->r15; \
    } while (0)
