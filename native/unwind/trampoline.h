/* The code to which a signal handler returns. Only glibc's has call-frame information. */
#pragma once

#include "native/span.h"

/* mov $SYS_rt_sigreturn, %rax; syscall */
static const u8 signal_trampoline[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};

static inline bool is_signal_trampoline(struct span code)
{
    return span_starts_with(code, signal_trampoline, sizeof(signal_trampoline));
}
