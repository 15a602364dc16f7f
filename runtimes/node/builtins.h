/* V8's builtins: code without unwind tables, in the middle of the binary's. */
#pragma once

#include "runtimes/node/layout.h"
#include "runtimes/runtime.h"

/* Fills in the builtins and the sizes of bytecodes. -EAGAIN until the binary is relocated. */
int node_find_builtins(const struct target *target, const struct loaded_module *binary,
                       struct node_layout *layout);

/* Spelled as the symbols of a binary that has them. NULL if there is no such builtin. */
char *node_builtin_name(const struct target *target, u32 index);

/* Where the builtin lies, from the start of all. */
bool node_builtin_offset(const struct target *target, u32 index, u32 *ret);
