/* Finds a variable that has no symbol, by reading an exported function that only returns it. */
#pragma once

#include "native/module.h"
#include "native/process_memory.h"
#include "native/thread_keys.h"

/* Sets *ret to the module's own address of the global. */
int accessor_global(struct module *module, const char *function, u64 *ret);

/* -EAGAIN: the dynamic linker has not relocated the module, which is loaded at `bias`, yet. */
int accessor_thread_local(struct module *module, const char *function,
                          const struct process_memory *memory, u64 bias,
                          struct thread_local_place *ret);
