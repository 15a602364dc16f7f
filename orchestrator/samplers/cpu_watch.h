/* Notices CPUs that come online. The kernel ends a CPU's perf events for good when it goes. */
#pragma once

#include "native/base/memory.h"

struct cpu_watch {
    int uevent_count; /* a descriptor */
    u64 uevents;
    u64 time_asleep;
    u64 checked_at;
    int last_failure;
    ARRAY(u64) lives; /* for each CPU, what tells this time online from others; 0 if offline */
};

/* Before the events are opened, so that no change is missed. */
void cpu_watch_init(struct cpu_watch *watch);
void cpu_watch_done(struct cpu_watch *watch);

/* Calls `resume` for each CPU that is new or back. If that fails, it is called again later. */
void cpu_watch_check(struct cpu_watch *watch, u64 now, int (*resume)(void *context, int cpu),
                     void *context);
