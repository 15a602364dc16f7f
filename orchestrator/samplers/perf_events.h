/* One software perf event on each CPU. */
#pragma once

#include <linux/perf_event.h>

#include "native/base/memory.h"

struct perf_events {
    ARRAY(int) fds; /* by CPU, and -1 for one that is offline; or, for threads, in no order */
};

int perf_event_open(struct perf_event_attr attributes, int target, int cpu, unsigned long flags);

/* Calls `open` for each CPU, and passes over those that are offline. */
int perf_events_on_each_cpu(int (*open)(void *context, int cpu), void *context);
/* Starts an event, unless `period` is 0. */
int perf_event_start(int fd, u64 period);
/* Takes `fd` as the CPU's event, and ends its former one. */
void perf_events_put(struct perf_events *events, int cpu, int fd);
/* 0 pauses them. Logs its errors. */
int perf_events_set_period(const struct perf_events *events, u64 period);
void perf_events_close(struct perf_events *events);
