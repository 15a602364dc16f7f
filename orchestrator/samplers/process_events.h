/* Forks, execs, exits and new executable mappings, from the kernel, in the order of their times. */
#pragma once

#include "native/base/cleanup.h"
#include "orchestrator/samplers/selection.h"

enum process_event_type {
    EVENT_FORK,
    EVENT_EXEC,
    EVENT_MAP,
    EVENT_EXIT,
    EVENT_LOST, /* any of the others may be missing */
};

struct process_event {
    enum process_event_type type;
    u64 time;
    u32 pid;
    u32 parent;
    u64 start;
    u64 size;
    u64 file_offset;
    u64 device;
    u64 inode;
    const char *path;
};

struct process_event_listener {
    /* A buffer is filling up, so it is time for process_events_deliver(). */
    void (*wake)(struct process_event_listener *listener);
    void (*handle)(struct process_event_listener *listener, const struct process_event *event);
};

struct process_events;

/* Logs its errors. */
int process_events_open(struct process_event_listener *listener, const struct selection *selection,
                        struct process_events **ret);
void process_events_free(struct process_events *events);
DEFINE_AUTO(process_events)

/* For a CPU that has come online. The listener hears that events were lost meanwhile. */
int process_events_add_cpu(struct process_events *events, int cpu);

/* Hands the listener every event up to `time`. `events` may be NULL. */
void process_events_deliver(struct process_events *events, u64 time);
