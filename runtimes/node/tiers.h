/* Works out the sites of a function's code, in each of V8's tiers. */
#pragma once

#include "runtimes/node/sites.h"

/* Some instructions of a code object. Sites count from the first of them. */
struct code_part {
    u64 code;
    u64 start; /* the address of the code's first instruction */
    u64 offset, size;
};

/* The shared function info that `code` was optimised for, or 0 for other code. */
u64 node_optimised_function(const struct target *target, u64 code);
bool node_is_baseline_of(const struct target *target, u64 shared, u64 code);

/* Each fails if an object has moved or gone. */
bool node_add_function(const struct target *target, u64 shared, struct sites *sites);
bool node_add_interpreted(const struct target *target, u64 shared, struct sites *sites);
bool node_add_baseline(const struct target *target, u64 shared, struct code_part part,
                       struct sites *sites);
bool node_add_optimised(const struct target *target, u64 shared, struct code_part part,
                        struct sites *sites);
