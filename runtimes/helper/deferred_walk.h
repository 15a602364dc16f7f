/* A target's unwind rules, as a walk in a helper asks for them. */
#pragma once

#include "runtimes/helper/requests.h"

struct deferred_walk {
    struct rule_source source;
    const struct target *target;
    struct buffer chunks; /* that the sampler lacks */
    bool lacked_file;
};

struct deferred_walk deferred_walk_begin(const struct target *target);
/* The status that tells best why the walk ended. */
u32 deferred_walk_status(const struct deferred_walk *walk, int status);
