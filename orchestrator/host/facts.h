/* What a profile says of its host. */
#pragma once

#include "orchestrator/profile/profile.h"

/* The kernel's count of CPU time since boot, in ticks. */
struct cpu_times {
    u64 busy;
    u64 all;
};

struct cpu_times host_cpu_times(void);

/* `since` is from the profile's start, and `until` from its end. */
void host_add_facts(struct profile *profile, struct cpu_times since, struct cpu_times until);
