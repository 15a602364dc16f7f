/* Holds the agent to a share of the host's CPU, by halving its frequency as often as it takes. */
#pragma once

#include "native/base/types.h"

/* All zeroes is one that has yet to be told anything. */
struct budget {
    u64 at, used;
    u64 debt; /* what was used beyond the share */
    u32 halvings;
};

/* `used` is all CPU time so far, and `share` is in CPUs. Returns whether `halvings` changed. */
bool budget_update(struct budget *budget, u64 now, u64 used, double share, u32 frequency);

static inline u32 budget_frequency(const struct budget *budget, u32 frequency)
{
    return GREATER(frequency >> budget->halvings, 1);
}
