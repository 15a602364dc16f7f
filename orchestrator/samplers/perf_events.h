/* One software perf event on each CPU. */
#pragma once

#include <linux/perf_event.h>

#include "native/base/memory.h"

struct perf_events {
    ARRAY(int) fds;
};

/* Skips CPUs that are offline. Logs its errors. */
int perf_events_open(struct perf_events *events, struct perf_event_attr attributes);
void perf_events_close(struct perf_events *events);
