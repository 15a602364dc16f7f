/* Finds a thread's thread pointer, which perf events do not carry. These yield 0 if they fail. */
#pragma once

#include "native/base/types.h"

/* Quick, and enough for glibc. */
u64 thread_pointer_ask(u32 tid);

/* Looks through the process's memory, for musl. */
u64 thread_pointer_search(u32 tid);
