/* Source positions for Maglev's code, which has no table of them before V8 14. */
#pragma once

#include "runtimes/node/tiers.h"

/* The last byte of an instruction that checks or calls, and the packed position of that. */
struct known_point {
    u64 code_offset;
    u64 packed;
};

struct known_points {
    ARRAY(struct known_point) list; /* by rising offset */
};

void node_known_points_done(struct known_points *points);

/* Finds the points in and around `part`. */
void node_find_known_points(const struct target *target, struct code_part part,
                            struct known_points *ret);
