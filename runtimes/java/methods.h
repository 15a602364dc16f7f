/* Copies what names a Java method out of the process, and makes frames of such copies. */
#pragma once

#include "native/span.h"
#include "runtimes/runtime.h"

/* Appends the text of a Symbol, with a NUL. */
bool java_append_symbol(const struct target *target, u64 symbol, struct buffer *to);

/* `key` is what java_method_key() made of it. -ESTALE if it has been unloaded since. */
int java_method_load(const struct target *target, u64 method, u64 key, struct buffer *ret);

/* The frame borrows from `loaded`. A negative bytecode index stands for the method's entry. */
struct frame java_method_frame(const struct target *target, const struct buffer *loaded, s32 index);
