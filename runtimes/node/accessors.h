/* Finds what a stripped Node does not export, by reading the code of functions that it does. */
#pragma once

#include "runtimes/runtime.h"

struct accessor_result {
    u64 value;
    u64 last_loaded; /* the address */
};

/*
 * Runs on paper an exported function that only loads and returns, with zero as its argument.
 * All zeroes if there is no such function.
 */
struct accessor_result node_run_accessor(const struct target *target,
                                         const struct loaded_module *binary, const char *name);
