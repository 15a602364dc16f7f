/* Perf events that write records, with one ring for them on each CPU. */
#pragma once

#include "orchestrator/samplers/perf_events.h"
#include "orchestrator/samplers/selection.h"

#define PERF_RECORD_BYTES_MAX (64 * KIB)

struct perf_ring {
    int fd;
    int cpu;
    struct perf_event_mmap_page *page;
    size_t bytes;
};

struct perf_rings {
    ARRAY(struct perf_ring) list; /* its items never move */
    struct perf_events writers;
    struct perf_event_attr attributes;
    size_t bytes;
    int cgroup;
    bool follows_threads;
};

/*
 * For chosen PIDs, the events are their threads' own and are inherited, which an ordinary user may
 * have. They keep to a cgroup only if its hierarchy has the perf_event controller. Leaves nothing
 * open if it fails; -ENOBUFS means that rings of this size may not be locked in memory.
 */
int perf_rings_open(struct perf_rings *rings, struct perf_event_attr attributes,
                    const struct selection *selection, size_t bytes);
/* For a CPU that has come online. It keeps its ring, or gets a new one at the end of the list. */
int perf_rings_add_cpu(struct perf_rings *rings, int cpu, u64 period);
void perf_rings_close(struct perf_rings *rings);
int perf_rings_log_error(int error);

/* The oldest record, or NULL. One that wraps is put together in `spare`, of the greatest size. */
const struct perf_event_header *perf_ring_peek(const struct perf_ring *ring, void *spare);
void perf_ring_pop(const struct perf_ring *ring, const struct perf_event_header *record);
