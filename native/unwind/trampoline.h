/* The code to which a signal handler returns. Only glibc's has call-frame information. */
#pragma once

#include "native/span.h"
#include "native/x86_64.h"

/* mov $SYS_rt_sigreturn, %rax; syscall */
static const u8 signal_trampoline[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
#define TRAMPOLINE_CALL_AT (sizeof(signal_trampoline) - SYSCALL_INSTRUCTION_BYTES)

static inline bool is_signal_trampoline(struct span code)
{
    return span_starts_with(code, signal_trampoline, sizeof(signal_trampoline));
}
