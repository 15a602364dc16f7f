/* One software perf event on each CPU. */
#pragma once

#include <linux/perf_event.h>

#include "native/base/memory.h"

struct perf_events {
    ARRAY(int) fds;
};

int perf_event_open(struct perf_event_attr attributes, int target, int cpu, unsigned long flags);

/* Skips CPUs that are offline. Logs its errors. */
int perf_events_open(struct perf_events *events, struct perf_event_attr attributes);
/* 0 pauses them. Logs its errors. */
int perf_events_set_period(const struct perf_events *events, u64 period);
void perf_events_close(struct perf_events *events);
